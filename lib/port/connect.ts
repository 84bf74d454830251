// The window's end of a port.

import type { CallOptions, Client, Port } from '../../port.js'
import { ensure, ensureFunction, ensureOptions } from './check.js'
import { cloneError, isEnding, portClosedError } from './errors.js'
import { closePort, linkTo } from './link.js'
import { pack } from './pack.js'
import { Kind } from './protocol.js'
import { type TakePart, unpack } from './unpack.js'

const CALL_OPTIONS = ['signal', 'priority']
const PRIORITIES = ['visible', 'ahead', 'background']

type Listener = (outcome: any) => void

/** A call or a watch that is open. */
interface Asked {
  readonly name: string
  readonly isWatch: boolean
  readonly group: Group
  readonly onValue: Listener
  readonly onError: Listener
}

/** The ids that are open with one signal, or with none. One listener serves them, and one entry cancels the calls. */
interface Group extends Set<number> {
  readonly id: number
  readonly signal: AbortSignal | undefined
  handleEvent(): void
}

/** It starts anywhere, so that an answer to an earlier page on the same port is not taken for one of ours. */
let lastId = Math.floor(Math.random() * 2 ** 29)

export function connect<H>(port: Port): Client<H> {
  const askedWith = new Map<unknown, Asked>()
  const groups = new Map<AbortSignal | undefined, Group>()

  function ask(
    isWatch: boolean,
    name: string,
    args: unknown,
    options: CallOptions,
    onValue: Listener,
    onError: Listener,
  ) {
    const { priority } = options
    const signal = options.signal ?? undefined
    ensure(typeof name === 'string' && name.length < 1_000, 'name must be a short string')
    ensure(Array.isArray(args), 'args must be an array')
    ensure(priority === undefined || PRIORITIES.includes(priority), `priority must be one of ${PRIORITIES}`)
    ensure(signal === undefined || typeof signal.aborted === 'boolean', 'signal must be an AbortSignal')
    if (signal?.aborted) return void (isWatch || onError(signal.reason))

    const id = ++lastId
    const group = (groups.get(signal) ?? newGroup(signal)).add(id)
    askedWith.set(id, { name, isWatch, group, onValue, onError })
    try {
      const entry = pack([isWatch ? Kind.Watch : Kind.Call, id, isWatch ? id : group.id, name, priority], args, true)
      // Not before `watch` has returned.
      if (!link.send(entry)) queueMicrotask(() => forget(id)?.onError(portClosedError(false)))
    } catch (cause) {
      forget(id)
      throw cloneError('arguments', name, cause)
    }
    return id
  }

  function receive([kind, id, isLast, outcome]: unknown[], takePart: TakePart): void {
    if (kind === Kind.Goodbye) return end()
    const asked = isLast ? forget(id as number) : askedWith.get(id)
    try {
      asked?.[kind === Kind.Value ? 'onValue' : 'onError'](unpack(outcome, takePart))
    } catch (cause) {
      asked!.onError(cloneError('result', asked!.name, cause))
    }
  }

  function newGroup(signal: AbortSignal | undefined): Group {
    const handleEvent = () => cancelGroup(group, (asked) => asked.isWatch || asked.onError(signal!.reason))
    const group: Group = Object.assign(new Set<number>(), { id: ++lastId, signal, handleEvent })
    groups.set(signal, group)
    signal?.addEventListener('abort', handleEvent)
    return group
  }

  function forget(id: number): Asked | undefined {
    const asked = askedWith.get(id)
    const group = asked?.group
    askedWith.delete(id)
    if (group?.delete(id) && group.size === 0) {
      groups.delete(group.signal)
      group.signal?.removeEventListener('abort', group.handleEvent)
    }
    return asked
  }

  const sendCancel = (groupId: number) => link.send(pack([Kind.Cancel, groupId]))

  function cancelGroup(group: Group, tell: (asked: Asked) => void): void {
    sendCancel(group.id)
    for (const id of group) {
      const asked = forget(id)!
      if (asked.isWatch) sendCancel(id)
      tell(asked)
    }
  }

  function end(): void {
    const ended: Asked[] = []
    // Not every port tells its other end that it has closed. The newest go first, as they do at the host.
    for (const group of [...groups.values()].reverse()) cancelGroup(group, (asked) => ended.push(asked))
    link.stop()
    for (const asked of ended) asked.onError(portClosedError(true))
  }

  const link = linkTo(port, false, receive, end)
  link.start()
  return {
    call: (name, args: unknown = [], options = {}) =>
      new Promise((resolve, reject) => {
        ensureOptions(options, CALL_OPTIONS)
        ask(false, name, args, options, resolve, reject)
      }),
    watch(name, args, options) {
      ensureOptions(options, [...CALL_OPTIONS, 'onValue', 'onError'])
      const onError = guarded('onError', options.onError ?? report, report)
      const id = ask(true, name, args, options, guarded('onValue', options.onValue, onError), onError)!
      return () => void (forget(id) && sendCancel(id))
    },
    close() {
      end()
      closePort(port)
    },
  }
}

function report(error: unknown): void {
  if (!isEnding(error)) console.error(error)
}

/** So that what one listener throws holds up no other answer. */
function guarded(name: string, listener: Listener, onThrow: Listener): Listener {
  ensureFunction(name, listener)
  return async (outcome) => {
    try {
      await listener(outcome)
    } catch (cause) {
      onThrow(new TypeError(`${name} threw`, { cause }))
    }
  }
}
