import type * as api from '../index.js'
import { Account } from './account.js'
import type { LimitOptions } from './addon.js'
import { batch } from './batch.js'
import { findLane, invalidate } from './call-options.js'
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
import { Clock } from './clock.js'
import { readLimits, readOptions } from './coordinator-options.js'
import { Driver } from './driver.js'
import { closedError, staleAccountError } from './errors.js'
import { asFetch } from './http/as-fetch.js'
import { download } from './http/download.js'
import { request } from './http/request.js'
import { stream } from './http/stream.js'
import { writeKey, writeTextPrefix } from './values/key.js'
import { addon, begin } from './mailbox.js'
import { writeNames } from './text.js'
import { run } from './run.js'

const TEXT_PREFIX = new OptionNames(['startsWith'])
const INVALIDATE = new OptionNames(['scope'])
const CONFIGURE = new OptionNames(['lanes', 'services'])
// Node has had the symbol since 20.5, and before that compilers fall back on this one.
const dispose: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for('Symbol.dispose')

/** The public face, documented in index.d.ts. Methods that return a promise reject, and never throw. */
export class Coordinator implements api.Coordinator {
  readonly #driver: Driver
  #account: Account | undefined
  #isClosed = false

  constructor(options: api.CoordinatorOptions = {}) {
    const native = readOptions(options)
    const services = entriesOf('services', options.services).map(([name, service]): [string, api.Service] => {
      const { decode, classify, fetch } = service
      return [name, { decode, classify, fetch }]
    })
    const clock = options.clock === undefined ? undefined : new Clock(options.clock)
    this.#driver = new Driver(native, services, clock, { request, run })
  }

  request<T>(call: api.Request): Promise<api.Reply<T>> {
    return rejecting(request<T>, this.#driver, call)
  }

  run<T>(call: api.Run<T>): Promise<T> {
    // Not through `rejecting`, which a cache hit would notice.
    try {
      return run(this.#driver, call, undefined)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  download(call: api.Download): Promise<api.Downloaded> {
    return rejecting(download, this.#driver, call)
  }

  stream(call: api.Stream): Promise<api.Streamed> {
    return rejecting(stream, this.#driver, call)
  }

  batch<Id, T>(options: api.Batch<Id, T>): api.BatchLoader<Id, T> {
    return batch(this.#driver, options)
  }

  asFetch(defaults: api.FetchDefaults = {}): typeof fetch {
    return asFetch(this.#driver, defaults)
  }

  get account(): Account | undefined {
    return this.#account
  }

  login(id: string, credentials?: api.Credentials): Account {
    if (this.#isClosed) throw closedError(false)
    const account = new Account(this.#driver, id, credentials)
    this.#changeAccount(account)
    return account
  }

  logout(): void {
    this.#callWithNames(addon.endScope, undefined, undefined)
    this.#changeAccount(undefined)
  }

  endScope(scope: string): void {
    if (requireText('scope', scope) === this.#account?.id) return this.logout()
    this.#callWithNames(addon.endScope, scope, undefined)
    this.#driver.noteEnding(scope, false)
    this.#driver.drain()
  }

  invalidate(key: api.Key | { startsWith: string }, options: { scope?: string } = {}): void {
    INVALIDATE.check('the options of invalidate', options)
    const scope = checkText('scope', options.scope)
    // Any other object is a bad key, whose fields no message may name.
    if (!isPlainObject(key) || !('startsWith' in key))
      return invalidate(this.#driver, () => writeKey('key', key), scope)
    TEXT_PREFIX.check('the key of invalidate', key)
    const { startsWith } = key
    if (typeof startsWith !== 'string') throw wrongType('startsWith', 'a string', kindOf(startsWith))
    invalidate(this.#driver, () => writeTextPrefix(startsWith), scope)
  }

  pause(service?: string, duration?: number): void {
    const millis = checkNumber('duration', duration, 0) ?? Infinity
    this.#callWithNames((handle) => addon.pause(handle, millis), undefined, checkText('service', service))
    this.#driver.drain()
  }

  resume(service?: string): void {
    this.#callWithNames(addon.resume, undefined, checkText('service', service))
    this.#driver.drain()
  }

  configure(limits: api.LimitChanges): void {
    CONFIGURE.check('the limits of configure', limits)
    const lanes = entriesOf('lanes', limits.lanes).map(([name, lane]): [number, LimitOptions] => [
      findLane(this.#driver, 'a lane to configure', name).index,
      readLimits(`lanes.${name}`, lane),
    ])
    const services = entriesOf('services', limits.services).map(([name, service]): [string, LimitOptions] => [
      requireText('the name of a service', name),
      readLimits(`services.${name}`, service),
    ])
    this.#driver.send(addon.configure, lanes, services)
  }

  stats(): api.Stats {
    this.#driver.prepare()
    const json = this.#driver.call(addon.stats)
    if (json === undefined) throw this.#driver.crash
    this.#driver.drain()
    const stats: api.Stats = JSON.parse(json)
    // JSON has no Infinity.
    for (const service of Object.values(stats.services)) service.pausedFor ??= Infinity
    return stats
  }

  close(): void {
    this.#isClosed = true
    this.#callWithNames(addon.close, undefined, undefined)
    this.#changeAccount(undefined)
  }

  declare [Symbol.dispose]: () => void
  static {
    Object.defineProperty(this.prototype, dispose, { value: this.prototype.close, writable: true, configurable: true })
  }

  #callWithNames(native: (handle: number) => void, scope: string | undefined, service: string | undefined): void {
    this.#driver.prepare()
    begin()
    writeNames(scope, service)
    this.#driver.call(native)
  }

  /** Catches up with the engine, which has ended the current generation, before any listener hears of that. */
  #changeAccount(account: Account | undefined): void {
    const ended = this.#account
    this.#account = account
    this.#driver.scope = account?.id
    if (account === undefined) this.#driver.makeRefresh = undefined
    this.#driver.noteEnding(ended?.id, this.#isClosed)
    this.#driver.drain()
    if (ended !== undefined) Account.end(ended, this.#isClosed ? closedError(true) : staleAccountError(true))
  }
}

function rejecting<O, T>(method: (driver: Driver, options: O) => Promise<T>, driver: Driver, options: O): Promise<T> {
  try {
    return method(driver, options)
  } catch (error) {
    return Promise.reject(error)
  }
}
