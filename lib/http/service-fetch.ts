// Sends one attempt through a service's own `fetch`, and hands its reply back a chunk at a time.

import type { AsyncResource } from 'node:async_hooks'
import type { Service } from '../../index.js'
import { Enclosure } from '../calls/enclosure.js'
import type { Flight } from '../calls/flight.js'
import { CoordinatorError } from '../errors.js'
import { kindOf, wrongType } from '../options/check.js'
import { ChunkSender } from './chunks.js'
import { headersFrom } from './headers.js'

export class ServiceFetch {
  readonly #flight: Flight
  readonly #controller = new AbortController()
  #reply: ChunkSender | undefined
  #isOver = false

  constructor(flight: Flight) {
    this.#flight = flight
  }

  /** `head` is the method, the URL, the redirect mode and the headers, a line each. */
  async send(
    resource: AsyncResource,
    fetch: NonNullable<Service['fetch']>,
    head: string,
    body: Uint8Array | Blob | undefined,
  ) {
    // After a redirect, the reply before is still open.
    this.#reply?.stop()
    const lines = head.split('\n')
    const [method, url, redirect] = lines as [string, string, RequestInit['redirect']]
    // A redirect can turn an upload into a GET.
    if (method === 'GET') body = undefined
    // Node's fetch detaches bytes as it sends them, and so fails on a redirect that needs them again.
    if (redirect === 'follow' && body instanceof Uint8Array) body = new Blob([body])
    let response: Response
    try {
      const init = { method, headers: headersFrom(lines, 3), body, redirect, signal: this.#controller.signal }
      response = await resource.runInAsyncScope(() => Enclosure.runHook(this.#flight, fetch, url, init))
    } catch (cause) {
      return this.#fail(fetchError(cause))
    }
    try {
      this.#answerWith(response)
    } catch {
      this.#fail(wrongType("the result of the service's fetch", 'a Response that is unread', kindOf(response)))
    }
  }

  sendChunk(): void {
    void this.#reply?.sendNext()
  }

  /** The attempt is over. It runs none of the host's code yet. */
  end(reason: unknown): void {
    this.#isOver = true
    const isRead = this.#reply?.isDone === true
    this.#reply?.stop()
    if (!isRead) this.#flight.core.engine.defer(() => this.#controller.abort(reason))
  }

  #answerWith(response: Response): void {
    const { engine } = this.#flight.core
    const headers = [...response.headers].flat().map(String)
    const status = response.status.valueOf() | 0
    const { statusText = '', url = '', redirected } = response
    const onError = (cause: unknown) =>
      status >= 300 ? engine.answerBroken(this.#flight) : this.#fail(fetchError(cause))
    this.#reply = new ChunkSender(this.#flight, response.body?.[Symbol.asyncIterator](), onError)
    if (this.#isOver) return engine.atOnce(() => this.#reply!.stop())
    const isRedirected = Boolean(redirected)
    engine.answerHead(this.#flight, { status, statusText: `${statusText}`, url: `${url}`, isRedirected, headers })
  }

  #fail(error: Error): void {
    if (!this.#isOver) this.#flight.fail(error)
  }
}

function fetchError(cause: unknown): Error {
  // Neither undici nor Chromium gives a refused redirect a code, only a message, which may also hold the URL.
  const messages = [cause, (cause as Error | undefined)?.cause].map((error) => (error as Error | undefined)?.message)
  return messages.some((message) =>
    /unexpected redirect|redirect count|[Rr]edirect (policy|mode|was)|_REDIRECT/.test(`${message}`),
  )
    ? new CoordinatorError('ERR_REDIRECT', "the server redirected, and the service's fetch may not follow", { cause })
    : new CoordinatorError('ERR_NETWORK', "the service's fetch failed; its error is the cause of this one", { cause })
}
