import { closedError, staleAccountError } from './errors.js'

/** A scope by its name; `undefined` is the anonymous one. */
export type ScopeName = string | undefined

/**
 * A point in the history of ended scopes.
 *
 * The engine rejects every call that it still knows of. Some outlast it by a little: a reply on its way through
 * `decode`, a stream that has arrived but is unread, a context kept past its operation. Each holds the point at
 * which the engine let go of it. Points link forwards only, so the history that nobody holds is collected.
 */
export class Mark {
  #next: Mark | undefined
  #endedScope: ScopeName
  #isClosed = false

  /** Records what ends after this, the latest point, and gives the new latest. */
  end(scope: ScopeName, isClosed: boolean): Mark {
    this.#endedScope = scope
    this.#isClosed = isClosed
    return (this.#next = new Mark())
  }

  /** The error to give if the scope has ended since this point. */
  errorSince(scope: ScopeName, sent: boolean): Error | undefined {
    return this.#next === undefined ? undefined : Mark.#search(this, scope, sent)
  }

  static #search(from: Mark, scope: ScopeName, sent: boolean): Error | undefined {
    for (let mark = from; mark.#next !== undefined; mark = mark.#next) {
      if (mark.#isClosed) return closedError(sent)
      if (mark.#endedScope === scope) return staleAccountError(sent)
    }
    return undefined
  }
}
