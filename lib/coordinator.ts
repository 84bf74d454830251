import type * as api from '../index.js'
import { Account, readLogin } from './calls/account.js'
import { batch } from './calls/batch.js'
import type { Core } from './calls/core.js'
import { run } from './calls/run.js'
import { Scopes } from './calls/scopes.js'
import { closedError, staleAccountError } from './errors.js'
import { download } from './http/download.js'
import { asFetch } from './http/fetch/index.js'
import { request } from './http/request.js'
import { stream } from './http/stream.js'
import { findLane } from './options/call.js'
import {
  checkNumber,
  checkText,
  entriesOf,
  isPlainObject,
  kindOf,
  OptionNames,
  requireText,
  wrongType,
} from './options/check.js'
import { readOptions } from './options/coordinator.js'
import { readLimits, readOptionalLimits, readServiceLimits } from './options/limits.js'
import { readScope } from './options/scope.js'
import { Clock } from './seam/clock.js'
import { Engine } from './seam/engine.js'
import type { LimitOptions, ServiceLimitOptions } from './seam/kinds.js'

const TEXT_PREFIX = new OptionNames(['startsWith'])
const INVALIDATE = new OptionNames(['scope'])
const CONFIGURE = new OptionNames(['total', 'lanes', 'services'])

/** The public face, documented in index.d.ts. Methods that return a promise reject, and never throw. */
export class Coordinator implements api.Coordinator {
  readonly #core: Core
  readonly #scopes = new Scopes<Account>()

  constructor(options: api.CoordinatorOptions = {}) {
    const { native, hooksOf } = readOptions(options)
    const clock = options.clock === undefined ? undefined : new Clock(options.clock)
    const scopes = this.#scopes
    const engine = new Engine(native, clock, () => Account.makeRefresh(scopes.current!))
    this.#core = {
      engine,
      scopes,
      lanes: engine.lanes,
      hooksOf,
      contextCalls: { request, run },
      judgedErrors: new WeakSet(),
    }
  }

  request<T>(call: api.Request<T>): Promise<api.Reply<T>> {
    return rejecting(request<T>, this.#core, call)
  }

  run<T>(call: api.Run<T>): Promise<T> {
    // The same as `rejecting`, written out because that one extra call measurably slows a cache hit.
    try {
      return run(this.#core, call)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  download(call: api.Download): Promise<api.Downloaded> {
    return rejecting(download, this.#core, call)
  }

  stream(call: api.Stream): Promise<api.Streamed> {
    return rejecting(stream, this.#core, call)
  }

  batch<Id, T>(options: api.Batch<Id, T>): api.BatchLoader<Id, T> {
    return batch(this.#core, options)
  }

  asFetch(options: api.FetchOptions | api.FetchChooser = {}): typeof fetch {
    return asFetch(this.#core, options)
  }

  get account(): Account | undefined {
    return this.#scopes.current
  }

  login(id: string, credentials?: api.Credentials): Account {
    const login = readLogin(id, credentials)
    if (this.#scopes.isClosed) throw closedError(false)
    return this.#changeAccount(() => new Account(this.#core, login, this.#core.engine.login(id, login.credentials)))
  }

  logout(): void {
    this.#changeAccount(() => void this.#core.engine.endScope(undefined))
  }

  endScope(scope: string | api.Account): void {
    const choice = readScope(scope ?? requireText('scope', scope), this.#core)
    if (scope === this.account || scope === this.account?.id) return this.logout()
    // Any other account has ended already.
    if (typeof choice !== 'string') return
    this.#core.engine.atOnce(() => {
      this.#core.engine.endScope(choice)
      this.#scopes.noteEnd(choice)
    })
  }

  invalidate(key: api.Key | { startsWith: string }, options: Pick<api.Call, 'scope'> = {}): void {
    INVALIDATE.check('the options of invalidate', options)
    const scope = readScope(options.scope, this.#core)
    // Any other object is a bad key, whose fields no message may name.
    if (!isPlainObject(key) || !('startsWith' in key)) return this.#core.engine.invalidate({ key }, scope)
    TEXT_PREFIX.check('the key of invalidate', key)
    const { startsWith } = key
    if (typeof startsWith !== 'string') throw wrongType('startsWith', 'a string', kindOf(startsWith))
    this.#core.engine.invalidate({ startsWith }, scope)
  }

  pause(service?: string, duration?: number): void {
    this.#core.engine.pause(checkText('service', service), checkNumber('duration', duration, 0) ?? Infinity)
  }

  resume(service?: string): void {
    this.#core.engine.resume(checkText('service', service))
  }

  configure(limits: api.LimitChanges): void {
    CONFIGURE.check('the limits of configure', limits)
    const lanes = entriesOf('lanes', limits.lanes).map(([name, lane]): [number, LimitOptions] => [
      findLane(this.#core, 'a lane to configure', name),
      readLimits(`lanes.${name}`, lane),
    ])
    const services = entriesOf('services', limits.services).map(([name, service]): [string, ServiceLimitOptions] => [
      requireText('the name of a service', name),
      readServiceLimits(`services.${name}`, service),
    ])
    this.#core.engine.configure(readOptionalLimits('total', limits.total), lanes, services)
  }

  stats(): api.Stats {
    return this.#core.engine.stats()
  }

  close(): void {
    this.#changeAccount(() => {
      this.#core.engine.close()
      this.#scopes.noteClose()
      return undefined
    })
  }

  [Symbol.dispose](): void {
    this.close()
  }

  /** `change` has the engine end the current generation. No listener hears of that before the next is in place. */
  #changeAccount<A extends Account | undefined>(change: () => A): A {
    const scopes = this.#scopes
    const [ended, next] = this.#core.engine.atOnce(() => {
      const next = change()
      const ended = scopes.current
      scopes.current = next
      scopes.noteEnd(ended?.id)
      return [ended, next] as const
    })
    if (ended !== undefined) Account.end(ended, scopes.isClosed ? closedError(true) : staleAccountError(true))
    return next
  }
}

function rejecting<O, T>(method: (core: Core, options: O) => Promise<T>, core: Core, options: O): Promise<T> {
  try {
    return method(core, options)
  } catch (error) {
    return Promise.reject(error)
  }
}
