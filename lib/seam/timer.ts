import timers from 'node:timers'

/** Taken now, so that fake timers put in later never see what is set with them. */
export const { setTimeout: setRealTimeout, clearTimeout: clearRealTimeout } = timers

/** `setTimeout` stands still while the machine sleeps, so waiting calls look at the clock at least this often. */
const LONGEST_BUSY_WAIT = 1_000
const LONGEST_WAIT = 2 ** 31 - 1

/** Does not hold its target alive, nor by default Node. Waking early does no harm. */
export class WakeTimer {
  readonly #target: WeakRef<{ wake(): void }>
  readonly #goesWithClock: boolean
  readonly #holdsNode: boolean
  #due = Infinity
  #isShort = false
  #cancel: (() => void) | undefined

  /**
   * A timer that goes with the `clock` option uses the global `setTimeout` of the moment, which a test may have faked.
   * It is set anew each time and is never left over, since a test counts such timers and runs them all.
   */
  constructor(target: WeakRef<{ wake(): void }>, goesWithClock: boolean, holdsNode = false) {
    this.#target = target
    this.#goesWithClock = goesWithClock
    this.#holdsNode = holdsNode
  }

  wakeBy(deadline: number, now: number, isBusy: boolean): void {
    if (deadline === Infinity) return this.#goesWithClock ? this.stop() : undefined
    const due = Math.min(deadline, now + (isBusy ? LONGEST_BUSY_WAIT : LONGEST_WAIT))
    if (due >= this.#due && this.#isStillGood(due, now, isBusy)) return
    this.stop()
    this.#due = due
    this.#isShort = isBusy || due - now <= LONGEST_BUSY_WAIT
    const [set, clear] = this.#goesWithClock ? [setTimeout, clearTimeout] : [setRealTimeout, clearRealTimeout]
    const timeout = set(this.#fire, Math.max(0, Math.ceil(due - now - 1e-4)))
    if (!this.#holdsNode) timeout.unref?.()
    this.#cancel = () => clear(timeout)
  }

  stop(): void {
    this.#cancel?.()
    this.#cancel = undefined
    this.#due = Infinity
  }

  /** One that is about to fire is always kept, or a stream of calls could put it off for ever. */
  #isStillGood(due: number, now: number, isBusy: boolean): boolean {
    const hasSlept = this.#due < now && now < due
    return (this.#isShort || !isBusy) && (this.#goesWithClock ? due <= now : !hasSlept)
  }

  readonly #fire = (): void => {
    this.#cancel = undefined
    this.#due = Infinity
    this.#target.deref()?.wake()
  }
}
