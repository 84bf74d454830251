import { CoordinatorError } from './error-classes.js'

export { CoordinatorError, HttpError } from './error-classes.js'

export function staleAccountError(sent: boolean): CoordinatorError {
  return new CoordinatorError('ERR_STALE_ACCOUNT', 'the account or scope that this call belongs to has ended', { sent })
}

export function closedError(sent: boolean): CoordinatorError {
  return new CoordinatorError('ERR_CLOSED', 'the coordinator is closed', { sent })
}

/** The drop-in's, which has no code. */
export function abortError(cause?: unknown): Error {
  const error = new Error('the request was aborted', cause === undefined ? undefined : { cause })
  error.name = 'AbortError'
  return error
}

/** For a hook that has no business throwing. */
export function hookError(hook: string, cause: unknown): TypeError {
  return new TypeError(`${hook} threw; its error is the cause of this one`, { cause })
}
