import { channel, toEvent } from '../timeline/channel.js'
import { ActionKind, OutcomeKind, ReasonKind, Slot, SourceKind } from './addon.js'
import type { Jobs } from './jobs.js'
import { NONE } from './kinds.js'
import { actions, addon, numbers } from './native.js'
import { Reasons } from './reasons.js'
import type { Caller, MakeRefresh, Storable, Work } from './terms.js'

let coordinators = 0

/** The JavaScript halves of one engine's calls, flights and values. Nothing here runs any of the host's code. */
export class Tables {
  readonly values: unknown[] = []
  readonly flights: (Work | undefined)[] = []
  readonly reasons = new Reasons()
  flightCount = 0
  sendToRedis: ((json: string) => void) | undefined
  readonly #calls: (Caller | undefined)[] = []
  readonly #freeValues: number[] = []
  readonly #releases = new Map<number, () => void>()
  readonly #number = ++coordinators
  readonly #handle: number
  readonly #jobs: Jobs
  readonly #makeRefresh: MakeRefresh | undefined

  constructor(handle: number, jobs: Jobs, makeRefresh?: MakeRefresh) {
    this.#handle = handle
    this.#jobs = jobs
    this.#makeRefresh = makeRefresh
  }

  /** Keeps a result or an error until the engine says to forget it, and gives its id. */
  hold(value: unknown, release?: () => void): number {
    const id = this.#freeValues.pop() ?? this.values.length
    this.values[id] = value
    if (release !== undefined) this.#releases.set(id, release)
    return id
  }

  /** Puts a new call, and its work if it brought any, where the outcome says. */
  place(outcome: OutcomeKind, caller: Caller, work: Work | undefined): void {
    if (work !== undefined) this.#addFlight(numbers[Slot.Flight]! | 0, work)
    if (outcome === OutcomeKind.Leading || outcome === OutcomeKind.Joined) {
      this.#calls[(caller.id = numbers[Slot.Call]! | 0)] = caller
      if (outcome === OutcomeKind.Joined) this.flights[numbers[Slot.Flight]! | 0]?.join(caller)
    } else if (outcome !== OutcomeKind.Refused) {
      const source = outcome === OutcomeKind.Cached ? SourceKind.Cache : SourceKind.Stale
      this.conclude(caller, source, this.values[numbers[Slot.Value]!])
    } else if (numbers[Slot.Reason] !== ReasonKind.AlreadyAborted) {
      this.reasons.reset()
      this.conclude(caller, undefined, this.#reason(numbers[Slot.Reason]!, numbers[Slot.Value]!, false))
    }
  }

  /** Takes in the actions of the last input. `label` is of the call that it made, if it made one. */
  takeIn(label: string | undefined): void {
    for (;;) {
      const end = numbers[Slot.ActionsEnd]! | 0
      for (let at = 0; at < end; at += 4)
        this.#take(actions[at]!, actions[at + 1]!, actions[at + 2]!, actions[at + 3]!, label)
      if (end < actions.length) return
      addon.moreActions(this.#handle)
    }
  }

  conclude(caller: Caller, source: SourceKind | undefined, outcome: unknown): void {
    caller.id = NONE
    caller.conclude(source, outcome)
    this.#jobs.add(caller)
  }

  /** Ends everything, without the engine. */
  failAll(error: Error): void {
    for (const caller of this.#calls.splice(0)) if (caller !== undefined) this.conclude(caller, undefined, error)
    for (const flight of this.flights.splice(0)) flight?.stop(error)
    this.flightCount = 0
  }

  #take(kind: ActionKind, id: number, detail: number, value: number, label: string | undefined): void {
    switch (kind) {
      case ActionKind.Start:
        return this.flights[id]!.start(detail)
      case ActionKind.Resolve:
        return this.conclude(this.#takeCall(id), detail, this.values[value])
      case ActionKind.Release:
        this.flights[id]!.id = NONE
        this.flights[id]!.release?.()
        this.flights[id] = undefined
        this.flightCount--
        return
      case ActionKind.Forget:
        this.values[id] = undefined
        this.#freeValues.push(id)
        if (this.#releases.size > 0) this.#release(id)
        return
      case ActionKind.RejectSent:
      case ActionKind.RejectUnsent:
        return this.conclude(this.#takeCall(id), undefined, this.#reason(detail, value, kind === ActionKind.RejectSent))
      case ActionKind.Stop:
        return this.flights[id]!.stop(this.#reason(detail, value, true))
      case ActionKind.TimedOut:
        return this.flights[id]!.timeOut()
      case ActionKind.Refresh:
        return this.#addFlight(id, this.#makeRefresh!(detail >>> 0))
      case ActionKind.Load: {
        const member = this.flights[detail]!
        if (this.flights[id] === undefined) this.#addFlight(id, member.makeLoad!())
        return this.flights[id]!.carry!(member)
      }
      case ActionKind.Store: {
        const { kind, status = 0, size = 0, head = '', body } = (this.values[id] as Storable).toStored() ?? {}
        return addon.store(this.#handle, kind, status, size, head, body)
      }
      case ActionKind.SendToRedis:
        return this.#jobs.add(this.sendToRedis!.bind(undefined, this.#takeText()))
      case ActionKind.TellQueue:
        return this.flights[id]!.hearQueue!(this.#takeText())
      case ActionKind.Observe: {
        const event = toEvent(this.#takeText(), this.#number, label, this.flights[id]?.label)
        return this.#jobs.add(() => channel.publish(event))
      }
    }
  }

  /** After the jobs of the callers who are still to be given that value. */
  #release(id: number): void {
    const release = this.#releases.get(id)
    if (this.#releases.delete(id)) this.#jobs.add(release!)
  }

  #addFlight(id: number, work: Work): void {
    work.id = id
    this.flights[id] = work
    this.flightCount++
  }

  #takeCall(id: number): Caller {
    const caller = this.#calls[id]!
    this.#calls[id] = undefined
    return caller
  }

  #reason(kind: ReasonKind, value: number, sent: boolean): unknown {
    if (kind === ReasonKind.Value || kind === ReasonKind.AlreadyAborted) return this.values[value]
    return this.reasons.error(kind, sent, this.#takeText)
  }

  readonly #takeText = (): string => addon.takeText(this.#handle)
}
