// Electron's `net`, on real sockets. It keeps the habits of the real one that Node's `fetch` lacks:
//
// - A redirect that is not followed in the same turn fails the request, and `net.fetch` never hands one back.
// - A body is held whole unless `chunkedEncoding` is set, and a chunked request begins with its first chunk.
// - A request with a reserved header fails, and `close` may come before the reply.
// - The session's cookies and cache are used unless they are turned off.
// - An error has only a message.

import { isUtf8 } from 'node:buffer'
import { request as http } from 'node:http'
import { request as https } from 'node:https'
import { Readable, Writable } from 'node:stream'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { ca } from '../server.mjs'

const RESERVED = ['content-length', 'host', 'trailer', 'te', 'upgrade', 'cookie2', 'keep-alive', 'transfer-encoding']
const REDIRECTS = [301, 302, 303, 307, 308]
const DECODERS = { gzip: createUnzip, deflate: createUnzip, br: createBrotliDecompress }
const NET_ERRORS = { ECONNREFUSED: 'CONNECTION_REFUSED', ECONNRESET: 'CONNECTION_RESET' }

function asUtf8(value) {
  const bytes = Array.isArray(value) ? undefined : Buffer.from(value, 'latin1')
  return bytes !== undefined && isUtf8(bytes) ? bytes.toString() : value
}

export class Session {
  cookie = undefined
  cache = new Map()
}

const defaultSession = new Session()

class ClientRequest extends Writable {
  #options
  #headers = {}
  #held = []
  #isChunked = false
  #hasWritten = false
  #isAborted = false
  #outgoing
  #response
  #follow

  constructor(options) {
    super()
    this.#options = { method: 'GET', redirect: 'follow', cache: 'default', session: defaultSession, ...options }
  }

  get chunkedEncoding() {
    return this.#isChunked
  }

  set chunkedEncoding(value) {
    if (this.#hasWritten) throw new Error('chunkedEncoding can only be set before the request is started')
    this.#isChunked = value
  }

  setHeader(name, value) {
    if (this.#hasWritten) throw new Error("Can't set headers after they are sent")
    this.#headers[name.toLowerCase()] = value
  }

  followRedirect() {
    if (this.#follow === undefined) throw new Error('followRedirect() called, but was not waiting for a redirect')
    this.#follow()
  }

  abort() {
    this.#isAborted = true
    this.#die()
  }

  _write(chunk, _encoding, done) {
    if (this.#isChunked && !this.#hasWritten) this.#start(this.#options)
    this.#hasWritten = true
    if (this.#isChunked) return void this.#outgoing?.write(chunk, () => done())
    this.#held.push(chunk)
    done()
  }

  _final(done) {
    if (!this.#isChunked) this.#start(this.#options, Buffer.concat(this.#held))
    else if (this.#hasWritten) this.#outgoing?.end()
    done()
  }

  #start({ method, url }, body) {
    const { session, credentials, cache } = this.#options
    if (RESERVED.some((name) => name in this.#headers)) return setImmediate(() => this.#fail('INVALID_ARGUMENT'))
    if (cache === 'default' && session.cache.has(url))
      return setImmediate(() => this.#respond(...session.cache.get(url)()))
    const headers = { 'accept-encoding': 'gzip, deflate, br', ...this.#headers }
    if (headers.range !== undefined) headers['accept-encoding'] = 'identity'
    if (credentials === 'include' && session.cookie !== undefined) headers.cookie = session.cookie
    if (body === undefined) headers['transfer-encoding'] = 'chunked'
    else if (body.length > 0) headers['content-length'] = body.length

    const outgoing = (url.startsWith('https:') ? https : http)(url, { method, headers, ca, maxHeaderSize: 256 << 10 })
    this.#outgoing = outgoing
    outgoing.on('error', ({ code }) => outgoing === this.#outgoing && this.#fail(NET_ERRORS[code] ?? 'FAILED'))
    outgoing.on('response', (incoming) => {
      const [cookie] = incoming.headers['set-cookie'] ?? []
      if (credentials === 'include' && cookie !== undefined) session.cookie = cookie.split(';')[0]
      const isRedirect = REDIRECTS.includes(incoming.statusCode) && incoming.headers.location !== undefined
      if (isRedirect) this.#redirect({ method, url }, body, incoming)
      else this.#receive(method, url, incoming)
    })
    if (body !== undefined) outgoing.end(body)
  }

  #redirect({ method, url }, body, { statusCode, headers, headersDistinct }) {
    this.#outgoing.destroy()
    this.#outgoing = undefined
    if (!URL.canParse(headers.location, url)) return this.#fail('INVALID_REDIRECT')
    const next = {
      method: statusCode >= 307 || method === 'HEAD' ? method : 'GET',
      url: new URL(headers.location, url).href,
    }
    if (!next.url.startsWith('http')) return this.#fail('UNSAFE_REDIRECT')
    if (this.#options.redirect === 'error')
      return this.#die(new Error("Attempted to redirect, but redirect policy was 'error'"))
    let isFollowed = this.#options.redirect === 'follow'
    this.#follow = () => (isFollowed = true)
    this.emit('redirect', statusCode, next.method, next.url, { ...headersDistinct })
    this.#follow = undefined
    if (this.#isAborted) return
    if (!isFollowed) return this.#die(new Error('Redirect was cancelled'))
    this.#start(next, next.method === method ? body : Buffer.alloc(0))
  }

  #receive(method, url, incoming) {
    const { session, cache } = this.#options
    const hasBody = method !== 'HEAD' && incoming.statusCode !== 304 && incoming.headers['content-length'] !== '0'
    const decoder = hasBody ? DECODERS[incoming.headers['content-encoding']]?.() : undefined
    const body = decoder === undefined ? incoming : incoming.pipe(decoder)
    incoming.on('error', () => this.#fail('CONTENT_LENGTH_MISMATCH'))
    decoder?.on('error', () => this.#fail('CONTENT_DECODING_FAILED'))
    this.#respond(incoming, body)
    if (cache === 'no-store' || !/max-age/.test(incoming.headers['cache-control'])) return
    const chunks = []
    body.on('data', (chunk) => chunks.push(chunk))
    body.on('end', () => session.cache.set(url, () => [incoming, Readable.from(chunks)]))
  }

  #respond({ statusCode, statusMessage, headers }, body) {
    const response = Object.assign(new Readable({ read: () => body.resume() }), {
      statusCode,
      statusMessage,
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, asUtf8(value)])),
    })
    this.#response = response
    body.on('data', (chunk) => response.push(chunk) || body.pause()).on('end', () => response.push(null))
    this.emit('response', response)
  }

  #fail(name) {
    if (!this.#isAborted) this.#die(new Error(`net::ERR_${name}`))
  }

  #die(error) {
    this.#isAborted = true
    if (this.destroyed && error !== undefined) this.emit('error', error)
    this.destroy(error)
    this.#outgoing?.destroy()
    this.#response?.destroy(error)
  }
}

export const net = {
  request: (options) => new ClientRequest(options),

  async fetch(url, init) {
    const asked = new Request(url, init)
    const { method, redirect, signal } = asked
    const body = Buffer.from(await asked.arrayBuffer())
    signal.throwIfAborted()
    const { credentials = 'include', cache = 'default' } = init ?? {}
    const request = net.request({ method, url: asked.url, redirect, credentials, cache })
    for (const [name, value] of asked.headers) request.setHeader(name, value)
    return new Promise((resolve, reject) => {
      init?.signal?.addEventListener('abort', () => (reject(init.signal.reason), request.abort()))
      request.on('error', reject).end(body)
      request.on('response', (reply) => {
        const { statusCode: status, statusMessage: statusText, headers } = reply
        resolve(
          new Response([204, 205, 304].includes(status) ? null : Readable.toWeb(reply), {
            status,
            statusText,
            headers,
          }),
        )
      })
    })
  },
}
