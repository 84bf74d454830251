import { closedError, staleAccountError } from '../errors.js'
import type { CallTerms } from '../seam/terms.js'

/** A scope by its name; `undefined` is the anonymous one. */
export type ScopeName = string | undefined

/** The time between two endings of scopes. Epochs link forwards only, so the history that nobody holds is collected. */
export class Epoch {
  #next: Epoch | undefined
  #endedScope: ScopeName
  #isClosed = false

  /** Gives the next. */
  endWith(scope: ScopeName, isClosed: boolean): Epoch {
    this.#endedScope = scope
    this.#isClosed = isClosed
    return (this.#next = new Epoch())
  }

  /** The error to give if the scope has ended since this epoch. */
  errorSince(scope: ScopeName, sent: boolean): Error | undefined {
    return this.#next === undefined ? undefined : Epoch.#search(this, scope, sent)
  }

  static #search(from: Epoch, scope: ScopeName, sent: boolean): Error | undefined {
    for (let epoch = from; epoch.#next !== undefined; epoch = epoch.#next) {
      if (epoch.#isClosed) return closedError(sent)
      if (epoch.#endedScope === scope) return staleAccountError(sent)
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
export class Scopes<A extends { readonly id: string } = { readonly id: string }> {
  epoch = new Epoch()
  /** The signed-in account. */
  current: A | undefined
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
