import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { openCoordinator } from '../support/coordinator.mjs'
import { range } from '../support/scene.mjs'
import { builtIn } from '../support/transports.mjs'

const answerWith = (reply) => (socket) => socket.once('data', () => socket.write(reply))
const NO_CONTENT = answerWith('HTTP/1.1 204 No Content\r\n\r\n')
const raw = (t, handle) => builtIn(t, handle, { isRaw: true })
const headers = (count) => range(count).map((index) => [`x-${index}`, '1'])

test('a URL may take 65,534 bytes with its query, and no more', async (t) => {
  const { server, request } = await raw(t, NO_CONTENT)
  const ofLength = (length) => ({ query: { q: 'a'.repeat(length - `${server.url}/?q=`.length) } })
  assert.equal((await request('/', ofLength(65_534))).status, 204)
  await assert.rejects(request('/', ofLength(65_535)), { name: 'TypeError', message: /65534 bytes/ })
})

test('a call may have 1,000 headers, and no more', async (t) => {
  const { request } = await raw(t, NO_CONTENT)
  assert.equal((await request('/', { headers: headers(1_000) })).status, 204)
  await assert.rejects(request('/', { headers: headers(1_001) }), { name: 'TypeError', message: /1000 headers/ })
})

test('a reply may have 1,000 headers, and no more', async (t) => {
  const read = async (count) => {
    const lines = headers(count).map(([name, value]) => `${name}: ${value}\r\n`)
    return (await raw(t, answerWith(`HTTP/1.1 204 No Content\r\n${lines.join('')}\r\n`))).request('/')
  }
  assert.equal([...(await read(1_000)).headers].length, 1_000)
  await assert.rejects(read(1_001), { code: 'ERR_NETWORK' })
})

test('a body may be compressed five times over, and no more', async (t) => {
  const { request } = await builtIn(t, ({ url, reply }) => {
    const codings = range(Number(url.slice(1))).map(() => 'gzip')
    const body = codings.reduce((bytes) => gzipSync(bytes), 'hello')
    reply(body, { headers: { 'content-encoding': codings.join() } })
  })
  assert.equal((await request('/5', { as: 'text' })).data, 'hello')
  await assert.rejects(request('/6'), { code: 'ERR_DECODE', message: /5 times/ })
})

test('an error reply keeps a body of 8 MiB, and drops a larger one', async (t) => {
  const { request } = await builtIn(t, ({ url, reply }) => reply(Buffer.alloc(Number(url.slice(1))), { status: 400 }))
  const failure = (bytes) => request(`/${bytes}`).catch(({ status, data }) => [status, data?.length])
  assert.deepEqual(await failure(8 << 20), [400, 8 << 20])
  assert.deepEqual(await failure((8 << 20) + 1), [400, undefined])
})

test('the 10,000 latest cooldowns are kept', async (t) => {
  const coord = openCoordinator(t)
  const read = (key, operation) => coord.run({ key: [key], cooldown: 3_600_000, operation }).catch((error) => error)
  await Promise.all(range(10_001).map((key) => read(key, () => Promise.reject('failed'))))
  assert.deepEqual([await read(0, () => 'tried'), await read(1, () => 'tried')], ['tried', 'failed'])
})

test('an invalidation finds its keys in a cache of any size', async (t) => {
  const coord = openCoordinator(t, { cache: { maxEntries: Infinity } })
  await Promise.all(range(30_000).map((n) => coord.run({ key: [n % 3, n], ttl: 3_600_000, operation: () => n })))
  coord.invalidate([1])
  assert.equal(coord.stats().cache.entries, 20_000)
})
