import { closedError, staleAccountError } from '../errors.js'
import type { CallTerms } from '../seam/terms.js'

/** A scope by its name; `undefined` is the anonymous one. */
export type ScopeName = string | undefined

const ENDINGS_PER_PAGE = 1_024

/** A stretch of the history of endings. Pages link forwards only, so those that no epoch holds are collected. */
class Page {
  /** For each scope, the number of the last epoch that its end began. */
  readonly endings = new Map<ScopeName, number>()
  next: Page | undefined
  isClosed = false
}

/** The time between two endings of scopes. */
export class Epoch {
  readonly #number: number
  readonly #page: Page
  #isOver = false

  constructor(number = 0, page = new Page()) {
    this.#number = number
    this.#page = page
  }

  /** Gives the next. Nothing ends after the coordinator has closed. */
  endWith(scope: ScopeName, isClosed: boolean): Epoch {
    if (this.#page.isClosed) return this
    const number = this.#number + 1
    const page = number % ENDINGS_PER_PAGE === 0 ? (this.#page.next = new Page()) : this.#page
    if (isClosed) page.isClosed = true
    else page.endings.set(scope, number)
    this.#isOver = true
    return new Epoch(number, page)
  }

  /** The error to give if the scope has ended since this epoch. */
  errorSince(scope: ScopeName, sent: boolean): Error | undefined {
    if (!this.#isOver) return undefined
    for (let page: Page | undefined = this.#page; page !== undefined; page = page.next) {
      if ((page.endings.get(scope) ?? 0) > this.#number) return staleAccountError(sent)
      if (page.isClosed) return closedError(sent)
    }
    return undefined
  }
}

interface Straggler {
  readonly scope: ScopeName
  reject(error: unknown): void
}

/**
 * Scopes, for the calls that the engine has let go of.
 *
 * The engine rejects every call that it still knows of, and forgets scopes that are idle. Some calls outlast it by a
 * little: a reply on its way through `decode`, a stream that has arrived but is unread, a context kept past its
 * operation. Each of those holds the {@link epoch} in which the engine let go of it.
 */
export class Scopes {
  epoch = new Epoch()
  /** The account of calls that name no scope. */
  current: { readonly id: string } | undefined
  isClosed = false
  readonly #stragglers = new Map<ScopeName, Set<Straggler>>()

  nameOf({ scope, outer }: Pick<CallTerms, 'scope' | 'outer'>): ScopeName {
    if (scope !== undefined) return typeof scope === 'string' ? scope : scope.id
    return outer === undefined ? this.current?.id : outer.scope
  }

  /** Rejects the call if its scope ends before the promise settles. */
  guard(call: Straggler, until: Promise<unknown>): void {
    const calls = this.#stragglers.get(call.scope) ?? new Set()
    this.#stragglers.set(call.scope, calls.add(call))
    const forget = () => calls.delete(call) && calls.size === 0 && this.#stragglers.delete(call.scope)
    until.then(forget, forget)
  }

  /** The engine has just ended that scope. */
  noteEnd(scope: ScopeName): void {
    this.epoch = this.epoch.endWith(scope, false)
    this.#reject(scope, staleAccountError)
  }

  noteClose(): void {
    this.isClosed = true
    this.epoch = this.epoch.endWith(undefined, true)
    for (const scope of this.#stragglers.keys()) this.#reject(scope, closedError)
  }

  #reject(scope: ScopeName, makeError: (sent: boolean) => Error): void {
    const calls = this.#stragglers.get(scope)
    this.#stragglers.delete(scope)
    for (const call of calls ?? []) call.reject(makeError(true))
    calls?.clear()
  }
}
