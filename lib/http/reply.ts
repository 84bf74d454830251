import type * as api from '../../index.js'
import type { SourceKind } from '../seam/kinds.js'
import { replyHeaders } from './headers.js'

const SOURCES = ['network', 'joined', 'cache', 'stale', 'disk'] as const

/** Where a reply keeps its {@link LazyHeaders}. A private field could not be read through a `Proxy` or an heir. */
export const LAZY_HEADERS = Symbol('headers')

/**
 * Gives the `Headers` if they have been built or `isBuilding` asks for them, and else the head. It is a function so
 * that freezing a reply or making it reactive leaves its state alone.
 */
export type LazyHeaders = (isBuilding: boolean) => Headers | string

/** Few callers read the headers, and a `Headers` costs more than the rest of the call. */
export function lazyHeaders(state: Headers | string): LazyHeaders {
  return (isBuilding) => (isBuilding && typeof state === 'string' ? (state = replyHeaders(state)) : state)
}

// An own property, so that a spread keeps it. All replies share its functions, and so share one hidden class.
const HEADERS: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: Reply) {
    return this[LAZY_HEADERS](true)
  },
  set(this: Reply, value: Headers) {
    Object.defineProperty(this, 'headers', { value, writable: true, enumerable: true, configurable: true })
  },
}

export class Reply<T = unknown> implements api.Reply<T> {
  data: T
  status: number
  source: api.Reply<T>['source']
  declare headers: Headers
  declare readonly [LAZY_HEADERS]: LazyHeaders

  constructor(data: T, status: number, head: string, source: SourceKind) {
    this.data = data
    this.status = status
    this.source = SOURCES[source]
    Object.defineProperty(this, 'headers', HEADERS)
    Object.defineProperty(this, LAZY_HEADERS, { value: lazyHeaders(head), configurable: true })
  }
}
