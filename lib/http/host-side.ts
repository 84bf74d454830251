// What the I/O thread asks of JavaScript during one attempt: a body's chunks, and a service's own `fetch`.

import type { AsyncResource } from 'node:async_hooks'
import type { Service } from '../../index.js'
import { kindOf, wrongType } from '../options/check.js'
import { CoordinatorError } from '../errors.js'
import type { Flight } from '../flight.js'
import { addon } from '../mailbox.js'
import { CHUNK_BYTES } from './body.js'
import { headersFrom } from './headers.js'

type Chunks = AsyncIterator<Uint8Array>

export class HostSide {
  readonly #flight: Flight
  #controller: AbortController | undefined
  #chunks: Chunks | undefined
  #errorFor: (cause: unknown) => Error = fetchError
  #isOver = false
  #isErrorReply = false

  constructor(flight: Flight) {
    this.#flight = flight
  }

  beginUpload(upload: Blob): void {
    this.#stopReading()
    this.#errorFor = (cause) =>
      new CoordinatorError('ERR_FILE', 'the body cannot be read; has its file changed?', { cause })
    this.#chunks = chunksOf(upload)
  }

  /** `head` is the method, the URL, the redirect mode and the headers, a line each. */
  async fetch(
    resource: AsyncResource,
    send: NonNullable<Service['fetch']>,
    head: string,
    body: Uint8Array | Blob | undefined,
  ) {
    // After a redirect, the reply before is still open.
    this.#stopReading()
    const { signal } = (this.#controller ??= new AbortController())
    const lines = head.split('\n')
    const [method, url, redirect] = lines as [string, string, RequestInit['redirect']]
    // A redirect can turn an upload into a GET.
    if (method === 'GET') body = undefined
    // Node's fetch detaches bytes as it sends them, and so fails on a redirect that needs them again.
    if (redirect === 'follow' && body instanceof Uint8Array) body = new Blob([body])
    let response: Response
    try {
      const init = { method, headers: headersFrom(lines, 3), body, redirect, signal }
      response = await resource.runInAsyncScope(send, undefined, url, init)
    } catch (cause) {
      return this.#fail(fetchError(cause))
    }
    try {
      this.#answerWith(response)
    } catch {
      this.#fail(wrongType("the result of the service's fetch", 'a Response that is unread', kindOf(response)))
    }
  }

  #answerWith(response: Response): void {
    const headers = [...response.headers].flat().map(String)
    const status = response.status.valueOf()
    this.#isErrorReply = status >= 300
    this.#chunks = response.body?.[Symbol.asyncIterator]()
    if (this.#isOver) return this.#stopReading()
    const { statusText = '', url = '', redirected } = response
    this.#flight.driver.call(
      addon.answerHead,
      this.#flight.id,
      status | 0,
      `${statusText}`,
      `${url}`,
      !!redirected,
      headers,
    )
  }

  async sendChunk(): Promise<void> {
    const chunks = this.#chunks
    try {
      const next = await chunks?.next()
      if (this.#isOver || chunks !== this.#chunks) return
      const chunk =
        next?.done === false
          ? new Uint8Array(next.value.buffer, next.value.byteOffset, next.value.byteLength)
          : undefined
      if (chunk === undefined) this.#chunks = this.#controller = undefined
      this.#flight.driver.call(addon.answerChunk, this.#flight.id, chunk)
    } catch (cause) {
      if (this.#isOver || chunks !== this.#chunks) return
      if (this.#isErrorReply) this.#flight.driver.call(addon.answerBroken, this.#flight.id)
      else this.#fail(this.#errorFor(cause))
    }
  }

  /** The attempt is over. */
  end(reason: unknown): void {
    this.#isOver = true
    this.#flight.driver.defer(() => {
      this.#controller?.abort(reason)
      this.#stopReading()
    })
  }

  #stopReading(): void {
    this.#chunks?.return?.().catch(() => {})
    this.#chunks = undefined
  }

  #fail(error: Error): void {
    if (!this.#isOver) this.#flight.fail(error)
  }
}

/** A part that is in memory comes as one chunk however large, which would be copied whole and show no progress. */
async function* chunksOf(upload: Blob): Chunks {
  for await (const chunk of upload.stream()) {
    for (let at = 0; at < chunk.length; at += CHUNK_BYTES) yield chunk.subarray(at, at + CHUNK_BYTES)
    // A subclass may be handing out its own bytes.
    if (upload.stream === Blob.prototype.stream && chunk.length === chunk.buffer.byteLength) addon.free(chunk.buffer)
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
