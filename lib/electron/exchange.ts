// The life of one `net.request`. Its `close` event tells nothing: it may come as soon as the body has been written.

import type { NetHeaders, NetRequest, NetResponse } from '../../electron.js'
import { bufferOf, type Upload } from './upload.js'

const STATUSES_WITHOUT_BODY = [204, 205, 304]
const READ_AHEAD_BYTES = 64 << 10
const PIECE_BYTES = 256 << 10

export class NetExchange {
  readonly response: Promise<Response>
  readonly #request: NetRequest
  readonly #url: string
  readonly #signal: AbortSignal | undefined
  readonly #onAbort = () => this.#fail(this.#signal!.reason)
  #reject!: (error: unknown) => void
  #upload: ReadableStreamDefaultReader<Uint8Array> | undefined
  #body: ReadableStreamDefaultController<Uint8Array> | undefined
  #isOver = false

  constructor(request: NetRequest, url: string, signal: AbortSignal | undefined) {
    this.#request = request
    this.#url = url
    this.#signal = signal
    signal?.addEventListener('abort', this.#onAbort)
    request.on('error', (error) => this.#fail(withCode(error)))
    this.response = new Promise((resolve, reject) => {
      this.#reject = reject
      request.on('response', (reply) => resolve(this.#receive(reply)))
      request.on('redirect', (status, _method, location, headers) => {
        // In this same turn, or Electron fails the request.
        this.#cancel()
        const response = this.#responseOf(null, status, '', headers)
        // Chromium's reading of it wins unless it is plain ASCII. A redirect that Chromium itself makes may have none.
        if (!/^[ -~]+$/.test(response.headers.get('location') ?? '')) response.headers.set('location', location)
        resolve(response)
      })
    })
  }

  async send(upload: Upload): Promise<void> {
    try {
      if (upload instanceof ReadableStream) await this.#stream((this.#upload = upload.getReader()))
      else this.#request.end(upload?.length ? upload : undefined)
    } catch (error) {
      this.#fail(error)
    }
  }

  async #stream(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<void> {
    const request = this.#request
    let hasBegun = false
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      for (let at = 0; at < next.value.length && !this.#isOver; at += PIECE_BYTES) {
        // Only now, since a chunked request begins with its first chunk, and one with none would never be sent.
        if (!hasBegun) request.chunkedEncoding = hasBegun = true
        const piece = bufferOf(next.value.subarray(at, at + PIECE_BYTES))
        await new Promise<void>((resolve) => request.write(piece, undefined, resolve))
      }
    }
    this.#upload = undefined
    if (!this.#isOver) request.end()
  }

  #receive(reply: NetResponse): Response {
    const source = {
      start: (controller: ReadableStreamDefaultController<Uint8Array>) => void (this.#body = controller),
      pull: () => void reply.resume?.(),
      cancel: () => this.#cancel(),
    }
    const body = new ReadableStream(source, new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }))
    reply.on('error', (error) => this.#fail(withCode(error)))
    reply.on('aborted', () => this.#fail(new Error('the reply was cut short')))
    reply.on('end', () => {
      if (this.#isOver) return
      this.#body!.close()
      // A server may answer before it has read the whole upload.
      if (this.#upload === undefined) this.#finish()
      else this.#cancel()
    })
    reply.on('data', (chunk) => {
      if (this.#isOver) return
      this.#body!.enqueue(chunk)
      if (this.#body!.desiredSize! <= 0) reply.pause?.()
    })
    const { statusCode, statusMessage, headers } = reply
    return this.#responseOf(
      STATUSES_WITHOUT_BODY.includes(statusCode) ? null : body,
      statusCode,
      statusMessage,
      headers,
    )
  }

  /** It runs inside Electron's events, where a throw would be uncaught, so it takes whatever a server may send. */
  #responseOf(body: ReadableStream | null, status: number, statusText: string, fields: NetHeaders): Response {
    const response = new Response(body, { status: status >= 200 && status < 600 ? status : 500 })
    for (const [name, values] of Object.entries(fields)) {
      for (const value of [values].flat()) appendIfValid(response.headers, name, value)
    }
    // The constructor refuses some statuses and reasons, and takes no URL.
    const own = { status, statusText, ok: status >= 200 && status < 300, url: this.#url }
    for (const [name, value] of Object.entries(own)) Object.defineProperty(response, name, { value })
    return response
  }

  #fail(error: unknown): void {
    if (this.#isOver) return
    this.#cancel()
    this.#reject(error)
    this.#body?.error(error)
  }

  #cancel(): void {
    this.#finish()
    this.#upload?.cancel().catch(() => {})
    this.#request.abort()
  }

  #finish(): void {
    this.#isOver = true
    this.#signal?.removeEventListener('abort', this.#onAbort)
  }
}

function appendIfValid(headers: Headers, name: string, value: string): void {
  // Electron reads header bytes as UTF-8, and `Headers` holds them as they came.
  const bytes = /[\u0100-\uffff]/.test(value) ? Buffer.from(value).toString('latin1') : value
  try {
    headers.append(name, bytes)
  } catch {
    // A line that is no header is skipped, as the built-in client does.
  }
}

/** Chromium's errors have only a message, such as `net::ERR_NAME_NOT_RESOLVED`. */
function withCode(error: Error): Error {
  const code = /^net::(\w+)/.exec(error.message)?.[1]
  return code === undefined ? error : Object.assign(error, { code })
}
