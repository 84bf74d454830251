import { requireFunction, show, wrongType } from '../options/check.js'
import { hookError } from '../errors.js'

/** The host's `clock`. It is read on the way to every input, where nothing may throw. */
export class Clock {
  readonly #now: () => number
  #fault: Error | undefined
  #isReading = false

  constructor(now: () => number) {
    this.#now = requireFunction('clock', now)
    this.read()
    this.assertWorking()
  }

  /** `NaN`, which counts as no time, if the clock is broken or has itself called the coordinator. */
  read(): number {
    if (this.#isReading) return NaN
    this.#isReading = true
    this.#fault = undefined
    try {
      const reading = this.#now.call(undefined)
      if (Number.isFinite(reading)) return reading
      this.#fault = wrongType('the result of clock', 'a finite number of milliseconds', show(reading))
    } catch (error) {
      this.#fault = hookError('clock', error)
    } finally {
      this.#isReading = false
    }
    return NaN
  }

  /** Throws what was wrong with the last reading. */
  assertWorking(): void {
    if (this.#fault !== undefined) throw this.#fault
  }
}
