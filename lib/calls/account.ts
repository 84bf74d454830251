import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { CoordinatorError } from '../errors.js'
import { readCall } from '../options/call.js'
import { checkFunction, kindOf, OptionNames, requireText, wrongType } from '../options/check.js'
import { headerPairs } from '../options/headers.js'
import { registerAccount } from '../options/scope.js'
import { type FailureFacts, Form, type LoginCredentials } from '../seam/kinds.js'
import type { CallKind, SignIn, Work } from '../seam/terms.js'
import { Call, type Terms } from './call.js'
import type { Core } from './core.js'
import { Operation } from './operation.js'

const CREDENTIALS = new OptionNames(['services', 'headers', 'refresh'])
const REFRESHED = 'the result of refresh'

type RefreshHook = NonNullable<api.Credentials['refresh']>

/** What a login needs, read before anything changes. */
export interface Login {
  id: string
  credentials: LoginCredentials | undefined
  refresh: { hook: RefreshHook; resource: AsyncResource } | undefined
}

export function readLogin(id: string, credentials: api.Credentials | undefined): Login {
  requireText('the id of an account', id)
  if (credentials === undefined) return { id, credentials, refresh: undefined }
  CREDENTIALS.check('credentials', credentials)
  const { services, headers } = credentials
  if (!Array.isArray(services)) throw wrongType('credentials.services', 'an array of names', kindOf(services))
  const hook = checkFunction('credentials.refresh', credentials.refresh)?.bind(credentials)
  return {
    id,
    credentials: {
      services: Array.from(services, (name) => requireText('each of credentials.services', name)),
      headers: headerPairs('credentials.headers', headers),
      canRefresh: hook !== undefined,
    },
    refresh: hook && { hook, resource: new AsyncResource('arkme.refresh') },
  }
}

const REFRESH_WAITER: CallKind<Terms> = {
  caller: (terms) => new Call(terms),
  work() {
    throw new TypeError('the engine makes the flight of a refresh itself')
  },
}

export class Account implements api.Account {
  readonly id: string
  readonly #core: Core
  readonly #signIn: SignIn
  readonly #hasCredentials: boolean
  readonly #refresh: Login['refresh']
  readonly #end: (signIn: SignIn) => void
  readonly #controller = new AbortController()

  constructor(core: Core, { id, credentials, refresh }: Login, generation: number, end: (signIn: SignIn) => void) {
    this.#end = end
    this.id = id
    this.#core = core
    this.#signIn = { id, generation }
    this.#hasCredentials = credentials !== undefined
    this.#refresh = refresh
    registerAccount(this, core, this.#signIn)
  }

  get signal(): AbortSignal {
    return this.#controller.signal
  }

  update(headers: Record<string, string>): void {
    if (!this.#hasCredentials) throw new TypeError('update needs credentials at login, which name the services')
    this.#core.engine.updateCredentials(this.#signIn, 'headers', headerPairs('headers', headers))
  }

  async refresh(): Promise<void> {
    if (this.#refresh === undefined) throw new TypeError('refresh needs credentials.refresh at login')
    await this.#core.engine.joinRefresh(
      readCall(this.#core, { scope: this }, Form.Run, 0, undefined, undefined),
      REFRESH_WAITER,
    )
  }

  end(): void {
    this.#end(this.#signIn)
  }

  static makeRefresh(account: Account): Work {
    return new Refresh(account.#core, account.#signIn, account.#refresh!)
  }

  static abort(account: Account, reason: Error): void {
    account.#controller.abort(reason)
  }
}

class Refresh extends Operation {
  readonly #signIn: SignIn
  readonly #hook: RefreshHook

  constructor(core: Core, signIn: SignIn, { hook, resource }: NonNullable<Login['refresh']>) {
    super(core, signIn.id, 'refresh')
    this.resource = resource
    this.#signIn = signIn
    this.#hook = hook
  }

  protected perform(context: api.Context): unknown {
    return this.#hook(context)
  }

  /** Its error goes to calls that were sent, so it must not say `sent: false` even if its own request never left. */
  override fail(error: unknown, known?: Partial<FailureFacts>): void {
    const isUnsent = error instanceof CoordinatorError && !error.sent
    super.fail(isUnsent ? new CoordinatorError(error.code, error.message, { cause: error }) : error, known)
  }

  protected complete(headers: unknown): void {
    this.core.engine.updateCredentials(this.#signIn, REFRESHED, headerPairs(REFRESHED, headers))
    this.succeed(undefined, 0)
  }
}
