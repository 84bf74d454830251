// Sends one attempt through a service's own `fetch`, and hands its reply back a chunk at a time.

import type { AsyncResource } from 'node:async_hooks'
import type { Service } from '../../index.js'
import { Enclosure } from '../calls/enclosure.js'
import type { Flight } from '../calls/flight.js'
import { CoordinatorError } from '../errors.js'
import { kindOf, wrongType } from '../options/check.js'
import { type Body, isForm, isOwnFormType } from './body.js'
import { ChunkSender, unreadableBodyError } from './chunks.js'
import { headersFrom } from './headers.js'
import { StreamedBody } from './streamed-body.js'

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
    given: Body['original'] | Uint8Array,
  ) {
    // After a redirect, the reply before is still open.
    this.#reply?.stop()
    const lines = head.split('\n')
    const [method, url, redirect] = lines as [string, string, RequestInit['redirect']]
    // A redirect can turn an upload into a GET.
    const body = method === 'GET' ? undefined : given
    const files = filesIn(body)
    // Node's fetch may hang on a file that has changed, and no fetch has a code for it.
    if (files.length > 0 && (!(await this.#canRead(files)) || this.#isOver)) return
    let response: Response
    try {
      const init = this.#withBody({ method, headers: headersFrom(lines, 3), redirect }, body)
      response = await resource.runInAsyncScope(() => Enclosure.runHook(this.#flight, fetch, url, init))
    } catch (cause) {
      if (isWithheldRedirect(cause)) this.#answerWithheld()
      else if (await this.#canRead(files)) this.#fail(fetchError(cause))
      return
    }
    try {
      if (response.type === 'opaqueredirect') this.#answerWithheld()
      else this.#answerWith(response)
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

  #withBody(init: RequestInit & { headers: Headers }, body: Body['original'] | Uint8Array): RequestInit {
    const { headers } = init
    init.signal = this.#controller.signal
    // The fetch chooses its own boundary.
    if (isForm(body) && isOwnFormType(headers.get('content-type'))) headers.delete('content-type')
    if (!(body instanceof StreamedBody)) return { ...init, body }

    if (body.size !== Infinity) headers.set('content-length', String(body.size))
    const chunks = body.chunks()
    const pull = async (controller: ReadableStreamDefaultController) => {
      const next = await chunks.next().catch((cause) => void this.#fail(unreadableBodyError(cause)))
      if (next?.done === true) controller.close()
      // Failing the call aborts the fetch. Until then it must not take the body for whole.
      else if (next === undefined) await new Promise(() => {})
      else controller.enqueue(new Uint8Array(next.value))
    }
    return { ...init, body: new ReadableStream({ pull }), duplex: 'half' }
  }

  /** Fails the call if not. A file that has changed refuses even its first byte. */
  async #canRead(files: Blob[]): Promise<boolean> {
    try {
      await Promise.all(files.map((file) => file.slice(0, 1).arrayBuffer()))
      return true
    } catch (cause) {
      this.#fail(unreadableBodyError(cause))
      return false
    }
  }

  #answerWithheld(): void {
    if (!this.#isOver) this.#flight.core.engine.answerRedirectWithheld(this.#flight)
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

function filesIn(body: unknown): Blob[] {
  const parts = isForm(body) ? [...body.values()] : [body]
  return parts.filter((part) => part instanceof Blob)
}

/**
 * Electron's `net.fetch` rejects where it should hand a redirect back, and Chromium where it will not follow one. Their
 * errors have nothing but a message.
 */
function isWithheldRedirect(error: unknown): boolean {
  const message = (error as Error | undefined)?.message
  return typeof message === 'string' && /^(?:Redirect was cancelled|net::ERR_\w*REDIRECT)/.test(message)
}

function fetchError(cause: unknown): Error {
  return new CoordinatorError('ERR_NETWORK', "the service's fetch failed; its error is the cause of this one", {
    cause,
  })
}
