// Real servers on loopback, which a test can hold, release and count.

import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createSecureServer } from 'node:http2'
import { createServer as createTlsServer } from 'node:https'
import { connect, createServer as createTcpServer } from 'node:net'
import { buffer } from 'node:stream/consumers'

export const certificate = (name) => readFileSync(new URL(`certificates/${name}`, import.meta.url), 'utf8')
export const ca = certificate('ca.pem')

const SERVERS = {
  http: () => createServer(),
  https: (identity) => createTlsServer(identity),
  h2: (identity) => createSecureServer(identity),
}

/**
 * Serves until the test ends. Each request is read whole and becomes a hit:
 * `{ method, url, headers, body, req, res, closed, reply(data, { status, headers }) }`.
 * With no `handle`, every hit is held until the test replies to it. `await server.hit(0)` gives the first.
 */
export async function serve(t, handle, { protocol = 'http', identity = 'localhost' } = {}) {
  const server = SERVERS[protocol]({ cert: certificate(`${identity}.pem`), key: certificate(`${identity}.key`) })
  const hits = []
  server.on('request', async (req, res) => {
    const closed = new Promise((resolve) => res.once('close', resolve))
    const body = await buffer(req).catch(() => undefined)
    if (body === undefined) return
    const { method, url, headers } = req
    const hit = { method, url, headers, body, req, res, closed, reply: (data, init) => reply(res, data, init) }
    hits.push(hit)
    server.emit('hit')
    handle?.(hit, hits.length - 1)
  })
  server.setMaxListeners(0)
  // On a busy machine, its timer would close an idle connection just as a test uses it again.
  server.keepAliveTimeout = 0
  const { port, sockets } = await listen(t, server)
  return {
    url: `${protocol === 'http' ? 'http' : 'https'}://127.0.0.1:${port}`,
    port,
    hits,
    sockets,
    async hit(index) {
      while (hits.length <= index) await once(server, 'hit')
      return hits[index]
    },
  }
}

/** For replies that no HTTP server would write. `sockets` lists every connection so far. */
export async function serveTcp(t, onSocket) {
  const { port, sockets } = await listen(t, createTcpServer(onSocket))
  return { url: `http://127.0.0.1:${port}`, port, sockets }
}

/** A proxy that takes every CONNECT to that one port, whatever name was asked for. */
export const serveTunnel = (t, port) => serveRelay(t, port, 'HTTP/1.1 200 OK\r\n\r\n')

/** The same in SOCKS 4. */
export const serveSocks4 = (t, port) => serveRelay(t, port, Buffer.from([0, 90, 0, 0, 0, 0, 0, 0]))

function serveRelay(t, port, consent) {
  return serveTcp(t, (socket) =>
    socket.once('data', () => {
      socket.write(consent)
      socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket)
    }),
  )
}

async function listen(t, server) {
  const sockets = []
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  return { port: server.address().port, sockets }
}

/** A string or bytes go as they are, and anything else as JSON. */
function reply(res, data, { status = 200, headers } = {}) {
  const isRaw = data === undefined || typeof data === 'string' || data instanceof Uint8Array
  res.statusCode = status
  if (!isRaw) res.setHeader('content-type', 'application/json')
  for (const [name, value] of Object.entries(headers ?? {})) res.setHeader(name, value)
  res.end(isRaw ? data : JSON.stringify(data))
}
