// These have a bundle of their own, so that `port` gives the same classes without the addon.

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
