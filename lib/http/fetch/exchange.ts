import { abort } from '../../calls/signals.js'
import { CauseKind, EventKind, type SourceKind } from '../../seam/kinds.js'
import type { ExchangeEvent, ReplyEvent } from '../../seam/terms.js'
import type { Payload } from '../payload.js'
import { Stream } from '../stream.js'
import { FailedReply, type FetchCall, NOT_SHARED } from './call.js'

const isSuccess = (status: number) => status >= 200 && status < 300

/** The flight of a `fetch`. Its reply comes as a stream or whole, as the binding sees fit. */
export class FetchExchange extends Stream<FetchCall> {
  #streamedFailure: FailedReply | undefined

  override receive(event: ExchangeEvent): void {
    switch (event.kind) {
      case EventKind.NotModified:
        return this.#pass((event.stored as Payload).renewed(event.head))
      case EventKind.Reply:
        return isSuccess(event.status) ? this.#pass(this.payloadOf(event)) : this.#failWith(event)
      case EventKind.Opened:
        if (!isSuccess(event.status)) this.#streamedFailure = new FailedReply(event.status, event.head, undefined)
        super.receive(event)
        return this.#keepForReader()
      default:
        super.receive(event)
    }
  }

  override leave(caller: FetchCall, source: SourceKind | undefined): void {
    super.leave(caller, source)
    // A flight that renews an entry goes on without callers, but a stream is of no use to the cache.
    if (caller === this.reader && this.isKeyed) this.core.engine.defer(() => this.finish())
  }

  protected override finish(): void {
    if (this.#streamedFailure === undefined) super.finish()
    else this.fail(this.#streamedFailure, { cause: CauseKind.Reply })
  }

  #keepForReader(): void {
    if (!this.isKeyed) return
    const others = this.callers().filter((caller) => caller !== this.reader)
    abort(others, NOT_SHARED)
    if (this.reader === undefined) this.finish()
  }

  #pass(payload: Payload): void {
    this.core.engine.succeed(this, payload, payload.bytes, payload)
  }

  #failWith(event: ReplyEvent): void {
    const { status, head, bytes } = event
    const outcome = new FailedReply(status, head, bytes)
    this.fail(this.errorOf(event), { cause: CauseKind.Reply, bytes: head.length + (bytes?.length ?? 0) }, outcome)
  }
}
