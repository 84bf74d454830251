import type * as api from '../index.js'

export class CoordinatorError extends Error implements api.CoordinatorError {
  static {
    this.prototype.name = 'CoordinatorError'
  }

  readonly code: api.ErrorCode
  readonly sent: boolean

  constructor(code: api.ErrorCode, message: string, options?: { sent?: boolean; cause?: unknown }) {
    super(message, options)
    this.code = code
    this.sent = options?.sent ?? true
  }
}

export class HttpError extends CoordinatorError implements api.HttpError {
  static {
    this.prototype.name = 'HttpError'
  }

  readonly status: number
  declare readonly headers: Headers
  declare readonly data: unknown
  declare readonly retryAfter?: number

  constructor(reply: { status: number; headers: Headers; data?: unknown; retryAfter?: number }) {
    super('ERR_HTTP', `the server answered with status ${reply.status}`)
    this.status = reply.status
    if (reply.retryAfter !== undefined) this.retryAfter = reply.retryAfter
    // Not enumerable, so that logging the error prints no cookie and nobody's data.
    Object.defineProperties(this, {
      headers: { get: () => reply.headers, configurable: true },
      data: { value: reply.data, writable: true, configurable: true },
    })
  }
}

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
