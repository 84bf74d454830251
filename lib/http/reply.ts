import type * as api from '../../index.js'
import type { SourceKind } from '../addon.js'
import { replyHeaders } from './headers.js'

const SOURCES = ['network', 'joined', 'cache', 'stale'] as const

export class Reply<T = unknown> implements api.Reply<T> {
  data: T
  status: number
  source: api.Reply<T>['source']
  declare headers: Headers
  /** The head until someone asks: few do, and `Headers` costs more than the rest of the call. */
  #headers: Headers | string

  // An own property, so that spreading a reply keeps its headers.
  static readonly #HEADERS: PropertyDescriptor = {
    enumerable: true,
    configurable: true,
    get(this: Reply): Headers {
      return typeof this.#headers === 'string' ? (this.#headers = replyHeaders(this.#headers)) : this.#headers
    },
    set(this: Reply, headers: Headers): void {
      this.#headers = headers
    },
  }

  constructor(data: T, status: number, head: string, source: SourceKind) {
    this.data = data
    this.status = status
    this.source = SOURCES[source]
    this.#headers = head
    Object.defineProperty(this, 'headers', Reply.#HEADERS)
  }
}
