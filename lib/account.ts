import { AsyncResource } from 'node:async_hooks'
import type * as api from '../index.js'
import { Call } from './call.js'
import { checkFunction, kindOf, OptionNames, requireText, wrongType } from './options/check.js'
import type { Driver } from './driver.js'
import { CoordinatorError } from './errors.js'
import { headerPairs } from './http/headers.js'
import { addon, begin } from './mailbox.js'
import { writeNames } from './text.js'
import { Operation } from './operation.js'

const CREDENTIALS = new OptionNames(['services', 'headers', 'refresh'])
const REFRESHED = 'the result of refresh'

type RefreshHook = NonNullable<api.Credentials['refresh']>

export class Account implements api.Account {
  readonly id: string
  readonly #driver: Driver
  readonly #generation: number
  readonly #credentials: 'none' | 'fixed' | 'refreshing'
  readonly #controller = new AbortController()

  /** Signs in. Follow with the driver's `drain`, once the coordinator knows of the new account. */
  constructor(driver: Driver, id: string, credentials: api.Credentials | undefined) {
    this.id = requireText('the id of an account', id)
    const native = credentials === undefined ? undefined : readCredentials(credentials)
    const refresh = credentials?.refresh?.bind(credentials)
    driver.prepare()
    begin()
    writeNames(id, undefined)
    const generation = driver.call(addon.login, native)
    if (generation === undefined) throw driver.crash

    this.#driver = driver
    this.#generation = generation
    this.#credentials = native === undefined ? 'none' : native.canRefresh ? 'refreshing' : 'fixed'
    const resource = refresh && new AsyncResource('arkme.refresh')
    driver.makeRefresh = refresh && (() => new Refresh(driver, resource!, id, generation, refresh))
  }

  get signal(): AbortSignal {
    return this.#controller.signal
  }

  update(headers: Record<string, string>): void {
    if (this.#credentials === 'none') throw new TypeError('update needs credentials at login, which name the services')
    this.#driver.call(addon.updateCredentials, this.#generation, 'headers', headerPairs('headers', headers))
  }

  async refresh(): Promise<void> {
    if (this.#credentials !== 'refreshing') throw new TypeError('refresh needs credentials.refresh at login')
    const call = new Call(this.#driver, this.id, undefined)
    const promise = call.promise<void>()
    this.#driver.prepare()
    this.#driver.follow(this.#driver.call(addon.joinRefresh, this.#generation), call, undefined)
    return promise
  }

  static generationOf(value: unknown, driver: Driver): number | undefined {
    return value instanceof Account && value.#driver === driver ? value.#generation : undefined
  }

  static end(account: Account, reason: Error): void {
    account.#controller.abort(reason)
  }
}

function readCredentials(credentials: api.Credentials) {
  CREDENTIALS.check('credentials', credentials)
  const { services, headers, refresh } = credentials
  if (!Array.isArray(services)) throw wrongType('credentials.services', 'an array of names', kindOf(services))
  return {
    services: Array.from(services, (name) => requireText('each of credentials.services', name)),
    headers: headerPairs('credentials.headers', headers),
    canRefresh: checkFunction('credentials.refresh', refresh) !== undefined,
  }
}

class Refresh extends Operation {
  readonly #generation: number
  readonly #refresh: RefreshHook

  constructor(driver: Driver, resource: AsyncResource, id: string, generation: number, refresh: RefreshHook) {
    super(driver, resource, id, false, 'refresh')
    this.#generation = generation
    this.#refresh = refresh
  }

  protected perform(context: api.Context): unknown {
    return this.#refresh(context)
  }

  /** The calls that wait for it have been sent, even if its own request never was. */
  override fail(error: unknown): void {
    const isUnsent = error instanceof CoordinatorError && !error.sent
    super.fail(isUnsent ? new CoordinatorError(error.code, error.message, { cause: error }) : error)
  }

  protected complete(headers: unknown): void {
    this.driver.call(addon.updateCredentials, this.#generation, REFRESHED, headerPairs(REFRESHED, headers))
    this.succeed(undefined, 0)
  }
}
