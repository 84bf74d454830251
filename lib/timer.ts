import timers from 'node:timers'

type Timers = Pick<typeof globalThis, 'setTimeout' | 'clearTimeout'>

/** Taken now, so that a test's fake timers never see what is set with them. */
export const REAL_TIMERS: Timers = { ...timers }

/** `setTimeout` stands still while the machine sleeps, so waiting calls look at the clock at least this often. */
const LONGEST_BUSY_WAIT = 1_000
const LONGEST_WAIT = 2 ** 31 - 1

/** Holds neither Node nor its target alive; waking early does no harm. */
export class WakeTimer {
  readonly #target: WeakRef<{ wake(): void }>
  readonly #timers: Timers
  #due = Infinity
  #isShort = false
  #timeout: NodeJS.Timeout | undefined
  #setWith = REAL_TIMERS.setTimeout
  #clear = REAL_TIMERS.clearTimeout

  constructor(target: WeakRef<{ wake(): void }>, timers: Timers) {
    this.#target = target
    this.#timers = timers
  }

  wakeBy(deadline: number, now: number, isBusy: boolean): void {
    // A real timer may as well stay for the next deadline, but a test counts the fake ones that are left.
    if (deadline === Infinity) return this.#setWith === REAL_TIMERS.setTimeout ? undefined : this.stop()
    const due = Math.min(deadline, now + (isBusy ? LONGEST_BUSY_WAIT : LONGEST_WAIT))
    if (due >= this.#due && this.#isTrusted(due, now, isBusy)) return
    this.stop()
    this.#due = due
    this.#isShort = isBusy || due - now <= LONGEST_BUSY_WAIT
    const { setTimeout, clearTimeout } = this.#timers
    this.#setWith = setTimeout
    this.#clear = clearTimeout
    this.#timeout = setTimeout(this.#fire, Math.max(0, Math.ceil(due - now - 1e-4)))
    this.#timeout.unref?.()
  }

  stop(): void {
    if (this.#timeout !== undefined) this.#clear.call(globalThis, this.#timeout)
    this.#timeout = undefined
    this.#due = Infinity
  }

  /** Since the timer was set, a test may have put in fake timers, or the machine may have slept. */
  #isTrusted(due: number, now: number, isBusy: boolean): boolean {
    const hasFallenBehind = this.#due < now && now < due
    return this.#setWith === this.#timers.setTimeout && !hasFallenBehind && (this.#isShort || !isBusy)
  }

  readonly #fire = (): void => {
    this.#timeout = undefined
    this.#due = Infinity
    this.#target.deref()?.wake()
  }
}
