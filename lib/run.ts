import { AsyncResource } from 'node:async_hooks'
import type * as api from '../index.js'
import { Flag, Form, OutcomeKind } from './addon.js'
import { CACHED_OPTIONS, CALL_OPTIONS, type Outer, postCall, refuseAborted } from './call-options.js'
import { Call } from './call.js'
import { checkSignal, OptionNames, requireFunction } from './options/check.js'
import type { Driver } from './driver.js'
import type { ScopeName } from './endings.js'
import { Operation } from './operation.js'
import { SharedValue } from './values/shared-value.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...CACHED_OPTIONS, 'operation'])

type Perform = (context: api.Context) => unknown

export function run<T>(driver: Driver, options: api.Run<T>, outer: Outer | undefined): Promise<T> {
  OPTIONS.check('the options of run', options)
  // Read now: between `submit` and `follow` no code of the host's may run, and a getter is that.
  const { key, lane, service, label, classify } = options
  const operation = requireFunction<Perform>('operation', options.operation)
  const isCopied = options.copy !== false
  const signal = checkSignal(options.signal)
  const serviceClassify = service === undefined ? undefined : driver.servicesByName.get(service)?.classify
  const scope = postCall(
    driver,
    options,
    Form.Run,
    serviceClassify === undefined ? 0 : Flag.Classified,
    Infinity,
    outer,
  )
  if (signal?.aborted) return refuseAborted(driver, options)

  const outcome = driver.submit()
  if (outcome === OutcomeKind.Cached) return Promise.resolve((driver.takeHit() as SharedValue).take(isCopied) as T)

  const call = key === undefined ? new Call(driver, scope, signal) : new KeyedCall(driver, scope, signal, isCopied)
  const promise = call.promise<T>()
  const work = driver.needsWork(outcome)
    ? new Run(
        driver,
        scope,
        lane !== undefined,
        label,
        classify ?? serviceClassify,
        operation,
        key !== undefined,
        isCopied,
      )
    : undefined
  driver.follow(outcome, call, work)
  return promise
}

class KeyedCall extends Call {
  readonly #isCopied: boolean

  constructor(driver: Driver, scope: ScopeName, signal: AbortSignal | undefined, isCopied: boolean) {
    super(driver, scope, signal)
    this.#isCopied = isCopied
  }

  protected override accept(value: unknown): void {
    this.resolve((value as SharedValue).take(this.#isCopied))
  }
}

class Run extends Operation {
  readonly #operation: Perform
  readonly #isKeyed: boolean
  readonly #isCopied: boolean

  constructor(
    driver: Driver,
    scope: ScopeName,
    hasLane: boolean,
    label: string | undefined,
    classify: api.Call['classify'],
    operation: Perform,
    isKeyed: boolean,
    isCopied: boolean,
  ) {
    super(driver, new AsyncResource('arkme.run'), scope, hasLane, label, classify)
    this.#operation = operation
    this.#isKeyed = isKeyed
    this.#isCopied = isCopied
  }

  protected perform(context: api.Context): unknown {
    return this.#operation.call(undefined, context)
  }

  protected complete(result: unknown): void {
    if (!this.#isKeyed) return this.succeed(result, 0)
    const shared = new SharedValue(result, this.#isCopied)
    this.succeed(shared, shared.bytes)
  }
}
