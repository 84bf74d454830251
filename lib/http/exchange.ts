import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { type CauseKind, EventKind, FailureKind, Slot, SourceKind } from '../addon.js'
import { CoordinatorError, HttpError } from '../errors.js'
import { Flight } from '../flight.js'
import { addon, NONE, numbers } from '../mailbox.js'
import { HostSide } from './host-side.js'
import { Payload } from './payload.js'
import { Reply } from './reply.js'
import type { Submitted } from './submit.js'

const CODES = {
  [FailureKind.Network]: 'ERR_NETWORK',
  [FailureKind.BodyTooLarge]: 'ERR_BODY_TOO_LARGE',
  [FailureKind.Decode]: 'ERR_DECODE',
  [FailureKind.Redirect]: 'ERR_REDIRECT',
  [FailureKind.File]: 'ERR_FILE',
  [FailureKind.Internal]: 'ERR_INTERNAL',
} satisfies Record<FailureKind, api.ErrorCode>

/** A flight whose work the I/O thread does. Subclasses take the successes; failures are the same for all. */
export abstract class Exchange extends Flight {
  /** Counts the attempts that have ended, which tells a late answer from one that is awaited. */
  protected endedAttempts = 0
  readonly #fetch: api.Service['fetch']
  readonly #upload: Blob | undefined
  readonly #isKeyed: boolean
  #hostSide: HostSide | undefined

  constructor({ driver, label, classify, fetch, upload, isKeyed }: Submitted) {
    super(driver, (classify ?? fetch) && new AsyncResource('arkme.request'), label, classify)
    this.#fetch = fetch
    this.#upload = upload
    this.#isKeyed = isKeyed
  }

  override receive(event: EventKind): void {
    switch (event) {
      case EventKind.Reply: {
        const payload = this.#takePayload()
        return payload.status >= 200 && payload.status < 300
          ? this.receiveReply(payload)
          : this.fail(this.errorOf(payload))
      }
      case EventKind.Failed:
        return this.fail(this.#takeError())
      case EventKind.Fetch: {
        const head = this.driver.call(addon.takeHead)!
        const body = (this.driver.call(addon.takeBody) as Buffer | undefined) ?? this.#upload
        return void this.#host().fetch(this.resource!, this.#fetch!, head, body)
      }
      case EventKind.NodeRootsWanted: {
        // Loaded late: it takes milliseconds, and most hosts never need it.
        const { rootCertificates } = require('node:tls') as typeof import('node:tls')
        return void this.driver.call(addon.answerNodeRoots, this.id, rootCertificates.join('\n'))
      }
      case EventKind.FirstUploadChunkWanted:
        this.#host().beginUpload(this.#upload!)
        return void this.#host().sendChunk()
      case EventKind.UploadChunkWanted:
      case EventKind.ReplyChunkWanted:
        return void this.#host().sendChunk()
    }
  }

  protected receiveReply(_payload: Payload): void {}

  protected errorOf(payload: Payload): HttpError {
    const reply = new Reply(payload.explain(), payload.status, payload.head, SourceKind.Network)
    return new HttpError(Object.assign(reply, { retryAfter: payload.retryAfter }))
  }

  override fail(error: unknown, cause?: CauseKind): void {
    this.#endAttempt(error)
    super.fail(error, cause)
  }

  override stop(reason: unknown): void {
    this.#endAttempt(reason)
  }

  override release(): void {
    super.release()
    this.#endAttempt(undefined)
  }

  #endAttempt(reason: unknown): void {
    this.endedAttempts++
    this.#hostSide?.end(reason)
    this.#hostSide = undefined
  }

  #host(): HostSide {
    return (this.#hostSide ??= new HostSide(this))
  }

  #takePayload(): Payload {
    return new Payload({
      status: numbers[Slot.Status]! | 0,
      size: numbers[Slot.Size]!,
      retryAfter: numbers[Slot.RetryAfter] === NONE ? undefined : numbers[Slot.RetryAfter],
      kind: numbers[Slot.Content]! | 0,
      head: this.driver.call(addon.takeHead) ?? '',
      body: this.driver.call(addon.takeBody),
      isShared: this.#isKeyed,
    })
  }

  #takeError(): CoordinatorError {
    const code = CODES[numbers[Slot.Failure] as FailureKind]
    const sent = numbers[Slot.Sent] === 1
    const message = this.driver.takeText()
    const systemCode = this.driver.takeText()
    if (systemCode === '') return new CoordinatorError(code, message, { sent })
    return new CoordinatorError(code, message, {
      sent,
      cause: Object.assign(new Error(systemCode), { code: systemCode }),
    })
  }
}

/** A flight is allowed the largest of its callers' limits, so each caller checks its own. */
export function tooLargeError(maxBytes: number): CoordinatorError {
  return new CoordinatorError('ERR_BODY_TOO_LARGE', `the body is larger than the ${maxBytes} bytes allowed (maxBytes)`)
}
