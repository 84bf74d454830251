import type * as arkme from '../../arkme.js'
import { abortError } from '../errors.js'
import { kindOf, type OptionNames, wrongType } from '../options/check.js'
import { readOptions } from '../options/coordinator.js'
import { Clock } from '../seam/clock.js'
import { Engine } from '../seam/engine.js'
import type { CallKind } from '../seam/terms.js'
import { cloned, DropInCaller } from './caller.js'
import { ArkmeStaleRequestError, toError } from './errors.js'
import { DropInFlight, StreamFlight } from './flight.js'
import {
  type DropInCore,
  type DropInTerms,
  readRequest,
  readScope,
  REQUEST,
  type Request,
  STREAM,
  toCoordinatorOptions,
} from './options.js'

type Kind = CallKind<DropInTerms, DropInCaller>

const RUN: Kind = {
  caller: (terms) => new DropInCaller(terms),
  work: (terms) => new DropInFlight(terms),
  fromCache: (terms, value) => Promise.resolve(cloned(terms, value)),
}
const RUN_STREAM: Kind = { caller: RUN.caller, work: (terms, _, caller) => new StreamFlight(terms, caller) }

/** Documented in arkme.d.ts. It maps each method onto an engine that keeps to the class's rules. */
export class ArkmeRequestCoordinator<
  Service extends string = string,
> implements arkme.ArkmeRequestCoordinator<Service> {
  readonly #core: DropInCore

  constructor(options: arkme.ArkmeRequestCoordinatorOptions<Service> = {}) {
    const mapped = toCoordinatorOptions(options)
    const engine = new Engine({ ...readOptions(mapped).native, isDropIn: true }, new Clock(mapped.clock!))
    this.#core = { engine, lanes: engine.lanes }
  }

  run<T>(request: arkme.ArkmeCoordinatedRequest<T, Service>): Promise<T> {
    return this.#submit('the request of run', REQUEST, request, RUN)
  }

  runStream<T>(request: arkme.ArkmeStreamRequest<T, Service>): Promise<T> {
    return this.#submit('the request of runStream', STREAM, request, RUN_STREAM)
  }

  invalidateScope(scope: string): void {
    this.#core.engine.interrupt(readScope(scope), new ArkmeStaleRequestError())
  }

  invalidateKey(scope: string, textPrefix: string): void {
    if (typeof textPrefix !== 'string') throw wrongType('the prefix of invalidateKey', 'a string', kindOf(textPrefix))
    this.#core.engine.invalidate({ startsWith: textPrefix }, readScope(scope))
  }

  snapshotStats(): Record<string, arkme.ArkmeRequestStats> {
    const rows = this.#core.engine.stats().traffic
    return Object.fromEntries(rows.map(({ lane, service, retried: _, ...counts }) => [`${lane}:${service}`, counts]))
  }

  dispose(): void {
    this.#core.engine.interrupt(undefined, abortError())
  }

  #submit<T>(owner: string, names: OptionNames, request: Request, kind: Kind): Promise<T> {
    try {
      names.check(owner, request)
      const terms = readRequest(this.#core, request)
      if (terms.signal?.aborted) throw toError(terms.signal.reason)
      return this.#core.engine.submitDropIn(terms, kind) as Promise<T>
    } catch (error) {
      return Promise.reject(error)
    }
  }
}
