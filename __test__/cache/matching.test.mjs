// Which keyed HTTP calls ask the same question.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { builtIn, temporaryFolder } from '../support/transports.mjs'

const KEYED = { key: 'k', ttl: 60_000 }
const TRACING = ['traceparent', 'tracestate', 'baggage', 'sentry-trace', 'X-Request-Id', 'x-correlation-id']
const LONG = 'x'.repeat(1_000)

const numbered = (t) => builtIn(t, (hit, index) => hit.reply(index))
const tracing = (value) => Object.fromEntries(TRACING.map((name) => [name, value]))

function form(fields) {
  const body = new FormData()
  for (const [name, value] of Object.entries(fields)) body.set(name, value)
  return body
}

const EQUAL = {
  'the order of query names': [{ query: { a: 1, b: 2 } }, { query: { b: 2, a: 1 } }],
  'where the query is written': [{ url: '/?a=1', query: { b: 2 } }, { url: '/?b=2&a=1' }],
  'a fragment': [{ url: '/#one' }, { url: '/#two' }],
  'the order of JSON fields': [{ json: { a: 1, b: [{ c: 1, d: 2 }] } }, { json: { b: [{ d: 2, c: 1 }], a: 1 } }],
  'the order of fields in a long body': [{ json: { a: LONG, b: 1 } }, { json: { b: 1, a: LONG } }],
  'the order and case of header names': [{ headers: { A: '1', b: '2' } }, { headers: { B: '2', a: '1' } }],
  'tracing headers': [{ headers: tracing('1') }, { headers: tracing('2') }],
  'which object holds a form': [{ body: form({ a: '1' }) }, { body: form({ a: '1' }) }],
  'which object holds the bytes': [{ body: Uint8Array.of(1, 2) }, { body: Buffer.of(0, 1, 2).subarray(1) }],
}

const UNEQUAL = {
  path: [{ url: '/a' }, { url: '/b' }],
  method: [{ method: 'GET' }, { method: 'POST' }],
  'query value': [{ query: { page: 1 } }, { query: { page: 2 } }],
  "order of one name's values": [{ query: { sort: ['a', 'b'] } }, { query: { sort: ['b', 'a'] } }],
  'order in a JSON array': [{ json: [{ a: 1 }, { b: 1 }] }, { json: [{ b: 1 }, { a: 1 }] }],
  'type in JSON': [{ json: { id: 1 } }, { json: { id: '1' } }],
  'last digit of a 64-bit id': [{ json: { id: 2n ** 62n } }, { json: { id: 2n ** 62n + 1n } }],
  'end of a long body': [{ body: `${LONG}a` }, { body: `${LONG}b` }],
  'header value': [{ headers: { authorization: 'work' } }, { headers: { authorization: 'home' } }],
  'place of a value': [{ headers: { a: '1' } }, { query: { a: 1 } }],
  'form field': [{ body: form({ a: '1' }) }, { body: form({ a: '2' }) }],
  'URL-encoded field': [{ body: new URLSearchParams('a=1') }, { body: new URLSearchParams('a=2') }],
}

for (const [difference, [one, other]] of Object.entries(EQUAL)) {
  test(`requests that differ only in ${difference} share a flight and an entry`, async (t) => {
    const { request } = await numbered(t)
    const read = async (call) => (await request('/', { ...KEYED, ...call })).source
    assert.deepEqual([await Promise.all([read(one), read(other)]), await read(other)], [['network', 'joined'], 'cache'])
  })
}

for (const [difference, calls] of Object.entries(UNEQUAL)) {
  test(`requests with another ${difference} have an entry each under one key`, async (t) => {
    const { request } = await numbered(t)
    const readBoth = () => Promise.all(calls.map(async (call) => (await request('/', { ...KEYED, ...call })).data))
    const first = await readBoth()
    assert.deepEqual([first.toSorted(), await readBoth()], [[0, 1], first])
  })
}

for (const [name, body] of Object.entries({ 'a Blob': new Blob(['a']), 'a file': form({ a: new Blob(['a']) }) })) {
  test(`a request that sends ${name} shares with none, unless the key alone decides`, async (t) => {
    const { coord, request, server } = await numbered(t)
    const sendTwice = (call) => Promise.all([1, 2].map(() => request('/', { ...KEYED, body, ...call })))
    await sendTwice()
    assert.deepEqual([server.hits.length, coord.stats().cache.entries], [2, 0])
    await sendTwice({ match: 'key' })
    assert.deepEqual([server.hits.length, coord.stats().cache.entries], [3, 1])
  })
}

test("with match: 'key' the key alone decides, and calls without it stay apart", async (t) => {
  const { request } = await numbered(t)
  const read = async (signature, match) => (await request('/', { ...KEYED, query: { signature }, match })).data
  assert.deepEqual([await read(1, 'key'), await read(2, 'key'), await read(2, 'request')], [0, 0, 1])
})

test('new credentials for the same account keep its entries', async (t) => {
  const { coord, request } = await numbered(t)
  const account = coord.login('me', { services: ['api'], headers: { authorization: 'old' } })
  await request('/', KEYED)
  account.update({ authorization: 'new' })
  assert.equal((await request('/', KEYED)).source, 'cache')
})

test('an invalidation covers every request under its key, and those on their way', async (t) => {
  const { coord, request, server } = await builtIn(t)
  const reads = [{ query: { page: 1 } }, { json: { page: 2 } }, { match: 'key' }].map((call) =>
    request('/', { ...KEYED, ...call }),
  )
  for (const index of [0, 1, 2]) (await server.hit(index)).reply(index)
  await Promise.all(reads)
  const late = request('/late', KEYED)
  assert.equal(coord.stats().cache.entries, 3)
  coord.invalidate('k')
  ;(await server.hit(3)).reply(3)
  await late
  assert.equal(coord.stats().cache.entries, 0)
})

test("one request's cooldown leaves the others under its key alone", async (t) => {
  const { request } = await builtIn(t, (hit) => hit.reply(1, { status: hit.url === '/bad' ? 404 : 200 }))
  await assert.rejects(request('/bad', { key: 'k', cooldown: 60_000 }), { status: 404 })
  assert.equal((await request('/good', { key: 'k', cooldown: 60_000 })).data, 1)
})

test('keyed downloads share only when their requests are equal, or the key alone decides', async (t) => {
  const { download, server } = await numbered(t)
  const to = join(temporaryFolder(t), 'file')
  const hitsFor = async (urls, match) => {
    await Promise.all(urls.map((url) => download(url, { key: 'k', to, match })))
    return server.hits.splice(0).length
  }
  const urls = ['/?a=1&b=2', '/?b=2&a=1', '/?a=2']
  assert.deepEqual([await hitsFor(urls), await hitsFor(urls, 'key')], [2, 1])
})

test('reads that have been hits many times stay apart, and go out whole once their entries have gone', async (t) => {
  const { coord, request } = await builtIn(t, ({ url, reply }) => reply([url]))
  const reads = [
    ['/a'],
    ['/a', { query: { b: 1 } }],
    ['/ab=1'],
    ['/a', { as: 'text' }],
    ['/a', { headers: { x: '1' } }],
  ]
  const expected = [['/a'], ['/a?b=1'], ['/ab=1'], '["/a"]', ['/a']]
  for (const source of ['network', 'cache', 'cache', 'network', 'cache']) {
    if (source === 'network') coord.invalidate('k')
    for (const [index, [path, more]] of reads.entries()) {
      const reply = await request(path, { ...KEYED, ...more })
      assert.deepEqual([reply.data, reply.source], [expected[index], source])
    }
  }
})
