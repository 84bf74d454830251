import type * as api from '../index.js'
import { ActionKind, EventKind, OutcomeKind, ReasonKind, Slot, SourceKind, type Options } from './addon.js'
import type { Call } from './call.js'
import type { Clock } from './clock.js'
import type { InnerCalls } from './context.js'
import { channel, toEvent } from './diagnostics.js'
import { Mark, type ScopeName } from './endings.js'
import { CoordinatorError } from './errors.js'
import type { Flight } from './flight.js'
import { actions, addon, host, listeners, NONE, numbers } from './mailbox.js'
import { Reasons } from './reasons.js'
import { REAL_TIMERS, WakeTimer } from './timer.js'

/** Holds a coordinator that has work in hand, which its host need not. */
const busy: (Driver | undefined)[] = []
let coordinators = 0

/**
 * One coordinator's line to its engine, and the JavaScript halves of its calls, flights and values.
 *
 * The engine reuses ids, so all its actions are taken in before any of the host's code runs; that code runs
 * afterwards, as jobs. A callback that calls back in therefore always finds both sides in agreement.
 */
export class Driver {
  readonly handle: number
  readonly lanes = new Map<string, { index: number; mutations: boolean }>()
  /** The declared services, in the order in which the engine knows them. */
  readonly services: api.Service[]
  readonly servicesByName: Map<string, api.Service>
  readonly innerCalls: InnerCalls
  /** Calls that the engine has let go of and that an async `decode` still holds up. */
  readonly decoding = new Set<Call>()
  scope: ScopeName
  mark = new Mark()
  makeRefresh: (() => Flight) | undefined
  /** Of the call being made. */
  label: string | undefined
  crash: CoordinatorError | undefined

  /** Never read: the native half is freed when this is collected. */
  readonly registration: object
  readonly #number = ++coordinators
  readonly #clock: Clock | undefined
  readonly #timer: WakeTimer
  /** Apart from the other, so that a test which runs all its fake timers does not empty the cache. */
  readonly #sweepTimer: WakeTimer
  readonly #reasons = new Reasons()
  readonly #calls: (Call | undefined)[] = []
  readonly #flights: (Flight | undefined)[] = []
  readonly #values: unknown[] = []
  readonly #freeValues: number[] = []
  readonly #jobs: (Call | (() => void) | undefined)[] = []
  #jobCount = 0
  #flightCount = 0
  #isRunningJobs = false
  #isObserved = false

  constructor(options: Options, services: [string, api.Service][], clock: Clock | undefined, innerCalls: InnerCalls) {
    const created = translatingErrors(() => addon.create(host, options))
    this.handle = created.handle
    this.registration = created.registration
    created.lanes.forEach(({ name, mutations }, index) => this.lanes.set(name, { index, mutations }))
    this.services = services.map(([, service]) => service)
    this.servicesByName = new Map(services)
    this.innerCalls = innerCalls
    this.#clock = clock
    const self = (listeners[this.handle] = new WeakRef(this))
    this.#timer = new WakeTimer(self, globalThis)
    this.#sweepTimer = new WakeTimer(self, REAL_TIMERS)
    this.send(addon.tick)
  }

  /** Comes before anything is written to the mailbox, since the clock is the host's code. */
  prepare(): void {
    if (this.#clock !== undefined) numbers[Slot.Clock] = this.#clock.read()
    if (channel.hasSubscribers !== this.#isObserved)
      this.call(addon.setObserved, (this.#isObserved = !this.#isObserved))
  }

  /** A broken clock fails a new call. For those under way, no time passes. */
  prepareCall(): void {
    this.prepare()
    this.#clock?.assertWorking()
  }

  /** Calls an export. Bad input throws a `TypeError`; a panic ends the coordinator and gives `undefined`. */
  call<A extends unknown[], R>(native: (handle: number, ...args: A) => R, ...args: A): R | undefined {
    if (this.crash !== undefined) return undefined
    try {
      return native(this.handle, ...args)
    } catch (error) {
      return this.#recover(error)
    }
  }

  /** Gives the engine an input that needs no mailbox, and does all that follows from it. */
  send<A extends unknown[]>(native: (handle: number, ...args: A) => void, ...args: A): void {
    this.prepare()
    this.call(native, ...args)
    this.drain()
  }

  /** Submits the `run` or batch member in the mailbox. Follow with {@link follow} or {@link takeHit}. */
  submit(): OutcomeKind | undefined {
    if (this.crash !== undefined) return undefined
    try {
      return addon.submit(this.handle)
    } catch (error) {
      return this.#recover(error)
    }
  }

  /** The value of an `OutcomeKind.Cached`. */
  takeHit(): unknown {
    const value = this.#values[numbers[Slot.Value]! | 0]
    if (numbers[Slot.ActionsEnd] !== 0) this.drain()
    return value
  }

  /** Whether the outcome makes a new flight that is to do the call's work. */
  needsWork(outcome: OutcomeKind | undefined): boolean {
    return outcome === OutcomeKind.Leading || (outcome === OutcomeKind.Stale && numbers[Slot.Flight] !== NONE)
  }

  /** Puts a call, and the work if {@link needsWork} asked for it, where the outcome says. */
  follow(outcome: OutcomeKind | undefined, call: Call, work: Flight | undefined): void {
    if (work !== undefined) this.#addFlight(numbers[Slot.Flight]! | 0, work)
    if (outcome === OutcomeKind.Leading || outcome === OutcomeKind.Joined) {
      this.#calls[numbers[Slot.Call]! | 0] = call
      call.waitAs(numbers[Slot.Call]! | 0)
      if (outcome === OutcomeKind.Joined) this.#flights[numbers[Slot.Flight]! | 0]?.join(call)
    } else if (outcome === undefined) {
      return call.reject(this.crash)
    } else if (outcome === OutcomeKind.Refused) {
      this.#reasons.reset()
      this.#conclude(call, undefined, this.#reason(numbers[Slot.Reason]!, numbers[Slot.Value]!, false))
    } else {
      const source = outcome === OutcomeKind.Cached ? SourceKind.Cache : SourceKind.Stale
      this.#conclude(call, source, this.#values[numbers[Slot.Value]!])
    }
    this.drain()
  }

  /** Keeps a result or an error until the engine says to forget it, and gives its id. */
  hold(value: unknown): number {
    const id = this.#freeValues.pop() ?? this.#values.length
    this.#values[id] = value
    return id
  }

  /** Notes that the engine has just ended a scope, or with `isClosed` all of them. Follow with {@link drain}. */
  noteEnding(scope: ScopeName, isClosed: boolean): void {
    const before = this.mark
    this.mark = before.end(scope, isClosed)
    for (const call of this.decoding) {
      const ended = before.errorSince(call.scope, true)
      if (ended !== undefined && this.decoding.delete(call)) call.reject(ended)
    }
    this.#reasons.reset()
    if (isClosed) for (const timer of [this.#timer, this.#sweepTimer]) timer.stop()
  }

  /** Runs host code once the engine's actions are all in. It must not throw. */
  defer(job: Call | (() => void)): void {
    this.#jobs[this.#jobCount++] = job
  }

  /** Takes in the actions of the engine's last input, then runs the jobs that they left. */
  drain(): void {
    while (this.crash === undefined) {
      const end = numbers[Slot.ActionsEnd]! | 0
      numbers[Slot.ActionsEnd] = 0
      for (let at = 0; at < end; at += 4)
        this.#takeIn(actions[at]!, actions[at + 1]!, actions[at + 2]!, actions[at + 3]!)
      if (end < actions.length) break
      this.call(addon.moreActions)
    }
    const now = numbers[Slot.Now]!
    if (now !== NONE) {
      // A hit posts no times, and must not find another coordinator's.
      numbers[Slot.Now] = NONE
      this.#timer.wakeBy(numbers[Slot.Deadline]!, now, this.#flightCount > 0)
      this.#sweepTimer.wakeBy(numbers[Slot.Sweep]!, now, false)
    }
    if (this.#jobCount > 0 && !this.#isRunningJobs) this.#runJobs()
  }

  /** For the doorbell and the timer. Every report is applied before anything times out or starts. */
  wake(): void {
    this.prepare()
    this.call(addon.collect)
    for (;;) {
      this.prepare()
      const kind = this.call(addon.nextEvent) ?? EventKind.None
      if (kind === EventKind.None) break
      if (kind === EventKind.Handled) this.drain()
      else this.#flights[numbers[Slot.Flight]! | 0]?.receive(kind)
    }
    this.send(addon.tick)
  }

  readonly takeText = (): string => this.call(addon.takeText) ?? ''

  #takeIn(kind: ActionKind, id: number, detail: number, value: number): void {
    switch (kind) {
      case ActionKind.Start:
        return this.#flights[id]!.start(detail)
      case ActionKind.Resolve:
        return this.#conclude(this.#takeCall(id), detail, this.#values[value])
      case ActionKind.Release:
        this.#flights[id]!.release()
        this.#flights[id] = undefined
        if (--this.#flightCount === 0) busy[this.handle] = undefined
        return
      case ActionKind.Forget:
        this.#values[id] = undefined
        this.#freeValues.push(id)
        return
      case ActionKind.RejectSent:
      case ActionKind.RejectUnsent:
        return this.#conclude(
          this.#takeCall(id),
          undefined,
          this.#reason(detail, value, kind === ActionKind.RejectSent),
        )
      case ActionKind.Stop:
        return this.#flights[id]!.stop(this.#reason(detail, value, true))
      case ActionKind.TimedOut:
        return this.#flights[id]!.timeOut()
      case ActionKind.Refresh:
        return this.#addFlight(id, this.makeRefresh!())
      case ActionKind.Load: {
        const member = this.#flights[detail]!
        if (this.#flights[id] === undefined) this.#addFlight(id, member.makeLoad()!)
        return this.#flights[id]!.carry(member)
      }
      case ActionKind.Observe: {
        const event = toEvent(this.takeText(), this.#number, this.label, this.#flights[id]?.label)
        return this.defer(() => channel.publish(event))
      }
    }
  }

  #addFlight(id: number, flight: Flight): void {
    flight.id = id
    this.#flights[id] = flight
    if (this.#flightCount++ === 0) busy[this.handle] = this
  }

  #takeCall(id: number): Call {
    const call = this.#calls[id]!
    this.#calls[id] = undefined
    return call
  }

  #conclude(call: Call, source: SourceKind | undefined, outcome: unknown): void {
    call.conclude(source, outcome)
    this.defer(call)
  }

  #reason(kind: ReasonKind, value: number, sent: boolean): unknown {
    return kind === ReasonKind.Value ? this.#values[value] : this.#reasons.error(kind, sent, this.takeText)
  }

  #runJobs(): void {
    this.#isRunningJobs = true
    try {
      for (let index = 0; index < this.#jobCount; index++) {
        const job = this.#jobs[index]
        this.#jobs[index] = undefined
        if (typeof job === 'function') job()
        else job?.deliver()
      }
      this.#jobCount = 0
    } finally {
      this.#isRunningJobs = false
    }
  }

  /** After a panic the engine's state cannot be trusted, so every call fails, present and later. */
  #recover(error: unknown): undefined {
    if (isBadInput(error)) throw new TypeError(error.message)
    this.call(addon.abandon)
    const message = 'the coordinator has failed and must be replaced; this is a bug in arkme-coordinator'
    const crash = (this.crash = new CoordinatorError('ERR_INTERNAL', message, { cause: error }))
    for (const call of this.#calls.splice(0)) if (call !== undefined) this.#conclude(call, undefined, crash)
    for (const flight of this.#flights.splice(0)) flight?.stop(crash)
    busy[this.handle] = undefined
    numbers[Slot.ActionsEnd] = 0
    this.drain()
    return undefined
  }
}

function isBadInput(error: unknown): error is Error {
  return (error as NodeJS.ErrnoException).code === 'InvalidArg'
}

function translatingErrors<T>(native: () => T): T {
  try {
    return native()
  } catch (error) {
    if (isBadInput(error)) throw new TypeError(error.message)
    throw new CoordinatorError('ERR_INTERNAL', 'the coordinator could not be made', { sent: false, cause: error })
  }
}
