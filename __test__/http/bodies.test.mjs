import assert from 'node:assert/strict'
import { test } from 'node:test'
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { builtIn, flood, overBothTransports } from '../support/transports.mjs'

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)))
const BOM = [0xef, 0xbb, 0xbf]

/** A server that answers with the body and headers that it was sent. */
async function echoing(connect, t) {
  const { request } = await connect(t, (hit) => hit.reply(hit.body, { headers: JSON.parse(hit.headers['x-echo']) }))
  return async (body, headers, call) =>
    (await request('/', { body, headers: { 'x-echo': JSON.stringify(headers) }, ...call })).data
}

overBothTransports((connect) => {
  test('data follows the Content-Type, however the server spells it', async (t) => {
    const echo = await echoing(connect, t)
    for (const [type, body, expected] of [
      ['application/json', '{"a":"é😀"}', { a: 'é😀' }],
      ['Application/JSON ; Charset="UTF-8"', '[1]', [1]],
      ['application/problem+json', 'null', null],
      ['application/json', bytes(BOM, '{}'), {}],
      ['application/json; charset=iso-8859-1', '"é"', 'é'],
      ['application/json', bytes('"', [0xff], '"'), '\ufffd'],
      ['application/json', '', undefined],
      ['text/plain', '', undefined],
      ['text/plain', bytes(BOM, 'é'), 'é'],
      ['TEXT/HTML;CHARSET=ISO-8859-1', bytes([0xe9, 0x80]), 'é€'],
      ['text/plain; format=flowed; charset="Shift_JIS";', bytes([0x82, 0xa0]), 'あ'],
      ['text/plain; charset=gbk', bytes([0xd6, 0xd0]), '中'],
      ['text/plain; charset=utf-16le', Buffer.from('ab', 'utf16le'), 'ab'],
      ['text/plain', Buffer.from('\ufeffé', 'utf16le'), 'é'],
      ['text/plain; charset=nonsense', 'é', 'é'],
      ['application/jsonl', '{}', bytes('{}')],
      [undefined, '{}', bytes('{}')],
    ]) {
      assert.deepEqual(await echo(body, { 'content-type': type }), expected, type)
    }
  })

  test('as overrules the Content-Type', async (t) => {
    const echo = await echoing(connect, t)
    assert.deepEqual(await echo('[1]', { 'content-type': 'text/html' }, { as: 'json' }), [1])
    assert.equal(await echo('[1]', { 'content-type': 'application/json' }, { as: 'text' }), '[1]')
    assert.deepEqual(await echo('[1]', { 'content-type': 'application/json' }, { as: 'bytes' }), bytes('[1]'))
    await assert.rejects(echo('<html>', {}, { as: 'json' }), { code: 'ERR_DECODE', sent: true })
  })

  test('an integer beyond 2^53 that fits 64 bits is a bigint', async (t) => {
    const echo = await echoing(connect, t)
    const text = `{"__proto__":9007199254740993,"a":[-9223372036854775808,18446744073709551615,9007199254740992,
      18446744073709551616,9007199254740993.0,"9007199254740993"]}`
    assert.deepEqual(Object.entries(await echo(text, {}, { as: 'json' })), [
      ['__proto__', 9007199254740993n],
      ['a', [-(2n ** 63n), 2n ** 64n - 1n, 2 ** 53, 2 ** 64, 2 ** 53, '9007199254740993']],
    ])
  })

  test('maxBytes counts decoded bytes, as they arrive', async (t) => {
    const echo = await echoing(connect, t)
    const packed = [gzipSync(Buffer.alloc(1_000)), { 'content-encoding': 'gzip' }]
    assert.equal((await echo(...packed, { maxBytes: 1_000 })).length, 1_000)
    await assert.rejects(echo(...packed, { maxBytes: 999 }), { code: 'ERR_BODY_TOO_LARGE' })

    const { server, request } = await connect(t, ({ res }) => flood(res))
    await assert.rejects(request('/', { maxBytes: 1 << 20, retry: 2 }), { code: 'ERR_BODY_TOO_LARGE' })
    await server.hits[0].closed
    assert.equal(server.hits.length, 1)
  })

  test('a reply to HEAD has no body, whatever its headers say', async (t) => {
    const headers = { 'content-length': '99999999999', 'content-encoding': 'gzip', 'content-type': 'application/json' }
    const { request } = await connect(t, (hit) => hit.reply(undefined, { headers }))
    assert.equal((await request('/', { method: 'HEAD' })).data, undefined)
  })

  test("maxBytes, decode and copy are each caller's own", async (t) => {
    const { server, request } = await connect(t)
    const read = (call) => request('/', { key: 'k', ttl: 60_000, ...call })
    const small = assert.rejects(read({ maxBytes: 2 }), { code: 'ERR_BODY_TOO_LARGE' })
    const calls = [read({ decode: ({ data }) => data.sort() }), read(), read({ copy: false }), read({ copy: false })]
    ;(await server.hit(0)).reply([3, 1, 2])
    const [sorted, own, shared, sharedToo] = (await Promise.all(calls)).map(({ data }) => data)
    await small
    assert.deepEqual(
      [sorted, own, shared],
      [
        [1, 2, 3],
        [3, 1, 2],
        [3, 1, 2],
      ],
    )
    assert.equal(shared, sharedToo)
    own.pop()
    const hit = await read()
    assert.deepEqual([hit.data, hit.source], [[3, 1, 2], 'cache'])
    await assert.rejects(read({ maxBytes: 2 }), { code: 'ERR_BODY_TOO_LARGE' })
    assert.equal(server.hits.length, 1)
  })

  test("changing a reply's bytes or headers changes nobody else's", async (t) => {
    const { request } = await connect(t, (hit) => hit.reply(bytes('abc'), { headers: { a: '1' } }))
    for (let round = 0; round < 3; round++) {
      const { data, headers } = await request('/', { key: 'k', ttl: 60_000 })
      assert.deepEqual([data, headers.get('a')], [bytes('abc'), '1'])
      data.fill(0)
      headers.set('a', '2')
    }
  })
})

test('every coding is undone, in any letter case and stacked', async (t) => {
  const echo = await echoing(builtIn, t)
  const text = 'hello '.repeat(20)
  // A frame of one raw block, since Node 20 cannot write zstd.
  const zstd = (body) =>
    bytes([0x28, 0xb5, 0x2f, 0xfd, 0x20, body.length, (body.length << 3) | 1, body.length >> 5, 0], body)
  for (const [coding, body] of [
    ['gzip', gzipSync(text)],
    ['GZip', gzipSync(text)],
    ['x-gzip', gzipSync(text)],
    ['gzip', bytes(gzipSync(text.slice(0, 9)), gzipSync(text.slice(9)))],
    ['gzip', bytes(gzipSync(text), '\r\n')],
    ['deflate', deflateSync(text)],
    ['deflate', deflateRawSync(text)],
    ['br', brotliCompressSync(text)],
    ['zstd', zstd(text)],
    ['deflate, identity,BR', brotliCompressSync(deflateSync(text))],
    [['gzip', 'zstd'], zstd(gzipSync(text))],
    ['utf-8', text],
  ]) {
    assert.equal(await echo(body, { 'content-encoding': coding }, { as: 'text' }), text, String(coding))
  }
})

test('any JSON body reads as JSON.parse reads it, but for big integers', async (t) => {
  const echo = await echoing(builtIn, t)
  const read = (text) => echo(text, {}, { as: 'json' })
  const rounded = (value) => {
    if (typeof value === 'bigint') return Number(value)
    if (typeof value !== 'object' || value === null) return value
    return Array.isArray(value)
      ? value.map(rounded)
      : Object.fromEntries(Object.entries(value).map(([name, part]) => [name, rounded(part)]))
  }
  const pieces = ['[', ']', '{"a":', '}', ',', '"', '\\', ' ', '-', '.5', 'e2', '0', '9007199254740993']
  const scraps = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((parts) => parts.join(''))
  const integer = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 64n - 1n })
  const property = fc.asyncProperty(fc.oneof(fc.json({ stringUnit: 'binary' }), scraps), integer, async (text, id) => {
    if (text.trim() === '') return assert.equal(await read(text), undefined)
    let expected
    try {
      expected = JSON.parse(text)
    } catch {
      return assert.rejects(read(text), { code: 'ERR_DECODE' })
    }
    assert.deepEqual(rounded(await read(text)), expected)
    const [first, second] = await read(`[${text},${id}]`)
    assert.deepEqual([rounded(first), second], [expected, id > 2n ** 53n || id < -(2n ** 53n) ? id : Number(id)])
  })
  await fc.assert(property, { seed: 1, numRuns: 500 })
})
