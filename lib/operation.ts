import type { AsyncResource } from 'node:async_hooks'
import type * as api from '../index.js'
import { Attempt, Context } from './context.js'
import type { Driver } from './driver.js'
import type { ScopeName } from './endings.js'
import { Flight } from './flight.js'
import { addon } from './mailbox.js'

const settled = Promise.resolve()
/** Attempts that the engine has started, which wait for the caller's stack to unwind. */
let starting: (() => void)[] = []

function beginAll(): void {
  const batch = starting
  starting = []
  for (const begin of batch) begin()
}

/** A flight whose work is a function of the host's: a `run`, a batch's `load` or an account's `refresh`. */
export abstract class Operation<T = unknown> extends Flight {
  readonly #scope: ScopeName
  readonly #hasLane: boolean
  #attempt: Attempt | undefined

  constructor(
    driver: Driver,
    resource: AsyncResource,
    scope: ScopeName,
    hasLane: boolean,
    label?: string,
    classify?: api.Call['classify'],
  ) {
    super(driver, resource, label, classify)
    this.#scope = scope
    this.#hasLane = hasLane
  }

  protected abstract perform(context: api.Context): T | PromiseLike<T>

  /** Reports the result with {@link succeed}, or throws if it is no good. */
  protected abstract complete(result: T): void

  override start(number: number): void {
    const attempt = (this.#attempt = new Attempt(this, this.#scope, this.#hasLane))
    if (starting.push(() => this.#begin(attempt, number)) === 1) settled.then(beginAll)
  }

  override stop(reason: unknown): void {
    const attempt = this.#attempt
    if (attempt === undefined) return
    attempt.isStopped = true
    attempt.reason = reason
    if (attempt.controller !== undefined) this.driver.defer(() => attempt.controller!.abort(reason))
  }

  override isRunning(): boolean {
    return this.#attempt?.isStopped === false
  }

  #begin(attempt: Attempt, number: number): void {
    if (attempt.isStopped) return this.#end(attempt, false, undefined)
    try {
      Promise.resolve(this.resource!.runInAsyncScope(this.perform, this, new Context(attempt, number))).then(
        (result) => this.#end(attempt, true, result),
        (error) => this.#end(attempt, false, error),
      )
    } catch (error) {
      this.#end(attempt, false, error)
    }
  }

  #end(attempt: Attempt, isSuccess: boolean, outcome: unknown): void {
    attempt.endedAt = this.driver.mark
    if (!attempt.isStopped) {
      try {
        if (isSuccess) this.complete(outcome as T)
      } catch (error) {
        isSuccess = false
        outcome = error
      }
      if (!isSuccess) this.fail(outcome)
    }
    // Also when it was stopped just now, by a hook that called back in.
    if (attempt.isStopped) this.driver.send(addon.ended, this.id)
  }
}
