// A watch is one call whose flight never ends by itself. Each time the engine starts it, it makes one `run`.

import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { hookError } from '../errors.js'
import { readCall } from '../options/call.js'
import { checkFunction, OptionNames, requireFunction } from '../options/check.js'
import { type FailureFacts, Form } from '../seam/kinds.js'
import type { CallKind } from '../seam/terms.js'
import { Call, type Terms } from './call.js'
import type { Core } from './core.js'
import { Operation } from './operation.js'
import { abort } from './signals.js'

const OPTIONS = new OptionNames(
  ['scope', 'priority', 'signal', 'label', 'operation', 'onValue', 'onError'],
  'watch({ operation, onValue })',
)

/** The host's three functions. None of its methods throws, since nobody could catch that. */
class Watcher {
  readonly operation: api.Watch<unknown>['operation']
  call: Call | undefined
  readonly #onValue: api.Watch<unknown>['onValue']
  readonly #onError: api.Watch<unknown>['onError']
  #hasWarned = false

  constructor(options: api.Watch<unknown>) {
    this.operation = requireFunction('operation', options.operation).bind(options)
    this.#onValue = requireFunction('onValue', options.onValue).bind(options)
    this.#onError = checkFunction('onError', options.onError)?.bind(options)
  }

  giveValue(value: unknown): void {
    tell(this.#onValue, value, (error) => this.giveError(hookError('onValue', error)))
  }

  giveError(error: unknown): void {
    if (this.#onError === undefined) this.#warn('a watch with no onError has failed', error)
    else this.giveEnd(error)
  }

  /** The end of a scope is no fault, so it needs no warning. */
  giveEnd(error: unknown): void {
    if (this.#onError !== undefined) tell(this.#onError, error, (thrown) => this.#warn('onError has thrown', thrown))
  }

  #warn(problem: string, cause: unknown): void {
    const detail = cause instanceof Error ? cause.stack : undefined
    if (!this.#hasWarned) process.emitWarning(problem, { type: 'CoordinatorWarning', detail })
    this.#hasWarned = true
  }
}

function tell(listener: (news: unknown) => unknown, news: unknown, onFault: (error: unknown) => void): void {
  try {
    const result = listener(news)
    if (result instanceof Promise) result.catch(onFault)
  } catch (error) {
    onFault(error)
  }
}

export function watch<T>(core: Core, options: api.Watch<T>): () => void {
  OPTIONS.check('the options of watch', options)
  const watcher = new Watcher(options as api.Watch<unknown>)
  const { scope, priority, signal, label } = options
  // It outlives any operation that it is made in, and so is no part of one.
  const terms = readCall(core, { scope, priority, signal, label }, Form.Watch, 0, undefined, watcher)
  let isStopped = false
  ;(core.engine.submit({ ...terms, enclosure: undefined }, WATCH) as Promise<never>).catch((error) => {
    if (!isStopped && !signal?.aborted) watcher.giveEnd(error)
  })
  return () => {
    if (!isStopped) abort([watcher.call!], new DOMException('the watch was stopped', 'AbortError'))
    isStopped = true
  }
}

const WATCH: CallKind<Terms<Watcher>> = {
  caller: (terms) => (terms.detail.call = new Call(terms)),
  work: (terms) => new Runs(terms),
}

class Runs extends Operation {
  readonly #watcher: Watcher

  constructor(terms: Terms<Watcher>) {
    super(terms.core, terms.core.scopes.nameOf(terms), terms.label)
    this.#watcher = terms.detail
  }

  override open(): void {
    this.resource = new AsyncResource('arkme.watch')
  }

  protected perform(context: api.Context): unknown {
    return context.run({ label: this.label, operation: this.#watcher.operation })
  }

  protected complete(value: unknown): void {
    this.resource!.runInAsyncScope(this.#watcher.giveValue, this.#watcher, value)
    this.succeed(undefined, 0)
  }

  override fail(error: unknown, known?: Partial<FailureFacts>): void {
    this.resource!.runInAsyncScope(this.#watcher.giveError, this.#watcher, error)
    super.fail(undefined, known)
  }
}
