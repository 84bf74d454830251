// Reads the option `scope`, wherever it is taken.

import type { ScopeChoice, SignIn } from '../seam/terms.js'
import { kindOf, wrongType } from './check.js'

const accounts = new WeakMap<object, { owner: object; signIn: SignIn }>()

/** From now on the coordinator that `owner` stands for takes this object as a scope. */
export function registerAccount(account: object, owner: object, signIn: SignIn): void {
  accounts.set(account, { owner, signIn })
}

export function readScope(scope: unknown, owner: object): ScopeChoice {
  if (scope === undefined || (typeof scope === 'string' && scope !== '')) return scope
  const account = accounts.get(scope as object)
  if (account?.owner === owner) return account.signIn
  const given = account === undefined ? kindOf(scope) : 'an account of another coordinator'
  throw wrongType('scope', 'a string that is not empty, or an account of this coordinator', given)
}
