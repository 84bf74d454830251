import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect } from 'node:net'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { Coordinator } from 'arkme-coordinator'
import { inChild, needsLinux } from '../support/child.mjs'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { ca, certificate, serve, serveTcp, serveTunnel } from '../support/server.mjs'
import { builtIn, overBothTransports, refusingUrl } from '../support/transports.mjs'

const ok = (hit) => hit.reply({ version: hit.req.httpVersion })
const get = (t, url, network) => openCoordinator(t, { network }).request({ lane: 'open', url })
const getInChild = (url, network, env) =>
  inChild(
    ({ Coordinator, url, network }) =>
      new Coordinator({ network }).request({ lane: 'auth', url }).then(
        ({ data }) => data,
        ({ code }) => code,
      ),
    { url, network },
    { env },
  )

for (const [protocol, version] of [
  ['http', '1.1'],
  ['https', '1.1'],
  ['h2', '2.0'],
]) {
  test(`${protocol} keeps its connection alive until close`, async (t) => {
    const { server, coord, request } = await builtIn(t, ok, { protocol, network: { ca, userAgent: 'app/1' } })
    for (let count = 0; count < 10; count++) assert.deepEqual((await request('/', { json: count })).data, { version })
    // A request can beat the last one's connection back to the pool.
    assert.ok(server.sockets.length < 5)
    assert.equal(server.hits[0].headers['user-agent'], 'app/1')
    assert.equal(server.hits[0].headers['accept-encoding'], 'gzip, deflate, br, zstd')
    coord.close()
    await until(() => server.sockets.every((socket) => socket.destroyed))
  })
}

test('HTTP/2 carries many calls on one connection, and a reset stream fails alone', async (t) => {
  const { server, request } = await builtIn(t, undefined, { protocol: 'h2', network: { ca } })
  const first = assert.rejects(request('/', { json: 1 }), { code: 'ERR_NETWORK', sent: true })
  await server.hit(0)
  const calls = Array.from({ length: 20 }, () => request('/'))
  await server.hit(20)
  server.hits[0].req.stream.close(2)
  await first
  server.hits.slice(1).forEach(ok)
  await Promise.all(calls)
  assert.equal(new Set(server.hits.slice(1).map(({ req }) => req.socket.remotePort)).size, 1)
})

overBothTransports((connect) => {
  test('the socket closes and the slot is free when the last caller of a key aborts, and not before', async (t) => {
    const { server, coord, request } = await connect(t)
    const join = (key) => {
      const controller = new AbortController()
      const call = request('/', { key, signal: controller.signal })
      return { call, leave: () => (controller.abort('gone'), assert.rejects(call, (reason) => reason === 'gone')) }
    }
    const [a, b] = [join('kept'), join('kept')]
    await server.hit(0)
    await a.leave()
    server.hits[0].reply([1])
    assert.deepEqual((await b.call).data, [1])

    const both = [join('left'), join('left')]
    const { closed } = await server.hit(1)
    await Promise.all([...both.map(({ leave }) => leave()), closed])
    assert.equal(coord.stats().lanes.open.running, 0)
  })
})

test('a GET whose reused connection is dead is sent again, and a POST is not', async (t) => {
  const used = new WeakSet()
  const { server, request } = await builtIn(t, (hit, index) => {
    if (used.has(hit.req.socket)) return hit.req.socket.destroy()
    used.add(hit.req.socket)
    // The first five are held until each has a connection of its own.
    if (index === 4) server.hits.forEach(ok)
    if (index > 4) ok(hit)
  })
  await Promise.all(Array.from({ length: 5 }, () => request('/')))
  for (let count = 0; count < 5; count++) await request('/')
  assert.ok(server.hits.length > 10)

  let posts = 0
  let error
  while (error === undefined) await request('/', { json: ++posts }).catch((thrown) => (error = thrown))
  assert.deepEqual([error.code, error.sent], ['ERR_NETWORK', true])
  assert.equal(server.hits.filter(({ method }) => method === 'POST').length, posts)
})

test('a GET that kills a new connection is not sent again', async (t) => {
  const { server, request } = await builtIn(t, ({ req }) => req.socket.destroy())
  await assert.rejects(request('/'), { code: 'ERR_NETWORK', sent: true })
  assert.equal(server.hits.length, 1)
})

test('sent is false when no connection was made, unless an earlier hop went out', async (t) => {
  const location = await refusingUrl(t)
  const { request } = await builtIn(t, (hit) => hit.reply('', { status: 307, headers: { location } }))
  const error = await request(location, { json: 1 }).catch((error) => error)
  assert.deepEqual([error.code, error.sent, error.cause.code], ['ERR_NETWORK', false, 'ECONNREFUSED'])
  await assert.rejects(request('/', { json: 1 }), { code: 'ERR_NETWORK', sent: true })
})

test('a certificate is trusted only through network.ca or NODE_EXTRA_CA_CERTS', async (t) => {
  const server = await serve(t, ok, { protocol: 'https' })
  const selfSigned = certificate('self-signed.pem')
  for (const pem of [ca, [selfSigned, ca], selfSigned + ca, `\ufeff${ca.replaceAll('\n', '\r\n  ')}`]) {
    await get(t, server.url, { ca: pem })
  }
  for (const network of [{}, { ca: selfSigned }]) {
    await assert.rejects(get(t, server.url, network), { code: 'ERR_NETWORK', sent: false, message: /not trusted/ })
  }
  const NODE_EXTRA_CA_CERTS = fileURLToPath(new URL('../support/certificates/ca.pem', import.meta.url))
  assert.deepEqual(await getInChild(server.url, {}, { NODE_EXTRA_CA_CERTS }), { version: '1.1' })
  assert.throws(() => new Coordinator({ network: { ca: NODE_EXTRA_CA_CERTS } }), /network\.ca/)
})

test("the system's roots are trusted", needsLinux('SSL_CERT_FILE'), async (t) => {
  const server = await serve(t, ok, { protocol: 'https' })
  const SSL_CERT_FILE = fileURLToPath(new URL('../support/certificates/ca.pem', import.meta.url))
  assert.deepEqual(await getInChild(server.url, {}, { SSL_CERT_FILE }), { version: '1.1' })
})

for (const [identity, root] of [
  ['localhost', 'ca.pem'],
  ['self-signed', 'self-signed.pem'],
]) {
  test(`${root} as ca vouches for a server under its own names only`, async (t) => {
    const { port } = await serve(t, ok, { protocol: 'https', identity })
    const network = { ca: certificate(root), proxy: (await serveTunnel(t, port)).url }
    await get(t, `https://localhost:${port}`, network)
    const message = /certificate is for another name/
    await assert.rejects(get(t, `https://wrong.localhost:${port}`, network), { sent: false, message })
  })
}

test(
  "the system's proxy is used except for loopback, and an explicit one for everything",
  needsLinux('a connection to 0.0.0.0'),
  async (t) => {
    const [server, system, explicit] = await Promise.all(
      ['server', 'system', 'explicit'].map((name) => serve(t, (hit) => hit.reply([name]))),
    )
    // Linux takes this address to the same server, though it is not a loopback address.
    const far = `http://0.0.0.0:${server.port}/`
    const rows = [
      [far, {}, { HTTP_PROXY: system.url }, 'system'],
      [far, {}, { http_proxy: system.url }, 'system'],
      [far, {}, { HTTP_PROXY: system.url, NO_PROXY: '0.0.0.0' }, 'server'],
      [far, { proxy: false }, { HTTP_PROXY: system.url }, 'server'],
      [server.url, {}, { HTTP_PROXY: system.url }, 'server'],
      [
        server.url,
        { proxy: explicit.url.replace('//', '//me:p%40ss@') },
        { HTTP_PROXY: system.url, NO_PROXY: '*' },
        'explicit',
      ],
    ]
    for (const [url, network, env, expected] of rows) assert.deepEqual(await getInChild(url, network, env), [expected])
    assert.equal(system.hits[0].url, far)
    assert.equal(explicit.hits[0].headers['proxy-authorization'], `Basic ${btoa('me:p@ss')}`)
  },
)

test('a SOCKS5 proxy carries the request', async (t) => {
  const server = await serve(t, ok)
  const proxy = await serveTcp(t, async (socket) => {
    await once(socket, 'data')
    socket.write(Buffer.from([5, 0]))
    const [asked] = await once(socket, 'data')
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
    socket.pipe(connect(asked.readUInt16BE(asked.length - 2), '127.0.0.1').on('error', () => {})).pipe(socket)
  })
  const { status } = await get(t, server.url, { proxy: `socks5://127.0.0.1:${proxy.port}` })
  assert.deepEqual([status, proxy.sockets.length], [200, 1])
})

for (const [answer, message] of [
  ['HTTP/1.1 407 Who\r\n\r\n', /the proxy refused .* password/],
  ['HTTP/1.1 403 No\r\n\r\n', /the proxy refused .* could not reach the server/],
  ['', /the proxy broke off/],
]) {
  test(`a proxy that answers a tunnel with ${answer.trim() || 'nothing'} is named as the cause`, async (t) => {
    const server = await serve(t, ok, { protocol: 'https' })
    const proxy = await serveTcp(t, (socket) => socket.once('data', () => socket.end(answer)))
    await assert.rejects(get(t, server.url, { proxy: proxy.url }), { code: 'ERR_NETWORK', sent: false, message })
  })
}

test("a service's fetch that throws or gives nonsense fails that call alone", async (t) => {
  const cause = new Error('offline')
  const answers = [
    () => {
      throw cause
    },
    async () => 'nonsense',
    async () => Response.error(),
    async () => Response.json([1]),
  ]
  const { coord, request } = await builtIn(t, undefined, { service: { fetch: () => answers.shift()() } })
  await assert.rejects(request('/'), { code: 'ERR_NETWORK', sent: true, cause })
  await assert.rejects(request('/'), { name: 'TypeError', message: /fetch/ })
  await assert.rejects(request('/'), { code: 'ERR_NETWORK' })
  assert.deepEqual((await request('/')).data, [1])
  assert.equal(coord.stats().lanes.open.running, 0)
})
