import type { Flight } from '../calls/flight.js'
import { CauseKind, NONE } from '../seam/kinds.js'
import type { Payload } from './payload.js'
import { type Decoding, type RequestCall, Undecodable } from './request-call.js'

/**
 * Puts one reply before the `decode` of each of its callers.
 *
 * The flight succeeds only if none throws. A caller that is content never waits for the others or shares their fate:
 * it is answered early. The flight then fails for those that threw, and may be tried again for them.
 */
export class DecodeRound {
  readonly #flight: Flight
  readonly #payload: Payload
  readonly #succeed: () => void
  readonly #undecided = new Set<RequestCall>()
  readonly #failed = new Map<RequestCall, Decoding & { error: unknown }>()
  #content: RequestCall[] = []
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

  /** These three run none of the host's code yet. */
  join(caller: RequestCall): void {
    this.#undecided.add(caller)
    this.#flight.core.engine.defer(() => (this.#ask(caller), this.#review()))
  }

  leave(caller: RequestCall): void {
    if (this.#undecided.delete(caller) || this.#failed.delete(caller))
      this.#flight.core.engine.defer(() => this.#review())
  }

  end(): void {
    this.#isOver = true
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
    else this.#content.push(caller)
  }

  #review(): void {
    if (this.#isOver) return
    if (this.#undecided.size + this.#failed.size === 0) return this.#succeed()
    const content = this.#content.filter((caller) => caller.id !== NONE)
    this.#content = []
    if (content.length > 0) this.#flight.core.engine.answerEarly(this.#flight, content, this.#payload)
    const [failure] = this.#failed.values()
    if (this.#isOver || this.#undecided.size > 0 || failure === undefined) return
    this.#flight.fail(failure.error, { cause: CauseKind.Other, bytes: this.#payload.bytes }, new Undecodable(failure))
  }
}
