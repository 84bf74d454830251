/** `setTimeout` stands still while the machine sleeps, so waiting calls look at the clock at least this often. */
const LONGEST_BUSY_WAIT = 1_000
const LONGEST_WAIT = 2 ** 31 - 1

/** A coordinator's one timer. It holds neither Node nor its target alive; waking early does no harm. */
export class WakeTimer {
  readonly #target: WeakRef<{ wake(): void }>
  #due = Infinity
  #isShort = false
  #timeout: NodeJS.Timeout | undefined
  #setWith: unknown
  #clear = clearTimeout

  constructor(target: WeakRef<{ wake(): void }>) {
    this.#target = target
  }

  wakeBy(deadline: number, now: number, isBusy: boolean): void {
    if (deadline === Infinity) return
    const due = Math.min(deadline, now + (isBusy ? LONGEST_BUSY_WAIT : LONGEST_WAIT))
    if (due >= this.#due && this.#isTrusted(due, now, isBusy)) return
    this.stop()
    this.#due = due
    this.#isShort = isBusy || due - now <= LONGEST_BUSY_WAIT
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
    return this.#setWith === setTimeout && !hasFallenBehind && (this.#isShort || !isBusy)
  }

  readonly #fire = (): void => {
    this.#timeout = undefined
    this.#due = Infinity
    this.#target.deref()?.wake()
  }
}
