import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { test } from 'node:test'
import { setImmediate } from 'node:timers/promises'
import { brotliCompressSync, constants, deflateSync, gzipSync } from 'node:zlib'
import { inChild, needsLinux } from '../support/child.mjs'
import { fakeTime } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { builtIn, flood, hurry, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')))
const repeat = (part, count) => Buffer.concat(Array(count).fill(part))
const OK = 'HTTP/1.1 200 OK\r\nConnection: close\r\n'
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`
const WHOLE = `${CHUNKED}2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n`
const encoded = (coding, body) =>
  bytes(`${OK}Content-Encoding: ${coding}\r\nContent-Length: ${body.length}\r\n\r\n`, body)
const GZIP = gzipSync('hello')

/** `outcomes()` gives the text or the error code of a request, a stream and a download. */
async function against(t, act, options) {
  const { coord, request, stream, download } = await builtIn(t, (socket) => socket.once('data', () => act(socket)), {
    isRaw: true,
    ...options,
  })
  const folder = temporaryFolder(t)
  const to = join(folder, 'file')
  return async () => {
    const calls = [
      request('/', { as: 'bytes' }).then(({ data }) => data),
      stream('/').then(({ body }) => buffer(body)),
      download('/', { to }).then(() => readFileSync(to)),
    ]
    const outcomes = await Promise.all(calls.map((call) => call.then(String, (error) => error.code)))
    assert.equal(coord.stats().lanes.open.running, 0)
    assert.deepEqual(readdirSync(folder), outcomes[2].startsWith('ERR_') ? [] : ['file'])
    return outcomes
  }
}
const thrice = (outcome) => [outcome, outcome, outcome]

for (const [name, reply, expected] of [
  ['something other than HTTP', 'SSH-2.0\r\n\r\n', 'ERR_NETWORK'],
  ['a status of four digits', 'HTTP/1.1 2000 OK\r\n\r\n', 'ERR_NETWORK'],
  ['a switch of protocols', 'HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n', 'ERR_HTTP'],
  ['early hints', `HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n${WHOLE}`, 'hello'],
  ['HTTP/1.0 with bare line feeds', 'HTTP/1.0 200\nA: \xff\n\nhello', 'hello'],
  ['a null in a header', `${OK}A: \0\r\n\r\n`, 'ERR_NETWORK'],
  ['a header of 64 KiB', `${OK}A: ${'a'.repeat(1 << 16)}\r\n\r\nhello`, 'hello'],
  ['a header of 2 MiB', `${OK}A: ${'a'.repeat(2 << 20)}\r\n\r\nhello`, 'ERR_NETWORK'],
  ['a header name of 64 KiB', `${OK}${'a'.repeat(1 << 16)}: a\r\n\r\nhello`, 'ERR_NETWORK'],
  ['500 headers', `${OK}${'A: b\r\n'.repeat(500)}\r\nhello`, 'hello'],
  ['50,000 headers', `${OK}${'A: b\r\n'.repeat(50_000)}\r\nhello`, 'ERR_NETWORK'],
  ['a length that is too long', `${OK}Content-Length: 6\r\n\r\nhello`, 'ERR_NETWORK'],
  ['a length that is too short', `${OK}Content-Length: 4\r\n\r\nhello`, 'hell'],
  ['a negative length', `${OK}Content-Length: -5\r\n\r\nhello`, 'ERR_NETWORK'],
  ['a length beyond 64 bits', `${OK}Content-Length: ${'9'.repeat(30)}\r\n\r\nhello`, 'ERR_NETWORK'],
  ['two lengths that differ', `${OK}Content-Length: 4\r\nContent-Length: 5\r\n\r\nhello`, 'ERR_NETWORK'],
  ['a length beside chunks', WHOLE.replace('Transfer', 'Content-Length: 99999999999\r\nTransfer'), 'hello'],
  ['chunk extensions and trailers', `${CHUNKED}5;a=b\r\nhello\r\n0\r\nA: b\r\n\r\n`, 'hello'],
  ['a chunk size that is no number', `${CHUNKED}z\r\nhello\r\n0\r\n\r\n`, 'ERR_NETWORK'],
  ['a chunk size beyond 64 bits', `${CHUNKED}${'f'.repeat(20)}\r\nhello`, 'ERR_NETWORK'],
  ['a chunk longer than its size', `${CHUNKED}2\r\nhello\r\n0\r\n\r\n`, 'ERR_NETWORK'],
  ['gzip that is cut short', encoded('gzip', GZIP.subarray(0, -9)), 'ERR_DECODE'],
  ['gzip with a wrong checksum', encoded('gzip', bytes(GZIP.subarray(0, -8), 'xxxx', GZIP.subarray(-4))), 'ERR_DECODE'],
  ['gzip on a connection that is cut', encoded('gzip', GZIP).subarray(0, -9), 'ERR_NETWORK'],
  ['deflate that is cut short', encoded('deflate', deflateSync('hello').subarray(0, -6)), 'ERR_DECODE'],
  ['brotli that is cut short', encoded('br', brotliCompressSync('hello').subarray(0, -2)), 'ERR_DECODE'],
  ['zstd that is cut short', encoded('zstd', bytes('\x28\xb5\x2f\xfd\x20\x05\x29\0\0hel')), 'ERR_DECODE'],
  ...['gzip', 'deflate', 'br', 'zstd'].map((coding) => [
    `junk as ${coding}`,
    encoded(coding, '\xff'.repeat(9)),
    'ERR_DECODE',
  ]),
  ['a hundred codings', encoded(Array(100).fill('gzip').join(), GZIP), 'ERR_DECODE'],
]) {
  test(`${name} gives ${expected}`, async (t) => {
    const outcomes = await against(t, (socket) => socket.end(bytes(reply)))
    assert.deepEqual(await outcomes(), thrice(expected))
  })
}

test('a reset or a close after any byte of a reply is ERR_NETWORK', async (t) => {
  let length
  let end
  const outcomes = await against(t, (socket) => socket.write(WHOLE.slice(0, length), () => socket[end]()))
  for (end of ['resetAndDestroy', 'end']) {
    for (length = 0; length < WHOLE.length; length++)
      assert.deepEqual(await outcomes(), thrice('ERR_NETWORK'), `${length}`)
  }
})

test('a reset on connecting, in the handshake or during an upload is ERR_NETWORK', async (t) => {
  const reset = (socket) => socket.resetAndDestroy()
  for (const onSocket of [reset, (socket) => socket.once('data', () => reset(socket))]) {
    const { server, request } = await builtIn(t, onSocket, { isRaw: true })
    await assert.rejects(request(server.url.replace('http', 'https')), { code: 'ERR_NETWORK', sent: false })
    for (const body of [Buffer.alloc(8 << 20), new Blob([Buffer.alloc(8 << 20)])]) {
      await assert.rejects(request('/', { body }), { code: 'ERR_NETWORK' })
    }
  }
})

test('a stall at any stage is ERR_TIMEOUT', async (t) => {
  const { clock, advance } = fakeTime(t)
  for (const length of [0, 10, CHUNKED.length, WHOLE.length - 5]) {
    let stalled = 0
    const outcomes = await against(t, (socket) => socket.write(WHOLE.slice(0, length), () => stalled++), { clock })
    assert.deepEqual(await hurry(() => stalled === 3 && advance(1_000), outcomes()), thrice('ERR_TIMEOUT'))
  }
})

test('a compressed reply that drips a byte at a time is read whole', async (t) => {
  const outcomes = await against(t, async (socket) => {
    socket.setNoDelay()
    for (const byte of encoded('deflate, br, gzip', gzipSync(brotliCompressSync(deflateSync('hello'))))) {
      await setImmediate(socket.write(Buffer.of(byte)))
    }
  })
  assert.deepEqual(await outcomes(), thrice('hello'))
})

test('a length far past maxBytes is refused before any body comes', async (t) => {
  const { request } = await builtIn(t, ({ res }) => res.writeHead(200, { 'content-length': 2 ** 50 }).flushHeaders())
  await assert.rejects(request('/'), { code: 'ERR_BODY_TOO_LARGE' })
})

test('codings that unpack for ever and give nothing hold up no other call', async (t) => {
  const nothing = gzipSync(repeat(gzipSync(repeat(gzipSync(repeat(gzipSync(''), 10_000)), 10_000)), 100))
  const headers = { 'content-encoding': 'gzip, gzip, gzip, gzip' }
  const server = await serve(t, (hit) => (hit.url === '/' ? hit.reply(nothing, { headers }) : hit.reply([1])))
  const script = async ({ Coordinator, url }) => {
    const coord = new Coordinator({ lanes: { open: {} } })
    const endless = coord.request({ lane: 'open', url }).catch(({ code }) => code)
    for (let count = 0; count < 5; count++) await coord.request({ lane: 'open', url: `${url}/other` })
    coord.close()
    return endless
  }
  assert.equal(await inChild(script, { url: server.url }), 'ERR_CLOSED')
})

test('a bomb is refused in bounded memory', needsLinux('ulimit'), async (t) => {
  const zeros = Buffer.alloc(16 << 20)
  const gigabyte = repeat(gzipSync(zeros), 64)
  const zstd = (window) => bytes(`\x28\xb5\x2f\xfd\0${window}`, repeat(bytes('\x02\0\x10\0'), 8_192), '\x01\0\0')
  const params = { [constants.BROTLI_PARAM_QUALITY]: 3 }
  const largeWindow = { ...params, [constants.BROTLI_PARAM_LARGE_WINDOW]: 1, [constants.BROTLI_PARAM_LGWIN]: 30 }
  const bombs = [
    ['gzip', gigabyte, 'ERR_BODY_TOO_LARGE'],
    ['gzip, gzip', gzipSync(gigabyte), 'ERR_BODY_TOO_LARGE'],
    ['br', brotliCompressSync(repeat(zeros, 5), { params }), 'ERR_BODY_TOO_LARGE'],
    ['br', brotliCompressSync(zeros, { params: largeWindow }), 'ERR_DECODE'],
    ['zstd', zstd('\x58'), 'ERR_BODY_TOO_LARGE'],
    ['zstd', zstd('\xa0'), 'ERR_DECODE'],
    ['gzip', gigabyte, 'ERR_BODY_TOO_LARGE'],
  ]
  const server = await serve(t, (hit, index) =>
    hit.reply(bombs[index][1], { headers: { 'content-encoding': bombs[index][0] } }),
  )
  const script = async ({ Coordinator, url, count }) => {
    const coord = new Coordinator()
    const codes = []
    while (codes.length < count) {
      // The last has no limit but the memory itself.
      const maxBytes = codes.length === count - 1 ? Infinity : undefined
      codes.push(
        await coord.request({ lane: 'write', url, maxBytes }).then(
          () => 'read',
          ({ code }) => code,
        ),
      )
    }
    return codes
  }
  const status = await inChild(({ require }) => require('node:fs').readFileSync('/proc/self/status', 'utf8'))
  const kibibytes = Number(/VmData:\s*(\d+)/.exec(status)[1]) + (448 << 10)
  const codes = await inChild(script, { url: server.url, count: bombs.length }, { shell: `ulimit -d ${kibibytes}` })
  assert.deepEqual(
    codes,
    bombs.map(([, , code]) => code),
  )
})

overBothTransports((connect) => {
  test('an error reply whose body never ends is still that error', async (t) => {
    const { request } = await connect(t, ({ res }) => flood(res.writeHead(500)))
    await assert.rejects(request('/'), { status: 500, data: undefined })
  })

  test('JSON nested 100,000 deep is read, cached and copied', async (t) => {
    const depth = 100_000
    const headers = { 'content-type': 'application/json' }
    const { request } = await connect(t, (hit) => {
      const [, leaf, status] = hit.url.split('/')
      hit.reply('[{"a":'.repeat(depth / 2) + leaf + '}]'.repeat(depth / 2), { status: Number(status), headers })
    })
    for (const leaf of [1, 2n ** 60n]) {
      const replies = []
      for (let count = 0; count < 3; count++) replies.push(await request(`/${leaf}/200`, { key: [leaf], ttl: 60_000 }))
      replies.push(await request(`/${leaf}/400`).catch((error) => error))
      for (let { data } of replies) {
        for (let level = 0; level < depth / 2; level++) data = data[0].a
        assert.equal(data, leaf)
      }
    }
  })
})
