import type * as api from '../../index.js'
import type { Clock } from './clock.js'
import { Driver } from './driver.js'
import { takeBytes } from './events.js'
import type { Job } from './jobs.js'
import {
  type FailureFacts,
  type HookAllowance,
  type LimitOptions,
  type LoginCredentials,
  NONE,
  type Options,
  type ResponseHead,
  type ServiceLimitOptions,
} from './kinds.js'
import { type Prefix, writeCall, writeCommand } from './mailbox.js'
import { addon } from './native.js'
import { sendToRedis } from './share.js'
import type { Caller, CallKind, CallTerms, MakeRefresh, ScopeChoice, SignIn, Work } from './terms.js'

/** A value that can tell when it comes to hold more memory, and may have some to give back at its end. */
export interface Resizable {
  readonly release: (() => void) | undefined
  onResize: ((bytes: number) => void) | undefined
}

/** All that the rest of lib/ can ask of one native engine. */
export class Engine {
  readonly #driver: Driver
  /** The number of each lane. */
  readonly lanes: ReadonlyMap<string, number>

  /** Without accounts it needs no `makeRefresh`. */
  constructor(options: Options, clock: Clock | undefined, makeRefresh?: MakeRefresh) {
    this.#driver = new Driver(options, clock, makeRefresh)
    this.lanes = new Map(this.#driver.lanes.map((name, index) => [name, index]))
  }

  shareThrough(share: api.Share): void {
    this.#driver.tables.sendToRedis = (json) => void sendToRedis(this.#driver, share, json)
  }

  // Calls.

  submit<T extends CallTerms, C extends Caller>(terms: T, kind: CallKind<T, C>): unknown {
    return this.#driver.submit(terms, kind)
  }

  submitDropIn<T extends CallTerms, C extends Caller>(terms: T, kind: CallKind<T, C>): unknown {
    return this.#driver.submit(terms, kind, addon.submitDropIn)
  }

  joinRefresh<T extends CallTerms>(terms: T, kind: CallKind<T>): unknown {
    return this.#driver.submit(terms, kind, addon.joinRefresh)
  }

  abort(callers: Caller[], reason: unknown): void {
    this.#driver.prepare()
    const ids = idsOf(callers)
    if (ids.length > 0) this.#driver.sendPrepared(addon.abort, ids, this.#driver.tables.hold(reason))
  }

  prime(terms: CallTerms, value: unknown, bytes: number): void {
    this.#driver.prepare()
    writeCall(terms)
    this.#driver.sendPrepared(addon.prime, this.#driver.tables.hold(value), bytes)
  }

  // Attempts. A report on a flight that has been released is dropped.

  succeed(work: Work, value: unknown, bytes: number, resizable?: Resizable): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.succeed, work.id, this.#hold(value, resizable), bytes)
  }

  /** For a function's flight. */
  succeedSoon(work: Work, value: unknown, bytes: number): void {
    if (!this.#driver.defersSuccesses) this.succeed(work, value, bytes)
    else if (work.id !== NONE) this.#driver.succeedSoon(work.id, value, bytes)
  }

  /** Gives the value that was made of what the disk had, or with none says that it could not be read. */
  restore(work: Work, value: object | undefined, bytes: number, resizable?: Resizable): void {
    if (!this.#prepareFor(work)) return
    this.#driver.sendPrepared(addon.restore, work.id, value && this.#hold(value, resizable), bytes)
  }

  answerEarly(work: Work, callers: Caller[], value: unknown): void {
    if (!this.#prepareFor(work)) return
    this.#driver.sendPrepared(addon.answerEarly, work.id, idsOf(callers), this.#driver.tables.hold(value))
  }

  fail(work: Work, error: unknown, facts: FailureFacts): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.fail, work.id, this.#driver.tables.hold(error), facts)
  }

  /** An operation that was told to stop has ended. */
  ended(work: Work): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.ended, work.id)
  }

  /** All that has gathered for a stream. */
  read(work: Work): Uint8Array | undefined {
    if (!this.#prepareFor(work)) return undefined
    return this.atOnce(() => (this.#driver.sendPrepared(addon.read, work.id), takeBytes(this.#driver.handle)))
  }

  answerHead(work: Work, head: ResponseHead): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerHead, work.id, head)
  }

  answerCounts(work: Work, allowances: HookAllowance[]): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerCounts, work.id, allowances)
  }

  answerRedirectWithheld(work: Work): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerRedirectWithheld, work.id)
  }

  /** No chunk is the end. */
  answerChunk(work: Work, chunk: Uint8Array | undefined): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerChunk, work.id, chunk)
  }

  /** The body broke off, which leaves the reply's status standing. */
  answerBroken(work: Work): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerBroken, work.id)
  }

  answerNodeRoots(work: Work, pem: string): void {
    if (this.#prepareFor(work)) this.#driver.sendPrepared(addon.answerNodeRoots, work.id, pem)
  }

  // The coordinator as a whole.

  /** Gives the new generation. */
  signIn(id: string, credentials: LoginCredentials | undefined, isLogin: boolean): number {
    this.#prepareEnding(id)
    return this.#required(this.#driver.sendPrepared(addon.signIn, credentials, isLogin))
  }

  /** With no scope, the current one. */
  endScope(scope: ScopeChoice): void {
    this.#prepareEnding(scope)
    this.#driver.sendPrepared(addon.endScope)
  }

  /** The drop-in's way to end a scope, or with none to stop all work. */
  interrupt(scope: string | undefined, error: Error): void {
    this.#prepareCommand(scope)
    this.#driver.sendPrepared(addon.interrupt, this.#driver.tables.hold(error))
  }

  close(): void {
    this.#prepareEnding(undefined)
    this.#driver.sendPrepared(addon.close)
    this.#driver.stopTimers()
    addon.closeDisk(this.#driver.handle)
  }

  flush(): Promise<void> {
    return new Promise((resolve) => {
      this.#driver.prepare()
      this.#driver.flushes.push(resolve)
      if (this.#driver.sendPrepared(addon.flush) !== true) this.#driver.flushes.pop()?.()
    })
  }

  /** `option` is what a message calls the headers. */
  updateCredentials({ generation }: SignIn, option: string, headers: string[]): void {
    this.#driver.send(addon.updateCredentials, generation, option, headers)
  }

  /** With no scope, in all of them. */
  invalidate(prefix: Prefix, scope: ScopeChoice): void {
    this.#prepareCommand(scope, undefined, prefix)
    this.#driver.sendPrepared(addon.invalidate)
  }

  pause(service: string | undefined, duration: number): void {
    this.#prepareCommand(undefined, service)
    this.#driver.sendPrepared(addon.pause, duration)
  }

  resume(service: string | undefined): void {
    this.#prepareCommand(undefined, service)
    this.#driver.sendPrepared(addon.resume)
  }

  setAsleep(isAsleep: boolean): void {
    this.#driver.send(addon.setAsleep, isAsleep)
  }

  configure(
    total: LimitOptions | undefined,
    lanes: [number, LimitOptions][],
    services: [string, ServiceLimitOptions][],
  ): void {
    this.#driver.send(addon.configure, total, lanes, services)
  }

  endTurn(): void {
    this.#driver.send(addon.endTurn)
  }

  stats(): api.Stats {
    const stats: api.Stats = JSON.parse(this.#required(this.#driver.send(addon.stats)))
    // JSON has no Infinity.
    for (const service of Object.values(stats.services)) {
      service.pausedFor ??= Infinity
      for (const quota of Object.values(service.quotas ?? {})) quota.resetIn ??= Infinity
    }
    return stats
  }

  // When the host's code runs.

  /** Runs the job once the engine's actions are all in. It must not throw. */
  defer(job: Job): void {
    this.#driver.jobs.add(job)
  }

  /** Begins the task in a microtask. */
  deferPastStack(task: { begin(): void }): void {
    this.#driver.jobs.addLater(task)
  }

  /** No caller, listener or hook hears of what the steps do until all of them are done. */
  atOnce<T>(steps: () => T): T {
    return this.#driver.jobs.holdDuring(steps)
  }

  #hold(value: unknown, resizable: Resizable | undefined): number {
    const id = this.#driver.tables.hold(value, resizable?.release)
    if (resizable !== undefined) resizable.onResize = (now) => this.#resize(id, value, now)
    return id
  }

  #resize(id: number, value: unknown, bytes: number): void {
    this.#driver.prepare()
    if (this.#driver.tables.values[id] === value) this.#driver.sendPrepared(addon.resize, id, bytes)
  }

  #prepareFor(work: Work): boolean {
    this.#driver.prepare()
    return work.id !== NONE
  }

  #prepareCommand(scope: ScopeChoice, service?: string, prefix?: Prefix): void {
    this.#driver.prepare()
    writeCommand(scope, service, prefix)
  }

  /** The errors of each ending get a stack trace of their own. */
  #prepareEnding(scope: ScopeChoice): void {
    this.#prepareCommand(scope)
    this.#driver.tables.reasons.reset()
  }

  #required<T>(result: T | undefined): T {
    if (result === undefined) throw this.#driver.crash
    return result
  }
}

function idsOf(callers: Caller[]): Uint32Array {
  return Uint32Array.from(
    callers.filter(({ id }) => id !== NONE),
    ({ id }) => id,
  )
}
