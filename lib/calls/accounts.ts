import type * as api from '../../index.js'
import { closedError, staleAccountError } from '../errors.js'
import type { ScopeChoice, Work } from '../seam/terms.js'
import { Account, readLogin } from './account.js'
import type { Core } from './core.js'
import type { ScopeName } from './scopes.js'

/** The `Account` objects of those who are signed in. */
export class Accounts {
  readonly #core: Core
  readonly #byGeneration = new Map<number, Account>()
  readonly #generations = new Map<ScopeName, number>()
  /** The generations that `close` ended. Their stored entries can still be erased. */
  readonly #closed = new Set<number>()

  constructor(core: Core) {
    this.#core = core
  }

  get current(): Account | undefined {
    return this.#core.scopes.current as Account | undefined
  }

  makeRefresh(generation: number): Work {
    return Account.makeRefresh(this.#byGeneration.get(generation)!)
  }

  /** A login takes the place of the current account. */
  signIn(id: string, credentials: api.Credentials | undefined, isLogin: boolean): Account {
    const { engine, scopes } = this.#core
    const login = readLogin(id, credentials)
    if (scopes.isClosed) throw closedError(false)
    return this.#change((noteEnd) => {
      const generation = engine.signIn(id, login.credentials, isLogin)
      if (isLogin) noteEnd(scopes.current?.id)
      if (this.#generations.has(id)) noteEnd(id)
      const account = new Account(this.#core, login, generation, (signIn) => this.endScope(signIn))
      this.#generations.set(id, generation)
      this.#byGeneration.set(generation, account)
      if (isLogin) scopes.current = account
      return account
    })
  }

  /** With no scope, the current one. */
  endScope(scope: ScopeChoice): void {
    if (typeof scope === 'object' && this.#closed.delete(scope.generation)) return this.endScope(scope.id)
    if (typeof scope === 'object' && !this.#byGeneration.has(scope.generation)) return
    this.#change((noteEnd) => {
      this.#core.engine.endScope(scope)
      noteEnd(this.#core.scopes.nameOf({ scope, outer: undefined }))
    })
  }

  close(): void {
    this.#change((noteEnd) => {
      this.#core.engine.close()
      this.#core.scopes.noteClose()
      for (const generation of this.#byGeneration.keys()) this.#closed.add(generation)
      for (const id of this.#generations.keys()) noteEnd(id)
    })
  }

  /** `steps` have the engine end some generations. No listener hears of that before all is in place. */
  #change<T>(steps: (noteEnd: (scope: ScopeName) => void) => T): T {
    const { engine, scopes } = this.#core
    const ended: Account[] = []
    const noteEnd = (scope: ScopeName) => {
      const generation = this.#generations.get(scope)
      if (generation !== undefined) ended.push(this.#byGeneration.get(generation)!)
      this.#generations.delete(scope)
      this.#byGeneration.delete(generation!)
      if (scopes.current?.id === scope) scopes.current = undefined
      scopes.noteEnd(scope)
    }
    const result = engine.atOnce(() => steps(noteEnd))
    for (const account of ended) Account.abort(account, scopes.isClosed ? closedError(true) : staleAccountError(true))
    return result
  }
}
