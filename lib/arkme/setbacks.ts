import { kindOf, wrongType } from '../options/check.js'
import type { HookVerdict } from '../seam/kinds.js'
import { ArkmeRequestQueueOverflowError, ArkmeStaleRequestError, ask } from './errors.js'
import { count, duration, type Request } from './options.js'

export interface Ruling {
  readonly error: unknown
  readonly verdict: HookVerdict
}

/** What has gone wrong in one flight. It asks the host's hooks, in the class's order, what should follow. */
export class Setbacks {
  isStopped = false
  readonly #request: Request
  #lastFailure: { error: unknown } | undefined
  #wasStoppedAfterFailure = false

  constructor(request: Request) {
    this.#request = request
  }

  noteStop(): void {
    this.isStopped = true
    this.#wasStoppedAfterFailure = this.#lastFailure !== undefined
  }

  /** For the operation's own error. */
  judgeFailure(error: unknown, attempts: number): Ruling {
    this.#lastFailure = { error }
    const { recovery } = this.#request
    const delay = this.#delay(error, attempts)
    const pausesRoute = delay !== undefined && Boolean(ask('coolsRoute', () => recovery!.coolsRoute?.(error)))
    if (delay === undefined || this.isStopped || attempts >= (count(recovery!.maxAttempts) ?? 1)) {
      return this.#conclude(error, attempts, delay !== undefined || this.#wasStoppedAfterFailure, {
        delay,
        pausesRoute,
      })
    }
    return { error, verdict: { retryable: true, delay, pausesRoute } }
  }

  /** For a flight that ends while no operation runs. */
  judgeEnd(reason: unknown, attempts: number): Ruling {
    const wasAborted = this.#wasStoppedAfterFailure && !(reason instanceof ArkmeRequestQueueOverflowError)
    const isExhausted = !isStale(reason) && (wasAborted || this.#delay(reason, attempts) !== undefined)
    return this.#conclude(reason, attempts, isExhausted, {})
  }

  /** For a call that a full queue has turned away, and so never had a flight. */
  judgeRefusal(error: unknown): unknown {
    return this.#delay(error, 0) === undefined ? error : this.#exhausted(error, 0)
  }

  #delay(error: unknown, attempts: number): number | undefined {
    const delay = ask('delay', () => this.#request.recovery?.delay(error, attempts))
    return typeof delay === 'number' ? duration(delay) : undefined
  }

  #exhausted(ending: unknown, attempts: number): unknown {
    const { recovery } = this.#request
    const { error } = this.#lastFailure ?? { error: ending }
    return recovery === undefined ? ending : ask('exhausted', () => recovery.exhausted(error, attempts))
  }

  #conclude(ending: unknown, attempts: number, isExhausted: boolean, verdict: HookVerdict): Ruling {
    const [request, last] = [this.#request, this.#lastFailure]
    const pause = last && (ask('serviceCooldownMs', () => request.serviceCooldownMs?.(last.error)) ?? 0)
    if (pause !== undefined && typeof pause !== 'number') {
      throw wrongType('the result of serviceCooldownMs', 'a number', kindOf(pause))
    }
    const error = isExhausted && !isStale(ending) ? this.#exhausted(ending, attempts) : ending
    const remember =
      request.shouldCooldown === undefined || Boolean(ask('shouldCooldown', () => request.shouldCooldown!(error)))
    return { error, verdict: { ...verdict, pause: duration(pause), remember } }
  }
}

function isStale(error: unknown): boolean {
  return error instanceof ArkmeStaleRequestError
}
