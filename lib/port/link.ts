// One end of a port: it hides what kind of port that is, and sends the entries of one tick as one message.

import type { Port } from '../../port.js'
import { ensure, ensureFunction } from './check.js'
import type { Packed } from './pack.js'
import { MAX_PARTS_LENGTH, MAX_TEXT_LENGTH, type Part, typeNameOf } from './protocol.js'
import { MALFORMED, type TakePart } from './unpack.js'

/** A message goes at once when it passes either, so that the two ends work at the same time. */
const BATCH_ENTRIES = 13
const BATCH_SIZE = 32_768

/** Each direction has a field of its own, so that a port can carry other messages, and calls both ways. */
const FIELDS = ['arkmeToWindow', 'arkmeToHost'] as const

export interface Link {
  /** Apart from its making, since a port may deliver its waiting messages at once. */
  start(): void
  /**
   * Says whether the link is open. An entry that is large or has parts goes at once and alone, before its bytes can
   * change, and it throws if that fails.
   */
  send(entry: Packed): boolean
  /** Sends what waits, and stops listening. */
  stop(): void
}

/** Nothing in an entry has been checked. `onClose` hears that the port has closed or is broken. */
export function linkTo(
  port: Port & Record<string, any>,
  isHost: boolean,
  onEntry: (entry: unknown[], takePart: TakePart) => void,
  onClose: () => void,
): Link {
  ensureFunction('port.postMessage', port?.postMessage)
  ensureFunction('port.on or port.addEventListener', port.on ?? port.addEventListener)
  const reads = FIELDS[+isHost]!
  const writes = FIELDS[+!isHost]!
  let isOpen = true
  let batch: unknown[] = []
  let batchSize = 0

  function post(entries: unknown[], parts?: Part[]): void {
    const text = JSON.stringify(entries)
    ensure(isHost || text.length <= MAX_TEXT_LENGTH, 'it holds more than 8 MiB of JSON')
    port.postMessage({ [writes]: text, parts })
  }

  function flush(): void {
    const entries = batch
    batch = []
    batchSize = 0
    try {
      if (entries.length > 0) post(entries)
    } catch {
      end()
      // Or the other end would wait for ever for what was lost.
      closePort(port)
    }
  }

  function receive(event: any): void {
    const message = event?.[reads] ? event : event?.data
    const text: unknown = message?.[reads]
    if (typeof text !== 'string' || (isHost && text.length > MAX_TEXT_LENGTH)) return
    let next = 0
    let length = 0
    const takePart = () => {
      const part: Part = message.parts[next++]
      ensure(typeof part === 'string' || typeNameOf(part) === 'Uint8Array', MALFORMED)
      ensure(!isHost || (length += part.length) <= MAX_PARTS_LENGTH, 'it holds more than 256 MiB')
      return part
    }
    for (const entry of parseList(text)) if (isOpen && Array.isArray(entry)) onEntry(entry, takePart)
  }

  function setListeners(ofEmitter: string, ofTarget: string): void {
    // A Node worker and a utility process say `exit`.
    for (const name of ['close', 'exit', 'message']) {
      port[port.on ? ofEmitter : ofTarget]?.(name, name === 'message' ? receive : end)
    }
  }

  function stop(): void {
    flush()
    isOpen = false
    setListeners('removeListener', 'removeEventListener')
  }

  function end(): void {
    batch = []
    stop()
    onClose()
  }

  return {
    start() {
      setListeners('on', 'addEventListener')
      port.start?.()
      // A Node worker that has already exited says so in no other way.
      if (port.threadId < 0) end()
    },
    send([entry, size, parts]) {
      if (!isOpen) return false
      if (parts.length > 0 || size > BATCH_SIZE) {
        flush()
        post([entry], parts)
      } else {
        if (batch.push(entry) === 1) void Promise.resolve().then(flush)
        if ((batchSize += size) > BATCH_SIZE || batch.length === BATCH_ENTRIES) flush()
      }
      return true
    },
    stop,
  }
}

export function closePort(port: Port): void {
  // In a web worker, `self.close()` would end the worker.
  if ((port as unknown) !== globalThis) port.close?.()
}

function parseList(text: string): unknown[] {
  try {
    return [].concat(JSON.parse(text))
  } catch {
    return []
  }
}
