// Asks a service's `learn` function what a reply says of its limits.

import type * as api from '../../index.js'
import { hookError } from '../errors.js'
import { kindOf, wrongType } from '../options/check.js'
import type { HookAllowance } from '../seam/kinds.js'
import { replyHeaders } from './headers.js'

/** As many as are read from headers. */
const MAX_ALLOWANCES = 16

export function readAllowances(learn: api.Learn, status: number, head: string): HookAllowance[] {
  let result: unknown
  try {
    result = learn({ status, headers: replyHeaders(head) }) ?? []
  } catch (thrown) {
    throw hookError('learn', thrown)
  }
  if (result instanceof Promise) result.catch(() => {})
  if (!Array.isArray(result))
    throw wrongType('the result of learn', 'an array or undefined, given at once', kindOf(result))
  return result.slice(0, MAX_ALLOWANCES).map(readAllowance)
}

/** A wrong type is the function's mistake. A wrong number, such as `NaN`, is the server's, and the engine ignores it. */
function readAllowance(allowance: Partial<api.Allowance> | undefined): HookAllowance {
  const { name, remaining, resetIn, limit, refills } = allowance ?? {}
  if (
    typeof name !== 'string' ||
    typeof remaining !== 'number' ||
    typeof resetIn !== 'number' ||
    typeof (limit ?? 0) !== 'number'
  ) {
    throw new TypeError(
      'each allowance that learn gives must have a name, and numbers as remaining, resetIn and any limit',
    )
  }
  return { name, remaining, resetIn, limit: limit ?? undefined, refills: refills === true }
}
