// Reads the event of an exchange that the binding has just posted.

import type * as api from '../../index.js'
import { CoordinatorError } from '../errors.js'
import { ContentKind, EventKind, FailureKind, Slot } from './addon.js'
import { HeldBytes } from './held-bytes.js'
import { NONE } from './kinds.js'
import { addon, numbers } from './native.js'
import type { ExchangeEvent } from './terms.js'

const CODES = {
  [FailureKind.Network]: 'ERR_NETWORK',
  [FailureKind.BodyTooLarge]: 'ERR_BODY_TOO_LARGE',
  [FailureKind.Decode]: 'ERR_DECODE',
  [FailureKind.Redirect]: 'ERR_REDIRECT',
  [FailureKind.File]: 'ERR_FILE',
  [FailureKind.Internal]: 'ERR_INTERNAL',
} satisfies Record<FailureKind, api.ErrorCode>

/** Below this, a second copy costs less than holding the first. */
const LEAST_HELD_BYTES = 8 << 10

export function readEvent(
  handle: number,
  kind: Exclude<EventKind, EventKind.None | EventKind.Handled | EventKind.Flushed>,
  values: unknown[],
  holdsBytes = false,
): ExchangeEvent {
  const status = numbers[Slot.Status]! | 0
  const size = numbers[Slot.Size]!
  switch (kind) {
    case EventKind.Reply: {
      const [retryAfter, content] = [optional(Slot.RetryAfter), numbers[Slot.Content]! | 0]
      const [head, body] = [addon.takeHead(handle), takeContent(handle, holdsBytes)]
      return {
        kind,
        status,
        size,
        retryAfter,
        head,
        content,
        body,
        bytes: status < 300 ? undefined : takeBytes(handle),
      }
    }
    case EventKind.Restored: {
      const content = numbers[Slot.Content]! | 0
      return { kind, status, size, content, head: addon.takeText(handle), body: takeContent(handle, holdsBytes) }
    }
    case EventKind.NotModified:
      return { kind, head: addon.takeHead(handle), stored: values[numbers[Slot.Value]!] }
    case EventKind.Opened:
    case EventKind.CountsWanted:
      return { kind, status, head: addon.takeHead(handle) }
    case EventKind.Progress:
      return { kind, received: size, total: optional(Slot.Total) }
    case EventKind.Sent:
      return { kind, sent: size, total: optional(Slot.Total) }
    case EventKind.Transferred:
      return { kind, size, unread: takeBytes(handle) }
    case EventKind.Failed:
      return { kind, unread: takeBytes(handle), error: takeError(handle) }
    case EventKind.Fetch:
      return { kind, head: addon.takeHead(handle), body: takeBytes(handle) }
    case EventKind.UploadChunkWanted:
      return { kind, upload: numbers[Slot.Upload]! }
    default:
      return { kind }
  }
}

function takeContent(handle: number, holdsBytes: boolean): unknown {
  const isLarge = numbers[Slot.Content] === ContentKind.Bytes && numbers[Slot.Size]! >= LEAST_HELD_BYTES
  return holdsBytes && isLarge && numbers[Slot.Status]! < 300 ? new HeldBytes(handle) : addon.takeBody(handle)
}

export function takeBytes(handle: number): Uint8Array | undefined {
  const bytes = addon.takeBody(handle) as Buffer | undefined
  return bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
}

function optional(slot: Slot): number | undefined {
  return numbers[slot] === NONE ? undefined : numbers[slot]
}

function takeError(handle: number): CoordinatorError {
  const [code, sent] = [CODES[numbers[Slot.Failure] as FailureKind], numbers[Slot.Sent] === 1]
  const [message, systemCode] = [addon.takeText(handle), addon.takeText(handle)]
  if (systemCode === '') return new CoordinatorError(code, message, { sent })
  return new CoordinatorError(code, message, {
    sent,
    cause: Object.assign(new Error(systemCode), { code: systemCode }),
  })
}
