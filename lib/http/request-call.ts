import { AsyncResource } from 'node:async_hooks'
import { isAsyncFunction } from 'node:util/types'
import type * as api from '../../index.js'
import { Enclosure } from '../calls/enclosure.js'
import type { Flight } from '../calls/flight.js'
import { watch } from '../calls/signals.js'
import type { HttpCallTerms } from '../options/http.js'
import { SourceKind } from '../seam/kinds.js'
import { ExchangeCall, tooLargeError } from './exchange.js'
import type { Payload } from './payload.js'
import { Reply } from './reply.js'

type Decode = NonNullable<api.Decoded['decode']>

/** What one caller's `decode` made of a reply. */
export type Decoding = { payload: Payload; data: unknown } | FailedDecoding

export interface FailedDecoding {
  payload: Payload
  decode: Decode
  error: unknown
  /** Whether the error came from a call that `decode` made, which has paused and refreshed for it already. */
  isJudged: boolean
}

/** The failure of a flight whose reply a `decode` threw on. Each caller that gets it goes by its own `decode`. */
export class Undecodable {
  readonly decoding: FailedDecoding

  constructor(decoding: FailedDecoding) {
    this.decoding = decoding
  }
}

/** The caller of a `request`. */
export class RequestCall extends ExchangeCall {
  readonly decode: Decode | undefined
  /** The source that its `decode` is told, for the reply of the flight that it waits for. */
  source = SourceKind.Network
  readonly #maxBytes: number
  readonly #isCopied: boolean
  #resource: AsyncResource | undefined
  /** Kept so that `decode` does not run twice on one reply. */
  #decoding: Decoding | undefined
  #preference: { error: unknown; timeout: unknown } | undefined

  constructor(terms: HttpCallTerms, service: number) {
    super(terms)
    this.decode = terms.detail.decode ?? terms.core.hooksOf(service).decode
    this.#maxBytes = terms.http.maxBytes
    this.#isCopied = terms.isCopied
  }

  override open(): unknown {
    if (this.decode !== undefined) this.#resource = new AsyncResource('arkme.decode')
    return super.open()
  }

  /** Runs its `decode` on the flight's reply, unless it has none or will refuse the reply for its size. */
  judge(payload: Payload, flight: Flight): Decoding | Promise<Decoding> | undefined {
    const { decode } = this
    if (decode === undefined || payload.size > this.#maxBytes) return undefined
    return this.#resource!.runInAsyncScope(() => {
      const enclosure = new Enclosure(flight)
      const pass = (data: unknown) => (this.#decoding = { payload, data })
      const fail = (error: unknown) =>
        (this.#decoding = { payload, decode, error, isJudged: enclosure.isInnerError(error) })
      const run = () => decode(this.#replyFrom(payload, this.source))
      try {
        // Following slows the process's promises, which a plain function that only unwraps data should not cause.
        const data = isAsyncFunction(decode) ? enclosure.followUntilSettled(run) : enclosure.coverUntilReturn(run)
        return isThenable(data) ? Promise.resolve(data).then(pass, fail) : pass(data)
      } catch (error) {
        return fail(error)
      }
    })
  }

  /** Its `decode` has thrown, and the attempt then timed out in another caller's. It is to get its own error. */
  preferOwnError(error: unknown, timeout: unknown): void {
    this.#preference = { error, timeout }
  }

  protected override accept(value: unknown, source: SourceKind): void {
    const payload = value as Payload
    if (payload.size > this.#maxBytes) throw tooLargeError(this.#maxBytes)
    const { decode } = this
    if (decode === undefined) return this.resolve(this.#replyFrom(payload, source))
    const known = this.#decoding?.payload === payload ? this.#decoding : undefined
    if (known !== undefined && 'error' in known) throw known.error
    const resolveWith = (data: unknown) => this.resolve(new Reply(data, payload.status, payload.head, source))
    if (known !== undefined) return resolveWith(known.data)

    const data = this.#resource!.runInAsyncScope(decode, undefined, this.#replyFrom(payload, source))
    if (!isThenable(data)) return resolveWith(data)
    const decoded = Promise.resolve(data).then(resolveWith, (error) => this.reject(error))
    const ended = this.reasonToStop()
    if (ended !== undefined) return this.reject(ended)
    if (this.signal !== undefined) watch(this.signal, this)
    this.core.scopes.guard(this, decoded)
  }

  protected override refuse(outcome: unknown): void {
    if (this.#preference !== undefined && outcome === this.#preference.timeout) outcome = this.#preference.error
    if (!(outcome instanceof Undecodable)) return this.reject(outcome)
    const { decoding } = outcome
    if (this.#decoding?.payload !== decoding.payload && this.decode === decoding.decode) this.#decoding = decoding
    this.accept(decoding.payload, SourceKind.Cache)
  }

  #replyFrom(payload: Payload, source: SourceKind): Reply {
    return new Reply(payload.take(this.#isCopied), payload.status, payload.head, source)
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function'
}
