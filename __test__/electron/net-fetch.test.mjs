// The tests of HTTP also run over `netFetch`. These are for what is particular to it.

import assert from 'node:assert/strict'
import { getEventListeners, once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { netFetch } from 'arkme-coordinator/electron'
import { settle, until } from '../support/coordinator.mjs'
import { net, Session } from '../support/electron/net.mjs'
import { serve, serveTcp } from '../support/server.mjs'
import { builtIn, flood, refusingUrl, temporaryFolder } from '../support/transports.mjs'

const fetch = netFetch(net)
const through = (t, handle, fetch) => builtIn(t, handle, { service: { fetch } })
const redirect = (hit, location, status = 307) => hit.reply('', { status, headers: { location } })

test('a call with credentials follows a redirect, which net.fetch cannot, and neither sends a write twice', async (t) => {
  const handle = (hit) => (hit.url === '/send' ? redirect(hit, '/sent', 303) : hit.reply([hit.headers['x-token']]))
  for (const [own, expected] of [
    [fetch, ['secret']],
    [net.fetch, 'ERR_REDIRECT'],
  ]) {
    const { server, coord, request } = await through(t, handle, own)
    coord.login('a', { services: ['api'], headers: { 'x-token': 'secret' } })
    const outcome = await request('/send', { json: 1, retry: 2 }).catch((error) => error)
    assert.deepEqual(outcome.data ?? outcome.code, expected)
    assert.equal(server.hits.filter(({ method }) => method === 'POST').length, 1)
  }
})

for (const [name, own] of Object.entries({ netFetch: fetch, 'net.fetch': net.fetch })) {
  test(`over ${name}, a download whose redirect moves is not made of two files`, async (t) => {
    let isCut = false
    const handle = (hit) => {
      const headers = { etag: '"same"', 'content-length': 8 }
      if (hit.url === '/latest') return redirect(hit, isCut ? '/b' : '/a')
      if (hit.url === '/a') return hit.res.writeHead(200, headers).write('AAAA')
      if (hit.headers.range === undefined) return hit.reply('BBBBBBBB', { headers })
      hit.reply('BBBB', { status: 206, headers: { etag: '"same"', 'content-range': 'bytes 4-7/8' } })
    }
    const { server, download } = await through(t, handle, own)
    const to = join(temporaryFolder(t), 'file')
    const onProgress = ({ received }) => {
      if (received === 4 && !isCut) server.hits.at(-1).res.destroy(void (isCut = true))
    }
    await download('/latest', { to, retry: 2, onProgress })
    assert.equal(readFileSync(to, 'utf8'), 'BBBBBBBB')
  })
}

test('a redirect that Chromium refuses is ERR_REDIRECT, and later ones are still followed', async (t) => {
  const targets = { '/unsafe': 'file:///nowhere', '/safe': '/end' }
  const { request } = await through(
    t,
    (hit) => (hit.url in targets ? redirect(hit, targets[hit.url]) : hit.reply([1])),
    fetch,
  )
  await assert.rejects(request('/unsafe'), { code: 'ERR_REDIRECT' })
  assert.deepEqual((await request('/safe')).data, [1])
})

test("the session's cookies and cache stay out unless asked for", async (t) => {
  const headers = { 'set-cookie': 'id=1', 'cache-control': 'max-age=60' }
  for (const [options, cookies] of [
    [{}, [undefined, undefined]],
    [{ credentials: 'include' }, ['old=1', 'id=1']],
    [{ cache: 'default' }, [undefined]],
  ]) {
    const session = Object.assign(new Session(), { cookie: 'old=1' })
    const { server, request } = await through(
      t,
      (hit) => hit.reply([1], { headers }),
      netFetch(net, { session, ...options }),
    )
    assert.deepEqual([(await request('/')).data, (await request('/')).data], [[1], [1]])
    assert.deepEqual(
      server.hits.map((hit) => hit.headers.cookie),
      cookies,
    )
  }
})

test('a small body states its length, a large file goes in chunks, and an empty stream is sent', async (t) => {
  const server = await serve(t, (hit) => hit.reply(''))
  const large = Buffer.alloc(3 << 20, 'abcdefg')
  const streamOf = (text) => new Blob([text]).stream()
  for (const [body, sent, length, headers] of [
    ['é', 'é', '2'],
    [new Blob(['small']), 'small', '5'],
    [large, large, `${large.length}`],
    [new Blob([large]), large, undefined],
    [streamOf('known'), 'known', '5', { 'content-length': '5', host: 'ignored' }],
    [streamOf('unknown'), 'unknown', undefined],
    [streamOf(''), '', '0'],
  ]) {
    await (await fetch(server.url, { method: 'PUT', body, headers })).text()
    assert.ok(server.hits.at(-1).body.equals(Buffer.from(sent)))
    assert.equal(server.hits.at(-1).headers['content-length'], length)
  }
})

/** Resolves when the count has stopped growing. */
async function whenStill(count) {
  for (let last, turns = 0; turns < 500; last = count(), await settle()) turns = count() === last ? turns + 1 : 0
}

test('an upload is read no faster than it is sent, and no further once the server has answered', async (t) => {
  const server = await serveTcp(t, () => {})
  const state = { bytes: 0, isCancelled: false }
  const body = new ReadableStream({
    pull(controller) {
      assert.ok((state.bytes += 1 << 20) < 200 << 20, 'it was read without waiting')
      controller.enqueue(new Uint8Array(1 << 20))
    },
    cancel: () => void (state.isCancelled = true),
  })
  const response = fetch(server.url, { method: 'POST', body })
  await until(() => server.sockets.length > 0)
  await whenStill(() => state.bytes)
  server.sockets[0].write('HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nno')
  assert.deepEqual([(await response).status, await (await response).text()], [413, 'no'])
  await until(() => state.isCancelled)
})

test('a reply is read no faster than it is used, and cancelling it closes the connection', async (t) => {
  const server = await serve(t)
  const response = fetch(server.url)
  const { res, closed } = await server.hit(0)
  const sent = flood(res)
  await whenStill(() => Math.min(sent.bytes, 200 << 20))
  assert.ok(sent.bytes < 200 << 20)
  await (await response).body.cancel()
  await closed
})

test('a body that breaks is not sent as if it were whole', async (t) => {
  const server = await serveTcp(t, () => {})
  let controller
  const body = new ReadableStream({ start: (it) => (controller = it).enqueue(Buffer.from('part')) })
  const rejected = assert.rejects(fetch(server.url, { method: 'POST', body }), /broken/)
  await until(() => server.sockets.length > 0)
  let received = ''
  server.sockets[0].on('data', (bytes) => (received += bytes).includes('part') && controller.error(new Error('broken')))
  await Promise.all([rejected, once(server.sockets[0], 'close')])
  assert.doesNotMatch(received, /\r\n0\r\n/)
})

test('an abort fails the reply or its body with the reason, and no listener is left', async (t) => {
  const server = await serve(t, (hit) =>
    hit.url === '/whole' ? hit.reply('a') : hit.url === '/part' && hit.res.write('a'),
  )
  const controller = new AbortController()
  const get = (path) => fetch(server.url + path, { signal: controller.signal })
  await (await get('/whole')).text()
  assert.equal(getEventListeners(controller.signal, 'abort').length, 0)
  const waiting = [(await get('/part')).text(), get('/silent')]
  await server.hit(2)
  controller.abort(new Error('enough'))
  await Promise.all([...waiting, get('/late')].map((promise) => assert.rejects(promise, /enough/)))
  await Promise.all(server.hits.map(({ closed }) => closed))
  assert.equal(server.hits.length, 3)
})

test('a header in UTF-8 and a status that Response refuses are passed on', async (t) => {
  const server = await serveTcp(t, (socket) => socket.end('HTTP/1.1 999 Odd\r\nx-name: 報告.pdf\r\n\r\n'))
  const { status, ok, headers } = await fetch(server.url)
  assert.deepEqual([status, ok, Buffer.from(headers.get('x-name'), 'latin1').toString()], [999, false, '報告.pdf'])
})

test("Chromium's name for a failure is the code of the cause", async (t) => {
  const { request } = await through(t, undefined, fetch)
  const { code, cause } = await request(await refusingUrl(t)).catch((error) => error)
  assert.deepEqual([code, cause.code], ['ERR_NETWORK', 'ERR_CONNECTION_REFUSED'])
})

test('bad input is refused with its cause', () => {
  assert.throws(() => netFetch(net.fetch), /net.request must be a function/)
  assert.throws(() => netFetch(net, { partition: 'a' }), /unknown option 'partition'/)
  assert.throws(() => netFetch(net, { credentials: true }), /credentials must be one of 'omit', 'include'/)
  assert.throws(() => netFetch(net, { cache: 'none' }), /cache must be one of/)
})
