// The ways in which a call can travel, so that one test covers them all: the built-in client, and a service's own
// `fetch`, as Node's and as `netFetch`.

import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe } from 'node:test'
import { netFetch } from 'arkme-coordinator/electron'
import { openCoordinator, until } from './coordinator.mjs'
import { net } from './electron/net.mjs'
import { serve, serveTcp } from './server.mjs'

/** The built-in transport, with `connect` as {@link overBothTransports} gives it. */
export const builtIn = connectWith(undefined)

/**
 * `await connect(t, handle, { service, base, ...options })` gives a server and a coordinator whose service `api` is
 * that server. `request`, `stream` and `download` take a URL and options, and default to `api` and the lane `open`.
 */
export function overBothTransports(define) {
  describe('over the built-in transport', () => define(builtIn, { isBuiltIn: true }))
  describe("over a service's own fetch", () => define(connectWith(fetch), { isBuiltIn: false, isNodeFetch: true }))
  describe('over netFetch', () => define(connectWith(netFetch(net)), { isBuiltIn: false }))
}

function connectWith(fetch) {
  return async (t, handle, { service, services, base = '', protocol, isRaw, ...options } = {}) => {
    const server = await (isRaw ? serveTcp(t, handle) : serve(t, handle, { protocol }))
    const api = { baseUrl: server.url + base, fetch, ...service }
    const coord = openCoordinator(t, { services: { api, ...services }, ...options })
    const method = (name) => (url, call) => coord[name]({ lane: 'open', service: 'api', url, ...call })
    return {
      server,
      coord,
      request: method('request'),
      stream: method('stream'),
      download: method('download'),
      retried: (count) => until(() => coord.stats().traffic.some(({ retried }) => retried >= count)),
    }
  }
}

/** Moves fake time on in small steps until the promise settles, for waits with jitter. Use with `timeout: Infinity`. */
export async function hurry(advance, promise) {
  let isSettled = false
  const done = () => (isSettled = true)
  promise.then(done, done)
  await until(async () => isSettled || void (await advance(50)))
  return promise
}

/** A URL whose port is held, so that nobody else can listen on it, and refuses connections. */
export async function refusingUrl(t) {
  const { port } = await serveTcp(t, () => {})
  const holder = connect({ port, host: '127.0.0.1', localAddress: '127.0.0.1' }).on('error', () => {})
  await once(holder, 'connect')
  t.after(() => holder.destroy())
  return `http://127.0.0.1:${holder.localPort}`
}

export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'arkme-test-'))
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }))
  return folder
}

/** Writes without end, as fast as the client reads. `flood.bytes` says how far it came. */
export function flood(writable, chunk = Buffer.alloc(1 << 16)) {
  const state = { bytes: 0 }
  const write = () => {
    do state.bytes += chunk.length
    while (writable.write(chunk))
  }
  writable.on('drain', write)
  write()
  return state
}
