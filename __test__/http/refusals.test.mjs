import assert from 'node:assert/strict'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { constants, createSecureServer } from 'node:http2'
import { test } from 'node:test'
import { createServer as createTlsServer } from 'node:tls'
import { fakeTime, openCoordinator, until } from '../support/coordinator.mjs'
import { ca, certificate } from '../support/server.mjs'
import { builtIn } from '../support/transports.mjs'

const { NGHTTP2_HTTP_1_1_REQUIRED, NGHTTP2_INTERNAL_ERROR, NGHTTP2_REFUSED_STREAM } = constants
const IDENTITY = { cert: certificate('localhost.pem'), key: certificate('localhost.key') }
const reset = (req, code) => req.stream.on('error', () => {}).close(code)

/** `request` gives the reply or the error. `starts` counts the attempts that the engine began. */
async function connect(t, server, options) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const coord = openCoordinator(t, { network: { ca }, ...options })
  const retries = []
  const listener = (event) => event.type === 'retried' && retries.push(event)
  subscribe('arkme-coordinator', listener)
  t.after(() => unsubscribe('arkme-coordinator', listener))
  t.after(() => server.close())
  const url = `https://127.0.0.1:${server.address().port}`
  return {
    retries,
    request: (call) => coord.request({ lane: 'open', url, ...call }).catch((error) => error),
    starts: () => coord.stats().traffic.reduce((sum, { started }) => sum + started, 0),
  }
}

const serveHttp2 = (t, handle, options) =>
  connect(t, createSecureServer({ ...IDENTITY, allowHTTP1: true }, handle), options)

for (const [name, call, echoed] of [
  ['a GET', {}, ''],
  ['a POST', { json: 1 }, '1'],
  ['an upload', { body: new Blob(['text']) }, 'text'],
]) {
  test(`${name} whose stream is always refused was not sent, and each try was the engine's`, async (t) => {
    let streams = 0
    const { request, starts } = await serveHttp2(t, (req) => (streams++, reset(req, NGHTTP2_REFUSED_STREAM)))
    const { code, sent } = await request(call)
    assert.deepEqual([code, sent, streams], ['ERR_NETWORK', false, starts()])
    assert.equal(streams, 4)
  })

  test(`${name} that is refused once goes again with no retry, when there is a token for it`, async (t) => {
    const { clock, advance } = fakeTime(t)
    let streams = 0
    const handle = (req, res) => (streams++ === 0 ? reset(req, NGHTTP2_REFUSED_STREAM) : req.pipe(res))
    const { request, starts, retries } = await serveHttp2(t, handle, { clock, lanes: { open: { startsPerSecond: 1 } } })
    const reply = request({ ...call, as: 'text' })
    await until(() => retries.length > 0)
    await advance(999)
    assert.equal(starts(), 1)
    await advance(1)
    assert.deepEqual([(await reply).data, starts()], [echoed, 2])
  })
}

test('after HTTP_1_1_REQUIRED the origin is spoken to in HTTP/1.1', async (t) => {
  const versions = []
  const { request } = await serveHttp2(t, (req, res) => {
    versions.push(req.httpVersionMajor)
    if (req.httpVersionMajor === 1) res.end()
    else reset(req, NGHTTP2_HTTP_1_1_REQUIRED)
  })
  assert.equal((await request({ json: 1 })).status, 200)
  assert.equal((await request({ json: 2 })).status, 200)
  assert.deepEqual(versions, [2, 1, 1])
})

test('a write that was carried out is not made again when the GET after its redirect is refused', async (t) => {
  let posts = 0
  const { request } = await serveHttp2(t, (req, res) => {
    if (req.method === 'GET') return reset(req, NGHTTP2_REFUSED_STREAM)
    posts++
    res.writeHead(303, { location: '/done' }).end()
  })
  const { code, sent } = await request({ json: 1 })
  assert.deepEqual([code, sent, posts], ['ERR_NETWORK', true, 1])
})

// Node's server cannot name a last stream below the one in hand, so this one writes its own frames.
for (const [lastStream, expected] of [
  [0, false],
  [1, true],
]) {
  test(`a GOAWAY whose last stream is ${lastStream} leaves the first request with sent: ${expected}`, async (t) => {
    const settings = [0, 0, 0, 4, 0, 0, 0, 0, 0]
    const goAway = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, lastStream, 0, 0, 0, NGHTTP2_INTERNAL_ERROR]
    const server = createTlsServer({ ...IDENTITY, ALPNProtocols: ['h2'] }, (socket) => {
      socket.on('error', () => {}).write(Buffer.from(settings))
      socket.on('data', (bytes) => bytes.includes('the body') && socket.end(Buffer.from(goAway)))
    })
    const { code, sent } = await (await connect(t, server)).request({ body: 'the body' })
    assert.deepEqual([code, sent], ['ERR_NETWORK', expected])
  })
}

test("a write whose redirect Electron's fetch cancels is not made again", async (t) => {
  const fetch = t.mock.fn(() => Promise.reject(new Error('Redirect was cancelled')))
  const { request } = await builtIn(t, undefined, { service: { fetch } })
  await assert.rejects(request('/', { json: 1, retry: 2 }), { code: 'ERR_REDIRECT' })
  assert.equal(fetch.mock.callCount(), 1)
})
