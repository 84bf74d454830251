// What must hold when one thing happens in the middle of another.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { serveWhileBlocked } from '../support/busy-thread.mjs'
import { inChild } from '../support/child.mjs'
import { fakeTime, settle, track } from '../support/coordinator.mjs'
import { ca } from '../support/server.mjs'
import { builtIn, overBothTransports, refusingUrl } from '../support/transports.mjs'

test('a reply that arrives while a hook keeps the thread busy does not time out', async (t) => {
  const script = async ({ Coordinator, url, blocker, require }) => {
    let now = 0
    const coord = new Coordinator({ clock: () => now })
    const request = (path, call) => coord.request({ lane: 'write', url: url + path, ...call })
    const decode = () => {
      require('node:child_process').execFileSync(process.execPath, blocker)
      now = 400
    }
    const calls = [request('/held', { json: {}, timeout: 250 }), request('/probe'), request('/slow', { decode })]
    return (await Promise.all(calls))[0].data
  }
  assert.deepEqual(await inChild(script, await serveWhileBlocked(t, ['done'])), ['done'])
})

test('bytes that a stale read has caused to be cached are still copied for each caller', async (t) => {
  const { clock, advance } = fakeTime(t)
  const { request } = await builtIn(t, (hit) => hit.reply(Buffer.of(1)), { clock })
  const stale = { key: 'k', ttl: 10, staleWhileRevalidate: 1_000 }
  await request('/', stale)
  await advance(10)
  const [{ data }] = await Promise.all([request('/', { key: 'k' }), request('/', stale)])
  data[0] = 9
  const hit = await request('/', stale)
  assert.deepEqual([hit.source, hit.data[0]], ['cache', 1])
})

test('a stream invalidates before its caller resumes at the headers', async (t) => {
  const { coord, stream } = await builtIn(t, ({ res }) => res.write('still going'))
  const read = (value) => coord.run({ key: 'k', ttl: 60_000, operation: () => value })
  await read('old')
  await stream('/', { json: {}, invalidates: ['k'] })
  assert.equal(await read('new'), 'new')
})

test('a hit that an async decode holds up ends with its account', async (t) => {
  const { coord, request } = await builtIn(t, (hit) => hit.reply([]))
  await request('/', { key: 'k', ttl: 60_000 })
  const held = track(request('/', { key: 'k', ttl: 60_000, decode: () => new Promise(() => {}) }))
  coord.logout()
  await settle()
  assert.equal(held.error?.code, 'ERR_STALE_ACCOUNT')
})

test('a write whose refresh could not connect still says that it was sent', async (t) => {
  const { coord, request } = await builtIn(t, (hit) => hit.reply('', { status: 401 }))
  const url = await refusingUrl(t)
  const refresh = (context) => context.request({ lane: 'open', url })
  coord.login('user', { services: ['api'], headers: { authorization: 'old' }, refresh })
  await assert.rejects(request('/', { json: {} }), { code: 'ERR_NETWORK', sent: true })
})

overBothTransports((connect) => {
  test('an error status stands when its body stalls, so the write is not sent again', async (t) => {
    const { clock } = fakeTime(t)
    const { server, request } = await connect(t, ({ res }) => res.writeHead(400).write('{'), { clock })
    await assert.rejects(request('/', { json: {}, retry: 1, timeout: 100 }), { code: 'ERR_HTTP', status: 400 })
    assert.equal(server.hits.length, 1)
  })

  test('through asFetch, the body of an error reply that breaks off fails and is not empty', async (t) => {
    const reply = (socket) => socket.once('data', () => socket.end('HTTP/1.1 500 No\r\nContent-Length: 9\r\n\r\ncut'))
    const { coord } = await connect(t, reply, { isRaw: true })
    const response = await coord.asFetch({ service: 'api' })('/')
    assert.equal(response.status, 500)
    await assert.rejects(response.text(), { code: 'ERR_NETWORK' })
  })

  test("a call's own headers stop at another origin, and an upload at a 303", async (t) => {
    const { server: other } = await connect(t, (hit) => hit.reply([]))
    const { request } = await connect(t, (hit) => hit.reply('', { status: 303, headers: { location: other.url } }))
    await request('/', { headers: { 'x-api-key': 'secret' }, body: new Blob(['form']) })
    const [{ method, headers, body }] = other.hits
    assert.deepEqual([method, headers['x-api-key'], body.length], ['GET', undefined, 0])
  })
})

test("an upload leaves alone the bytes that a Blob's own stream hands out", async (t) => {
  const { request } = await builtIn(t, (hit) => hit.reply([]))
  const bytes = new Uint8Array([1, 2, 3])
  const body = Object.assign(new Blob([bytes]), { stream: () => ReadableStream.from([bytes]) })
  await request('/', { body })
  assert.deepEqual([...bytes], [1, 2, 3])
})

test('GETs that share a new HTTP/2 connection which dies are sent again at most once', async (t) => {
  const drop = ({ req }) => req.stream.session?.destroy()
  const { server, request } = await builtIn(t, drop, { protocol: 'h2', network: { ca } })
  const outcomes = await Promise.allSettled(Array.from({ length: 12 }, () => request('/')))
  assert.ok(outcomes.every(({ reason }) => reason?.code === 'ERR_NETWORK'))
  assert.ok(server.hits.length <= 24, `${server.hits.length} requests`)
})
