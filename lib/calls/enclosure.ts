// Finds the operation or hook in which a call is made, at any depth of `await` and by any method.

import { AsyncLocalStorage } from 'node:async_hooks'
import { NONE } from '../seam/kinds.js'
import { setRealTimeout } from '../seam/timer.js'
import type { Core } from './core.js'

/** Before Node 24 the storage slows every promise in the process, so it is switched off when idle for this long. */
const IDLE_MILLIS = 100
/** Or for this many calls, since a run of cache hits gives no timer a turn. */
const IDLE_CALLS = 1_000

const storage = new AsyncLocalStorage<Enclosure>()
let followed = 0
let idleCalls = 0
let isSwitchOffDue = false
/** Of a hook that is on the stack now, and that the storage does not follow. */
let onStack: Enclosure | undefined

function switchOffIfIdle(): void {
  isSwitchOffDue = false
  if (followed === 0) storage.disable()
}

function innermost(): Enclosure | undefined {
  return onStack ?? (followed === 0 ? undefined : storage.getStore())
}

/** The flight for which the host's code runs. */
interface Owner {
  readonly id: number
  readonly core: Core
  /** Has the enclosure ended when the flight is released, in case its code never finishes. */
  endAtRelease(enclosure: Enclosure): void
}

/** One run of the host's code for a flight. Sockets and timers made in it hold it, so it is emptied at its end. */
export class Enclosure {
  #flight: Owner | undefined
  /** The nearest one of another coordinator. */
  #outer: Enclosure | undefined
  #innerErrors: WeakSet<object> | undefined
  #isFollowed = false

  /** Made in the async context in which the code is to run. */
  constructor(flight: Owner) {
    this.#flight = flight
    const outer = innermost()
    if (outer !== undefined) this.#outer = outer.#flight?.core === flight.core ? outer.#outer : outer
  }

  static current(core: Core): Enclosure | undefined {
    if (followed === 0 && isSwitchOffDue && ++idleCalls === IDLE_CALLS) storage.disable()
    let enclosure = innermost()
    while (enclosure !== undefined && enclosure.#flight?.core !== core) enclosure = enclosure.#outer
    return enclosure
  }

  /** Runs a hook that gives a promise, in an enclosure of its own. */
  static runHook<A extends unknown[], R>(flight: Owner, hook: (...args: A) => R, ...args: A): Promise<Awaited<R>> {
    return new Enclosure(flight).followUntilSettled(() => hook(...args))
  }

  get flightId(): number {
    return this.#flight === undefined ? NONE : this.#flight.id
  }

  get hasEnded(): boolean {
    return this.#flight === undefined
  }

  /** Runs the function, and follows all that it sets off until {@link end}. */
  follow<A extends unknown[], R>(run: (...args: A) => R, ...args: A): R {
    this.#isFollowed = true
    followed++
    idleCalls = 0
    return storage.run(this, run, ...args)
  }

  async followUntilSettled<R>(hook: () => R): Promise<Awaited<R>> {
    this.#flight!.endAtRelease(this)
    try {
      return await withOnStack(undefined, () => this.follow(() => Promise.resolve(hook())))
    } finally {
      this.end()
    }
  }

  /** Covers only the calls that the hook makes before it returns, and so leaves the storage off. */
  coverUntilReturn<R>(hook: () => R): R {
    try {
      return withOnStack(this, hook)
    } finally {
      this.end()
    }
  }

  end(): void {
    if (this.hasEnded) return
    this.#flight = this.#outer = undefined
    if (!this.#isFollowed || --followed > 0 || isSwitchOffDue) return
    isSwitchOffDue = true
    setRealTimeout(switchOffIfIdle, IDLE_MILLIS).unref()
  }

  /** A call made inside it has failed with this. */
  noteInnerError(error: unknown): void {
    if (typeof error === 'object' && error !== null) (this.#innerErrors ??= new WeakSet()).add(error)
  }

  isInnerError(error: unknown): boolean {
    return this.#innerErrors?.has(error as object) === true
  }
}

function withOnStack<R>(enclosure: Enclosure | undefined, run: () => R): R {
  const before = onStack
  onStack = enclosure
  try {
    return run()
  } finally {
    onStack = before
  }
}
