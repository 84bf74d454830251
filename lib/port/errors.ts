// An error as plain fields, and back. Its stack and its other fields stay behind: they may hold paths and tokens.

import { CoordinatorError, HttpError } from '../error-classes.js'

type Fields = Record<string, any>

const CLASSES = [
  HttpError,
  CoordinatorError,
  DOMException,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  URIError,
]
const FIELDS = ['name', 'message', 'code', 'sent', 'status', 'data', 'retryAfter']

export function describeError(error: Fields): Fields {
  const fields: Fields = { type: CLASSES.findIndex((type) => error instanceof type), cause: error.cause?.code }
  if (error instanceof HttpError) fields.headers = error.headers
  return copyFields(error, fields)
}

export function rebuildError(fields: Fields): Fields {
  const { name, message, code, cause } = fields
  const Type: any = CLASSES[fields.type | 0] ?? Error
  const options = cause && { cause: { code: cause } }
  if (Type === DOMException) return new Type(message, name)
  if (Type === HttpError) return copyFields(fields, new Type(fields))
  return copyFields(fields, Type === CoordinatorError ? new Type(code, message, options) : new Type(message, options))
}

function copyFields(from: Fields, to: Fields): Fields {
  for (const name of FIELDS) if (to[name] !== from[name]) to[name] = from[name]
  return to
}

export function portClosedError(sent: boolean): CoordinatorError {
  return new CoordinatorError('ERR_CLOSED', 'the port is closed', { sent })
}

/** Whether it tells of the end of a scope, a coordinator or a port. */
export function isEnding(error: any): boolean {
  return error?.code === 'ERR_STALE_ACCOUNT' || error?.code === 'ERR_CLOSED'
}

export function cloneError(what: 'arguments' | 'result' | 'error', handler: string, cause: any): TypeError {
  return new TypeError(`the ${what} of the handler '${handler}' cannot be cloned: ${cause?.message}`)
}
