import type { Flight } from '../calls/flight.js'
import { CoordinatorError } from '../errors.js'
import { CauseKind, NONE } from '../seam/kinds.js'
import type { Payload } from './payload.js'
import { type Decoding, type FailedDecoding, type RequestCall, Undecodable } from './request-call.js'

/**
 * Puts one reply before the `decode` of each of its callers.
 *
 * The flight succeeds only if none throws. A caller whose `decode` has passed is answered early, so it never waits
 * for the others or fails with them. The flight then fails for those that threw, and may be tried again for them.
 */
export class DecodeRound {
  readonly #flight: Flight
  readonly #payload: Payload
  readonly #succeed: () => void
  readonly #undecided = new Set<RequestCall>()
  readonly #failed = new Map<RequestCall, FailedDecoding>()
  #passed: RequestCall[] = []
  #isOver = false

  constructor(flight: Flight, payload: Payload, succeed: () => void) {
    this.#flight = flight
    this.#payload = payload
    this.#succeed = succeed
  }

  begin(callers: RequestCall[]): void {
    for (const caller of callers) this.#undecided.add(caller)
    for (const caller of callers) this.#ask(caller)
    this.#review()
  }

  /** This, {@link leave} and {@link end} are called while actions are taken in, so they defer the host's code. */
  join(caller: RequestCall): void {
    this.#undecided.add(caller)
    this.#flight.core.engine.defer(() => (this.#ask(caller), this.#review()))
  }

  leave(caller: RequestCall): void {
    if (this.#undecided.delete(caller) || this.#failed.delete(caller))
      this.#flight.core.engine.defer(() => this.#review())
  }

  end(reason: unknown): void {
    this.#isOver = true
    if (!(reason instanceof CoordinatorError && reason.code === 'ERR_TIMEOUT')) return
    for (const [caller, { error }] of this.#failed) caller.preferOwnError(error, reason)
  }

  #ask(caller: RequestCall): void {
    if (this.#isOver || !this.#undecided.has(caller)) return
    const decoding = caller.judge(this.#payload, this.#flight)
    if (decoding instanceof Promise) void decoding.then((settled) => (this.#hear(caller, settled), this.#review()))
    else this.#hear(caller, decoding)
  }

  #hear(caller: RequestCall, decoding: Decoding | undefined): void {
    if (!this.#undecided.delete(caller)) return
    if (decoding !== undefined && 'error' in decoding) this.#failed.set(caller, decoding)
    else this.#passed.push(caller)
  }

  #review(): void {
    if (this.#isOver) return
    if (this.#undecided.size + this.#failed.size === 0) return this.#succeed()
    const passed = this.#passed.filter((caller) => caller.id !== NONE)
    this.#passed = []
    if (passed.length > 0) this.#flight.core.engine.answerEarly(this.#flight, passed, this.#payload)
    const [failure] = this.#failed.values()
    if (this.#isOver || this.#undecided.size > 0 || failure === undefined) return
    const facts = { cause: CauseKind.Other, bytes: this.#payload.bytes, isJudged: failure.isJudged }
    this.#flight.fail(failure.error, facts, new Undecodable(failure))
  }
}
