import type { Call } from '../calls/call.js'
import { abort } from '../calls/signals.js'
import { hookError } from '../errors.js'

/** Calls one of a caller's listeners. If that throws or rejects, the call fails. */
export function notify<T>(call: Call, option: string, listener: (news: T) => unknown, news: T): void {
  const fail = (error: unknown) => abort([call], hookError(option, error))
  try {
    const result = listener(news)
    if (result instanceof Promise) result.catch(fail)
  } catch (error) {
    fail(error)
  }
}
