import { CoordinatorError } from '../errors.js'
import { channel } from '../timeline/channel.js'
import { EventKind, type Options, OutcomeKind, Slot } from './addon.js'
import type { Clock } from './clock.js'
import { readEvent } from './events.js'
import { Jobs } from './jobs.js'
import { NONE } from './kinds.js'
import { countInput, writeCall } from './mailbox.js'
import { addon, checkStack, create, listeners, numbers } from './native.js'
import { Successes } from './successes.js'
import { Tables } from './tables.js'
import type { Caller, CallKind, CallTerms, MakeRefresh } from './terms.js'
import { WakeTimer } from './timer.js'

/** An export that changes the engine. It gives `null`, having done nothing, until the stack has been checked. */
type Input<A extends unknown[], R> = (handle: number, ...args: A) => R | null

const FEW_FLIGHTS = 4

/** Holds a coordinator that has work in hand, which its host need not. */
const busy: (Driver | undefined)[] = []

/**
 * Gives inputs to one engine, and sees to all that follows from them.
 *
 * All of an input's actions are taken in before any of the host's code runs. That code runs afterwards, as
 * {@link jobs}. A callback that calls back in therefore always finds both sides in agreement.
 */
export class Driver {
  readonly handle: number
  /** In the order of their numbers. */
  readonly lanes: string[]
  readonly jobs = new Jobs()
  readonly tables: Tables
  /** Never read: the native half is freed when this is collected. */
  readonly registration: object
  /** Those who wait for a `flush`, the oldest first. */
  readonly flushes: (() => void)[] = []
  crash: CoordinatorError | undefined

  readonly #clock: Clock | undefined
  readonly #timer: WakeTimer
  /** Apart from the other, so that a test which runs all its fake timers does not empty the cache. */
  readonly #sweepTimer: WakeTimer
  readonly #successes = new Successes()
  readonly #successReport = { begin: () => (this.prepare(), this.jobs.run()) }
  #now = 0
  #deadline = Infinity
  #sweep = Infinity
  #isListening = false
  #isWakeDue = false

  constructor(options: Options, clock: Clock | undefined, makeRefresh?: MakeRefresh) {
    const { handle, lanes, registration } = create(options)
    this.handle = handle
    this.lanes = lanes
    this.registration = registration
    this.tables = new Tables(handle, this.jobs, makeRefresh)
    this.#clock = clock
    const self = (listeners[handle] = new WeakRef(this))
    this.#timer = new WakeTimer(self, clock !== undefined, options.isDropIn)
    this.#sweepTimer = new WakeTimer(self, false)
    this.send(addon.tick)
  }

  /** Makes a call, and gives what its caller's `open` gives. */
  submit<T extends CallTerms, C extends Caller>(
    terms: T,
    kind: CallKind<T, C>,
    input: Input<[T], OutcomeKind> = submitCall,
  ): unknown {
    this.prepare()
    this.#clock?.assertWorking()
    writeCall(terms)
    const outcome = this.#call(input, terms)
    if (outcome === undefined) throw this.crash
    const service = numbers[Slot.Service]! | 0
    if (outcome === OutcomeKind.Cached && kind.fromCache !== undefined && !kind.needsCaller?.(terms, service)) {
      const value = this.tables.values[numbers[Slot.Value]! | 0]
      if (numbers[Slot.ActionsEnd] !== 0) {
        this.#takeIn(terms.label, false)
        this.jobs.run()
      }
      return kind.fromCache(terms, value)
    }

    const caller = kind.caller(terms, service)
    const bringsWork =
      outcome === OutcomeKind.Leading || (outcome === OutcomeKind.Stale && numbers[Slot.Flight] !== NONE)
    const work = bringsWork ? kind.work(terms, service, caller) : undefined
    this.tables.place(outcome, caller, work)
    this.#takeIn(terms.label, outcome !== OutcomeKind.Cached)
    this.jobs.hold()
    try {
      work?.open()
      return caller.open()
    } finally {
      if (outcome !== OutcomeKind.Cached) this.#setTimers()
      this.jobs.release()
    }
  }

  /** Gives an input whose arguments need no mailbox. After a panic it gives `undefined`. */
  send<A extends unknown[], R>(input: Input<A, R>, ...args: A): R | undefined {
    this.prepare()
    return this.sendPrepared(input, ...args)
  }

  /** With few flights, a microtask would cost more than it could save. And a host's clock may jump in that time. */
  get defersSuccesses(): boolean {
    return this.tables.flightCount > FEW_FLIGHTS && this.#clock === undefined
  }

  /** The engine hears of it in a microtask, or before the next input if that is sooner. So inputs keep their order. */
  succeedSoon(flight: number, value: unknown, bytes: number): void {
    const isFirst = this.#successes.end === 0
    this.#successes.add(flight, this.tables.hold(value), bytes)
    if (isFirst) this.jobs.schedule(this.#successReport)
  }

  /** Comes before anything is written to the mailbox or read from a flight, since the clock is the host's code. */
  prepare(): void {
    if (this.#clock !== undefined) numbers[Slot.Clock] = this.#clock.read()
    if (channel.hasSubscribers !== this.#isListening) {
      this.#call(addon.listen, !this.#isListening)
      this.#isListening = !this.#isListening
    }
    if (this.#successes.end > 0) this.#reportSuccesses()
  }

  /** It runs no job, since a listener could change the account under the input that is being prepared. */
  #reportSuccesses(): void {
    this.#call(addon.succeedAll, this.#successes.numbers, this.#successes.end)
    this.#successes.clear()
    if (this.crash !== undefined) return
    this.#takeIn(undefined, true)
    this.#setTimers()
  }

  sendPrepared<A extends unknown[], R>(input: Input<A, R>, ...args: A): R | undefined {
    const result = this.#call(input, ...args)
    if (this.crash === undefined) this.#finishInput()
    return result
  }

  /** For the doorbell and the timers. Every event is applied before anything times out or starts. */
  wake(): void {
    this.prepare()
    this.#call(addon.collect)
    for (;;) {
      this.prepare()
      const kind = this.#call(addon.nextEvent) ?? EventKind.None
      if (kind === EventKind.None) break
      if (kind === EventKind.Handled) this.#finishInput()
      else if (kind === EventKind.Flushed) this.flushes.shift()?.()
      else {
        const work = this.tables.flights[numbers[Slot.Flight]! | 0]
        work?.receive?.(readEvent(this.handle, kind, this.tables.values, work.holdsBytes))
      }
    }
    this.send(addon.tick)
  }

  stopTimers(): void {
    this.#timer.stop()
    this.#sweepTimer.stop()
  }

  /** For a wake-up that needs no other thread, and so no real time. */
  begin(): void {
    this.#isWakeDue = false
    this.wake()
  }

  /** Bad input throws a `TypeError`, and a stack that is too deep a `RangeError`; neither changes anything. */
  #call<A extends unknown[], R>(input: Input<A, R>, ...args: A): R | undefined {
    if (this.crash !== undefined) return undefined
    countInput()
    try {
      const result = input(this.handle, ...args)
      if (result !== null) return result
      checkStack()
      return input(this.handle, ...args)!
    } catch (error) {
      return this.#recover(error)
    }
  }

  #finishInput(): void {
    this.#takeIn(undefined, true)
    this.#setTimers()
    this.jobs.run()
  }

  /** A hit posts no times. */
  #takeIn(label: string | undefined, hasTimes: boolean): void {
    this.tables.takeIn(label)
    busy[this.handle] = this.tables.flightCount + this.flushes.length > 0 ? this : undefined
    if (numbers[Slot.HasLocalWork] === 1 && !this.#isWakeDue) {
      this.#isWakeDue = true
      this.jobs.addLater(this)
    }
    if (!hasTimes) return
    this.#now = numbers[Slot.Now]!
    this.#deadline = numbers[Slot.Deadline]!
    this.#sweep = numbers[Slot.Sweep]!
  }

  #setTimers(): void {
    this.#timer.wakeBy(this.#deadline, this.#now, this.tables.flightCount > 0)
    this.#sweepTimer.wakeBy(this.#sweep, this.#now, false)
  }

  /** After a panic the engine's state cannot be trusted, so every call fails, present and later. */
  #recover(error: unknown): undefined {
    const { code, message } = error as NodeJS.ErrnoException
    if (code === 'InvalidArg') throw new TypeError(message)
    // Only what the addon throws has a code. This is the stack overflowing on the way there.
    if (code === undefined) throw error
    addon.abandon(this.handle)
    const problem = 'the coordinator has failed and must be replaced; this is a bug in arkme-coordinator'
    this.crash = new CoordinatorError('ERR_INTERNAL', problem, { cause: error })
    this.tables.failAll(this.crash)
    for (const resolve of this.flushes.splice(0)) resolve()
    busy[this.handle] = undefined
    this.jobs.run()
    return undefined
  }
}

function submitCall(handle: number, { http }: CallTerms): OutcomeKind | null {
  if (http === undefined) return addon.submit(handle)
  return addon.submitHttp(handle, http.url, http.query, http.method, http.headers, http.content, http.type, http.to)
}
