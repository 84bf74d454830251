import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { TLSSocket } from 'node:tls'
import { openCoordinator } from '../support/coordinator.mjs'
import { ca, certificate, serve, serveTcp } from '../support/server.mjs'
import { builtIn, overBothTransports } from '../support/transports.mjs'

const hex = (text) => Buffer.from(text, 'hex')
const answering = (reply) => (socket) => socket.once('data', () => socket.end(reply, 'latin1'))

test('folded and sloppy headers do not fail the reply', async (t) => {
  for (const [lines, value] of [
    ['A: 1;\r\n  2', /^1; +2$/],
    ['A : 1', /^1$/],
    ['no colon\r\nA: 1', /^1$/],
    ['Two words: 2\r\n: 3\r\nA: 1', /^1$/],
  ]) {
    const reply = `HTTP/1.1 200 OK\r\n${lines}\r\nContent-Length : 2\r\n\r\nok, and more`
    const { request } = await builtIn(t, answering(reply), { isRaw: true })
    const { data, headers } = await request('/', { as: 'text' })
    assert.equal(data, 'ok')
    assert.match(headers.get('a'), value)
  }
})

test('HTTP/1.1 header names go out in title case', async (t) => {
  const { server, request } = await builtIn(t, (hit) => hit.reply())
  await request('/', { headers: { authorization: 'a', 'x-api-key': 'b' } })
  for (const name of ['Authorization', 'X-Api-Key', 'Host']) assert.ok(server.hits[0].req.rawHeaders.includes(name))
})

test('a body may end with its TLS connection, unless it claimed to be longer', async (t) => {
  const identity = { cert: certificate('localhost.pem'), key: certificate('localhost.key') }
  for (const [rest, expected] of [
    ['\r\nhello', 'hello'],
    ['Content-Length: 6\r\n\r\nhello', 'ERR_NETWORK'],
    ['Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n', 'ERR_NETWORK'],
    ['A: half a head', 'ERR_NETWORK'],
  ]) {
    const { port } = await serveTcp(t, async (socket) => {
      const secure = new TLSSocket(socket, { isServer: true, ...identity })
      await once(secure, 'data')
      // Unlike `end`, this sends no close_notify.
      secure.write(`HTTP/1.1 200 OK\r\n${rest}`, () => secure.destroy())
    })
    const outcome = await openCoordinator(t, { network: { ca } })
      .request({ lane: 'open', url: `https://127.0.0.1:${port}`, as: 'text' })
      .catch((error) => error)
    assert.equal(outcome.code ?? outcome.data, expected)
  }
})

test('HTTP/2 has no statusText', async (t) => {
  const { server, coord } = await builtIn(t, (hit) => hit.reply(), { protocol: 'h2', network: { ca } })
  assert.equal((await coord.asFetch({})(server.url)).statusText, '')
})

overBothTransports((connect) => {
  test("statusText is the server's reason phrase", async (t) => {
    for (const line of ['200 OK', '200 ', '200 All is well', '400 Token expired']) {
      const { server, coord } = await connect(t, answering(`HTTP/1.1 ${line}\r\n\r\n`), { isRaw: true })
      const { status, statusText, redirected } = await coord.asFetch({})(server.url)
      assert.deepEqual([`${status} ${statusText}`, redirected], [line, false])
    }
  })

  test('text and JSON are read in the charset that they declare', async (t) => {
    const rows = [
      ['text/csv; header; charset=gbk', hex('d6d0'), '中'],
      ['text/plain; name=é (1).txt;; charset=gbk', hex('d6d0'), '中'],
      ['text/plain; a="b,c/d;charset=big5"; charset=gbk', hex('d6d0'), '中'],
      [['text/plain; charset=gbk', 'text/plain', '*/*'], hex('d6d0'), '中'],
      ['text/html, application/json', '[1]', [1]],
      ['application/json; charset=gbk', hex('22d6d022'), '中'],
      ['application/json; charset=gbk', '"中文"', '中文'],
      ['application/json; charset=utf-16le', Buffer.from('[1]', 'utf16le'), [1]],
      ['application/json; charset=utf-16', '[1]', [1]],
      ['application/json', Buffer.from('\ufeff"中"', 'utf16le'), '中'],
      ['application/json; charset=iso-2022-jp', '"\x1b$B$"\x1b(B"', 'あ'],
      // The second byte of this character is a backslash, which must not hide the end of the string.
      [
        'application/json; charset=shift_jis',
        Buffer.from('["\x95\x5c",9007199254740993]', 'latin1'),
        ['表', 9007199254740993n],
      ],
    ]
    const { request } = await connect(t, (hit, index) =>
      hit.reply(Buffer.from(rows[index][1]), { headers: { 'content-type': rows[index][0] } }),
    )
    for (const [type, , expected] of rows) assert.deepEqual((await request('/')).data, expected, String(type))
  })

  test('white space is no JSON at all, and is still text', async (t) => {
    const headers = { 'content-type': 'application/json' }
    const { request } = await connect(t, (hit) => hit.reply(' \r\n', { headers }))
    for (const as of [undefined, 'json']) assert.equal((await request('/', { as })).data, undefined)
    assert.equal((await request('/', { as: 'text' })).data, ' \r\n')
  })

  test('JSON with too many objects and arrays is refused before it is parsed', async (t) => {
    const headers = { 'content-type': 'application/json' }
    // It is broken at its first byte, so ERR_DECODE shows cheaply that it reached the parser.
    const { request } = await connect(t, (hit) => {
      const [, count, status = 200] = hit.url.split('/')
      hit.reply(`!"[{"${'['.repeat(count)}`, { status: Number(status), headers })
    })
    await assert.rejects(request('/4000000'), { code: 'ERR_DECODE' })
    await assert.rejects(request('/4000001', { maxBytes: 5e6 }), { code: 'ERR_BODY_TOO_LARGE', message: /arrays/ })
    await assert.rejects(request('/4000001', { maxBytes: 16 * 4_000_001 }), { code: 'ERR_DECODE' })
    await assert.rejects(request('/4000001/500', { maxBytes: 5e6 }), { status: 500, data: undefined })
  })

  test('a redirect to another origin keeps the standard headers that hold no secret', async (t) => {
    const other = await serve(t, (hit) => hit.reply())
    const { request } = await connect(t, (hit) => hit.reply('', { status: 307, headers: { location: other.url } }))
    const names = ['user-agent', 'content-language', 'if-match', 'cache-control', 'last-event-id', 'idempotency-key']
    const kept = Object.fromEntries(names.map((name) => [name, 'kept']))
    for (const headers of [kept, { ...kept, 'x-token': 'secret' }]) {
      await request('/', { method: 'PUT', body: 'x', headers })
      const arrived = other.hits.at(-1).headers
      for (const name of names) assert.equal(arrived[name], 'kept', name)
      assert.equal(arrived['x-token'], undefined)
    }
  })
})
