import assert from 'node:assert/strict'
import { once } from 'node:events'
import { constants, createSecureServer } from 'node:http2'
import { test } from 'node:test'
import { createServer as createTlsServer } from 'node:tls'
import { openCoordinator } from '../support/coordinator.mjs'
import { ca, certificate } from '../support/server.mjs'
import { builtIn } from '../support/transports.mjs'

const { NGHTTP2_HTTP_1_1_REQUIRED, NGHTTP2_INTERNAL_ERROR, NGHTTP2_REFUSED_STREAM } = constants
const IDENTITY = { cert: certificate('localhost.pem'), key: certificate('localhost.key') }
const reset = (req, code) => req.stream.on('error', () => {}).close(code)

/** `request` gives the reply or the error. `starts` counts the attempts that the engine began. */
async function connect(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const coord = openCoordinator(t, { network: { ca } })
  t.after(() => server.close())
  const url = `https://127.0.0.1:${server.address().port}`
  return {
    request: (call) => coord.request({ lane: 'open', url, ...call }).catch((error) => error),
    starts: () => coord.stats().traffic.reduce((sum, { started }) => sum + started, 0),
  }
}

const serveHttp2 = (t, handle) => connect(t, createSecureServer({ ...IDENTITY, allowHTTP1: true }, handle))

for (const [name, call] of [
  ['a GET', {}],
  ['a POST', { json: 1 }],
  ['an upload', { body: new Blob(['text']) }],
]) {
  test(`${name} whose stream is always refused was not sent, and each try was the engine's`, async (t) => {
    let streams = 0
    const { request, starts } = await serveHttp2(t, (req) => (streams++, reset(req, NGHTTP2_REFUSED_STREAM)))
    const { code, sent } = await request(call)
    assert.deepEqual([code, sent, streams], ['ERR_NETWORK', false, starts()])
  })
}

test('after HTTP_1_1_REQUIRED the origin is spoken to in HTTP/1.1', async (t) => {
  const versions = []
  const { request } = await serveHttp2(t, (req, res) => {
    versions.push(req.httpVersionMajor)
    if (req.httpVersionMajor === 1) res.end()
    else reset(req, NGHTTP2_HTTP_1_1_REQUIRED)
  })
  assert.notEqual((await request({ json: 1 })).sent, true)
  assert.equal((await request({ json: 2 })).status, 200)
  assert.equal(versions.lastIndexOf(2), 0)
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
