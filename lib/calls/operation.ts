import type * as api from '../../index.js'
import type { Terms } from './call.js'
import { Attempt, Context } from './context.js'
import type { Core } from './core.js'
import { Enclosure } from './enclosure.js'
import { MISTAKE } from './failure.js'
import { Flight } from './flight.js'
import type { ScopeName } from './scopes.js'

/** A flight whose work is a function of the host's: a `run`, a batch's `load` or an account's `refresh`. */
export abstract class Operation extends Flight {
  readonly scope: ScopeName
  #attempt: Attempt | undefined

  constructor(core: Core, scope: ScopeName, label?: string, classify?: Terms['classify']) {
    super(core, label, classify)
    this.scope = scope
  }

  protected abstract perform(context: api.Context): unknown

  /** Reports the result with {@link succeed}, or throws if it is no good. */
  protected abstract complete(result: unknown): void

  override start(number: number): void {
    this.core.engine.deferPastStack((this.#attempt = new Attempt(this, number)))
  }

  override stop(reason: unknown): void {
    const attempt = this.#attempt
    if (attempt === undefined) return
    attempt.isStopped = true
    attempt.reason = reason
    if (attempt.enclosure !== undefined) this.endAtRelease(attempt.enclosure)
    if (attempt.controller !== undefined) this.core.engine.defer(() => attempt.controller!.abort(reason))
  }

  override isRunning(): boolean {
    return this.#attempt?.isStopped === false
  }

  begin(attempt: Attempt): void {
    if (attempt.isStopped) return this.#end(attempt, false, undefined)
    try {
      this.resource!.runInAsyncScope(this.#enter, this, attempt).then(
        (result) => this.#end(attempt, true, result),
        (error) => this.#end(attempt, false, error),
      )
    } catch (error) {
      this.#end(attempt, false, error)
    }
  }

  #enter(attempt: Attempt): Promise<unknown> {
    const context = new Context(attempt)
    attempt.enclosure = new Enclosure(this)
    return attempt.enclosure.follow(Operation.#perform, this, context)
  }

  /** The promise is made in here, since a query builder starts its work only when its `then` is called. */
  static #perform(operation: Operation, context: Context): Promise<unknown> {
    return Promise.resolve(operation.perform(context))
  }

  #end(attempt: Attempt, isSuccess: boolean, outcome: unknown): void {
    attempt.endedIn = this.core.scopes.epoch
    attempt.enclosure?.end()
    if (!attempt.isStopped && isSuccess) {
      try {
        this.complete(outcome)
      } catch (error) {
        this.fail(error, { verdict: MISTAKE })
      }
    } else if (!attempt.isStopped) {
      const isJudged = attempt.enclosure?.isInnerError(outcome) || this.core.judgedErrors.has(outcome as object)
      this.fail(outcome, { isJudged })
    }
    // Checked again, since a hook that ran just above may have stopped it.
    if (attempt.isStopped) this.core.engine.ended(this)
  }
}
