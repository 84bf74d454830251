import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { CACHED_OPTIONS, CALL_OPTIONS, readCall } from '../options/call.js'
import { OptionNames, requireFunction } from '../options/check.js'
import { Form } from '../seam/kinds.js'
import type { CallKind } from '../seam/terms.js'
import { SharedValue } from '../values/shared-value.js'
import { Call, type Terms } from './call.js'
import type { Attempt } from './context.js'
import type { Core } from './core.js'
import { Operation } from './operation.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...CACHED_OPTIONS, 'operation'], 'run({ lane, operation })')

type Perform = (context: api.Context) => unknown

export function run<T>(core: Core, options: api.Run<T>, outer?: Attempt): Promise<T> {
  OPTIONS.check('the options of run', options)
  const operation = requireFunction<Perform>('operation', options.operation)
  if (options.route !== undefined && options.service === undefined) throw new TypeError('route needs a service')
  return core.engine.submit(readCall(core, options, Form.Run, 0, outer, operation), RUN) as Promise<T>
}

const RUN: CallKind<Terms<Perform>> = {
  caller: (terms) => (terms.key === undefined ? new Call(terms) : new KeyedCall(terms)),
  work: (terms, service) => new Run(terms, service),
  fromCache: (terms, value) => Promise.resolve((value as SharedValue).takeFor(terms)),
}

export class KeyedCall extends Call {
  readonly isCopied: boolean
  readonly persists: boolean

  constructor(terms: Terms) {
    super(terms)
    this.isCopied = terms.isCopied
    this.persists = terms.persists
  }

  protected override accept(value: unknown): void {
    this.resolve((value as SharedValue).takeFor(this))
  }
}

class Run extends Operation {
  readonly #operation: Perform
  readonly #isKeyed: boolean
  readonly #isCopied: boolean

  constructor(terms: Terms<Perform>, service: number) {
    const { core } = terms
    const classify = terms.classify ?? (terms.service === undefined ? undefined : core.hooksOf(service).classify)
    super(core, core.scopes.nameOf(terms), terms.label, classify)
    this.#operation = terms.detail
    this.#isKeyed = terms.key !== undefined
    this.#isCopied = terms.isCopied
  }

  override open(): void {
    this.resource = new AsyncResource('arkme.run')
  }

  protected perform(context: api.Context): unknown {
    return this.#operation.call(undefined, context)
  }

  protected complete(result: unknown): void {
    if (!this.#isKeyed) return this.succeedSoon(result, 0)
    const shared = new SharedValue(result, this.#isCopied)
    this.succeedSoon(shared, shared.bytes)
  }
}
