import { CoordinatorError } from '../../errors.js'
import type { HttpCallTerms } from '../../options/http.js'
import { tooLargeError } from '../exchange.js'
import type { Payload } from '../payload.js'
import { StreamCall } from '../stream-call.js'
import { asFetchError, makeResponse } from './response.js'

/** Rejects a caller that had joined a flight whose reply turns out to be a stream of events. */
export const NOT_SHARED = Symbol('not shared')

/** How a flight ends whose status was a failure. Its callers resolve all the same. */
export class FailedReply {
  readonly status: number
  readonly head: string
  /** Absent if the body was streamed, or could not be read. */
  readonly bytes: Uint8Array | undefined

  constructor(status: number, head: string, bytes: Uint8Array | undefined) {
    this.status = status
    this.head = head
    this.bytes = bytes
  }
}

/** The caller of a `fetch`. A reply that was read whole is also given as a stream, which ends with its scope. */
export class FetchCall extends StreamCall {
  readonly #isHead: boolean
  readonly #maxBytes: number

  constructor(terms: HttpCallTerms) {
    super(terms)
    this.#isHead = terms.http.method!.toUpperCase() === 'HEAD'
    this.#maxBytes = terms.http.maxBytes
  }

  protected override present(status: number, head: string, body: ReadableStream<Uint8Array>): Response {
    return makeResponse(status, head, this.#isHead ? undefined : body)
  }

  protected override accept(value: unknown): void {
    if (this.hasBegun) return super.accept()
    const payload = value as Payload
    if (payload.size > this.#maxBytes) throw tooLargeError(this.#maxBytes)
    this.#beginWith(payload.status, payload.head, payload.take(true) as Uint8Array)
  }

  protected override refuse(outcome: unknown): void {
    if (!(outcome instanceof FailedReply)) return this.reject(outcome)
    if (this.hasBegun) return super.accept()
    this.#beginWith(outcome.status, outcome.head, outcome.bytes?.slice())
    if (outcome.bytes !== undefined) return
    this.reject(new CoordinatorError('ERR_NETWORK', 'the body of this error reply broke off, or was too large or slow'))
  }

  override reject(error: unknown): void {
    const isOwnAbort = this.signal?.aborted === true && error === this.signal.reason
    super.reject(isOwnAbort ? error : asFetchError(error, this.hasBegun ? 'terminated' : 'fetch failed'))
  }

  #beginWith(status: number, head: string, own: Uint8Array | undefined): void {
    if (own !== undefined && own.length > 0) this.rest = new Uint8Array(own.buffer, own.byteOffset, own.length)
    this.begin(status, head)
  }
}
