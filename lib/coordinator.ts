import type * as api from '../index.js'
import type { Account } from './calls/account.js'
import { Accounts } from './calls/accounts.js'
import { batch } from './calls/batch.js'
import type { Core } from './calls/core.js'
import { run } from './calls/run.js'
import { Scopes } from './calls/scopes.js'
import { watch } from './calls/watch.js'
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
import { tidyUpAtExit } from './seam/standalone.js'

const TEXT_PREFIX = new OptionNames(['startsWith'])
const INVALIDATE = new OptionNames(['scope'])
const CONFIGURE = new OptionNames(['total', 'lanes', 'services'])

/** For `followPower`: gives the switch of the pause for sleep, which is no public method. */
export let sleepSwitchOf: (coord: unknown) => (isAsleep: boolean) => void

/** The public face, documented in index.d.ts. Methods that return a promise reject, and never throw. */
export class Coordinator implements api.Coordinator {
  readonly #core: Core
  readonly #accounts: Accounts

  static {
    sleepSwitchOf = (coord) => {
      if (!(coord instanceof Coordinator)) throw wrongType('coord', 'a Coordinator', kindOf(coord))
      return (isAsleep) => coord.#core.engine.setAsleep(isAsleep)
    }
  }

  constructor(options: api.CoordinatorOptions = {}) {
    const { native, hooksOf } = readOptions(options)
    const clock = options.clock === undefined ? undefined : new Clock(options.clock)
    const engine = new Engine(native, clock, (generation) => this.#accounts.makeRefresh(generation))
    if (options.share !== undefined) engine.shareThrough(options.share)
    this.#core = {
      engine,
      scopes: new Scopes(),
      lanes: engine.lanes,
      hasDisk: native.disk !== undefined,
      hooksOf,
      contextCalls: { request, run },
      judgedErrors: new WeakSet(),
    }
    this.#accounts = new Accounts(this.#core)
    if (this.#core.hasDisk) tidyUpAtExit()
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

  watch<T>(options: api.Watch<T>): () => void {
    return watch(this.#core, options)
  }

  asFetch(options: api.FetchOptions | api.FetchChooser = {}): typeof fetch {
    return asFetch(this.#core, options)
  }

  get account(): Account | undefined {
    return this.#accounts.current
  }

  login(id: string, credentials?: api.Credentials): Account {
    return this.#accounts.signIn(id, credentials, true)
  }

  addAccount(id: string, credentials?: api.Credentials): Account {
    return this.#accounts.signIn(id, credentials, false)
  }

  logout(): void {
    this.#accounts.endScope(undefined)
  }

  endScope(scope: string | api.Account): void {
    this.#accounts.endScope(readScope(scope ?? requireText('scope', scope), this.#core))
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

  flush(): Promise<void> {
    return this.#core.engine.flush()
  }

  close(): void {
    this.#accounts.close()
  }

  [Symbol.dispose](): void {
    this.close()
  }
}

function rejecting<O, T>(method: (core: Core, options: O) => Promise<T>, core: Core, options: O): Promise<T> {
  try {
    return method(core, options)
  } catch (error) {
    return Promise.reject(error)
  }
}
