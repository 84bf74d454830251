// Finds the operation or hook in which a call is made, at any depth of `await` and by any method.

import { AsyncLocalStorage } from 'node:async_hooks'
import { isAsyncFunction } from 'node:util/types'
import { NONE } from '../seam/kinds.js'
import { setRealTimeout } from '../seam/timer.js'
import type { Core } from './core.js'

/** Before Node 24 the storage slows every promise in the process, so it is switched off when idle for this long. */
const IDLE_MILLIS = 100

const storage = new AsyncLocalStorage<Enclosure>()
let followed = 0
let isSwitchOffDue = false
/** Of a hook that is on the stack now, and that the storage does not follow. */
let onStack: Enclosure | undefined

function switchOffIfIdle(): void {
  isSwitchOffDue = false
  if (followed === 0) storage.disable()
}

/** One run of the host's code on behalf of a flight. Sockets and timers made in it keep it, so it is emptied at its end. */
export class Enclosure {
  #flight: { readonly id: number; readonly core: Core } | undefined
  /** The nearest one of another coordinator. */
  #outer: Enclosure | undefined
  #innerErrors: WeakSet<object> | undefined
  #isFollowed = false

  constructor(flight: { readonly id: number; readonly core: Core }) {
    this.#flight = flight
  }

  static current(core: Core): Enclosure | undefined {
    let enclosure = onStack ?? (followed === 0 ? undefined : storage.getStore())
    while (enclosure !== undefined && enclosure.#flight?.core !== core) enclosure = enclosure.#outer
    return enclosure
  }

  /** Runs a hook that may return a promise. Only an async function is followed past its return. */
  static runHook<A extends unknown[], R>(
    flight: { readonly id: number; readonly core: Core },
    hook: (...args: A) => R,
    ...args: A
  ): R {
    const enclosure = new Enclosure(flight)
    if (isAsyncFunction(hook))
      return (enclosure.follow(hook, ...args) as Promise<unknown>).finally(() => enclosure.end()) as R
    const before = onStack
    onStack = enclosure
    try {
      return hook(...args)
    } finally {
      onStack = before
      enclosure.end()
    }
  }

  get flightId(): number {
    return this.#flight === undefined ? NONE : this.#flight.id
  }

  /** Runs the function, and follows all that it sets off until {@link end}. */
  follow<A extends unknown[], R>(run: (...args: A) => R, ...args: A): R {
    const outer = followed === 0 ? undefined : storage.getStore()
    if (outer !== undefined) this.#outer = outer.#flight?.core === this.#flight!.core ? outer.#outer : outer
    this.#isFollowed = true
    followed++
    return storage.run(this, run, ...args)
  }

  end(): void {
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
