import assert from 'node:assert/strict'
import { connect } from 'node:net'
import { join } from 'node:path'
import { test } from 'node:test'
import { inChild } from '../support/child.mjs'
import { fakeTime, openCoordinator, until } from '../support/coordinator.mjs'
import { ca, serve, serveTcp } from '../support/server.mjs'
import { builtIn, refusingUrl, temporaryFolder } from '../support/transports.mjs'

const ok = (hit) => hit.reply([1])
const countOpen = (sockets) => sockets.filter((socket) => !socket.destroyed).length

async function overHttp2(t) {
  const { clock, advance } = fakeTime(t)
  const handle = (hit) => hit.url === '/' && ok(hit)
  return { advance, ...(await builtIn(t, handle, { protocol: 'h2', network: { ca }, clock })) }
}

test('a timeout with no reply gives that origin new connections, and cuts no other call', async (t) => {
  const { server, request, advance } = await overHttp2(t)
  const other = await serve(t, ok, { protocol: 'h2' })
  await request(other.url)
  const patient = request('/held', { timeout: Infinity })
  await server.hit(0)
  const timedOut = assert.rejects(request('/held', { timeout: 100 }), { code: 'ERR_TIMEOUT' })
  await server.hit(1)
  await advance(100)
  await timedOut
  await Promise.all([request('/'), request(other.url)])
  assert.deepEqual([server.sockets.length, other.sockets.length], [2, 1])
  ok(server.hits[0])
  assert.deepEqual((await patient).data, [1])
  await until(() => server.sockets[0].destroyed)
})

test('after a redirect, the origin that was silent is the one that gets new connections', async (t) => {
  const { server, request, advance } = await overHttp2(t)
  const headers = { location: `${server.url}/held` }
  const near = await serve(t, (hit) => hit.reply('', hit.url === '/' ? {} : { status: 302, headers }), {
    protocol: 'h2',
  })
  const timedOut = assert.rejects(request(`${near.url}/away`, { timeout: 100 }), { code: 'ERR_TIMEOUT' })
  await server.hit(0)
  await advance(100)
  await timedOut
  await Promise.all([request('/'), request(near.url)])
  assert.deepEqual([server.sockets.length, near.sockets.length], [2, 1])
})

test('a download that stalls gives its origin new connections', async (t) => {
  const { server, request, download, advance } = await overHttp2(t)
  let received = 0
  const call = download('/held', { to: join(temporaryFolder(t), 'file'), onProgress: (at) => ({ received } = at) })
  const timedOut = assert.rejects(call, { code: 'ERR_TIMEOUT' })
  ;(await server.hit(0)).res.write('a')
  await until(() => received === 1)
  await advance(30_000)
  await timedOut
  await request('/')
  assert.equal(server.sockets.length, 2)
})

test('an abort, or a timeout after the reply began, keeps the connection', async (t) => {
  const { server, request, advance } = await overHttp2(t)
  const controller = new AbortController()
  const aborted = assert.rejects(request('/held', { signal: controller.signal }), { name: 'AbortError' })
  await server.hit(0)
  controller.abort()
  await aborted
  const timedOut = assert.rejects(request('/held', { timeout: 100 }), { code: 'ERR_TIMEOUT' })
  const { res } = await server.hit(1)
  await new Promise((resolve) => res.write('a', resolve))
  // Frames arrive in order, so the head of the held reply is in once this one is.
  await request('/')
  await advance(100)
  await timedOut
  await request('/')
  assert.equal(server.sockets.length, 1)
})

test('resume() closes idle connections, and cuts no stream', async (t) => {
  const { server, coord, request, stream } = await builtIn(t, (hit, index) => (index ? ok(hit) : hit.res.write('a')))
  const { body } = await stream('/')
  await request('/')
  coord.resume()
  await until(() => server.sockets[1].destroyed)
  server.hits[0].res.end('b')
  assert.equal(await new Response(body).text(), 'ab')
})

test("the system's proxy is read again at resume(), and when it cannot be reached", async (t) => {
  const [first, second] = await Promise.all(['first', 'second'].map((name) => serve(t, (hit) => hit.reply([name]))))
  const script = async ({ Coordinator, first, second, gone }) => {
    const coord = new Coordinator()
    // Only the proxies ever see this name.
    const get = async (proxy) => {
      process.env.HTTP_PROXY = proxy
      const outcome = await coord.request({ lane: 'write', url: 'http://far.test/' }).catch((error) => error)
      return outcome.code ?? outcome.data[0]
    }
    return [await get(gone), await get(first), await get(second), (coord.resume(), await get(second))]
  }
  const input = { first: first.url, second: second.url, gone: await refusingUrl(t) }
  assert.deepEqual(await inChild(script, input), ['ERR_NETWORK', 'first', 'first', 'second'])
})

// The time to connect is real, so this takes ten seconds.
test('a handshake that never ends fails by itself, with nothing sent', async (t) => {
  const { port, sockets } = await serveTcp(t, (socket) => socket.resume())
  const call = { lane: 'open', url: `https://127.0.0.1:${port}`, json: 1, timeout: Infinity }
  const error = await openCoordinator(t)
    .request(call)
    .catch((error) => error)
  assert.deepEqual([error.code, error.sent, error.cause.code], ['ERR_NETWORK', false, 'ETIMEDOUT'])
  assert.match(error.message, /within 10 s/)
  await until(() => countOpen(sockets) === 0)
})

test('close ends a handshake whose request went over another connection', { timeout: 8_000 }, async (t) => {
  const server = await serve(t, undefined, { protocol: 'https' })
  const relay = await serveTcp(t, (socket) => {
    if (relay.sockets.some((earlier) => earlier !== socket)) socket.resume()
    else socket.pipe(connect(server.port, '127.0.0.1').on('error', () => {})).pipe(socket)
  })
  const coord = openCoordinator(t, { network: { ca } })
  const get = () => coord.request({ lane: 'open', url: `https://127.0.0.1:${relay.port}` })
  const calls = [get()]
  await server.hit(0)
  calls.push(get())
  await until(() => relay.sockets.length === 2)
  for (const index of [0, 1]) ok(await server.hit(index))
  await Promise.all(calls)
  coord.close()
  await until(() => countOpen(relay.sockets) === 0)
})

/** `post()` gives the socket that a request came over. The server names that timeout, and closes no socket itself. */
async function keptAliveFor(t, seconds) {
  const headers = { connection: 'keep-alive', 'keep-alive': `timeout=${seconds}` }
  const { server, request } = await builtIn(t, (hit) => hit.reply([1], { headers }))
  return async () => (await request('/', { json: 1 }), server.hits.at(-1).req.socket)
}

for (const [seconds, isReused] of [
  [0, false],
  [50, true],
]) {
  test(`a connection with a Keep-Alive timeout of ${seconds} s is ${isReused ? '' : 'not '}used again`, async (t) => {
    const post = await keptAliveFor(t, seconds)
    const sockets = new Set()
    for (let count = 0; count < 8; count++) sockets.add(await post())
    assert.equal(sockets.size < 8, isReused)
  })
}

// The pool keeps real time, so this takes a second or two.
test("a connection is given up by the server's Keep-Alive timeout, and so is one made after it", async (t) => {
  const post = await keptAliveFor(t, 1)
  const first = await post()
  await until(async () => (await post(), first.destroyed))
  const later = await post()
  await until(() => later.destroyed)
})

test('idle sockets are bounded in all, however the calls were spread', async (t) => {
  const servers = await Promise.all(Array.from({ length: 5 }, () => serve(t)))
  const coord = openCoordinator(t)
  const calls = []
  for (const { url, hit } of servers) {
    for (let count = 0; count < 90; count++) calls.push(coord.request({ lane: 'open', url }))
    await hit(89)
  }
  for (const hit of servers.flatMap(({ hits }) => hits)) hit.reply()
  await Promise.all(calls)
  const sockets = servers.flatMap((server) => server.sockets)
  await until(() => countOpen(sockets) <= 384)
  assert.ok(countOpen(sockets) >= 180)
})
