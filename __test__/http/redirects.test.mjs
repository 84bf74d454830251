import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ca, serve } from '../support/server.mjs'
import { builtIn, overBothTransports } from '../support/transports.mjs'

/** Redirects to the query's `to`, with its `status`. */
function redirecting(hit) {
  const query = new URLSearchParams(hit.url.split('?')[1])
  if (!query.has('to')) return hit.reply({ at: hit.url })
  hit.reply('moved', { status: Number(query.get('status') ?? 302), headers: { location: query.get('to') } })
}
const to = (url) => `?to=${encodeURIComponent(url)}`

overBothTransports((connect) => {
  test('a redirect keeps or drops the method and body as in fetch', async (t) => {
    const { server, request } = await connect(t, redirecting)
    for (const [status, method, next] of [
      [301, 'POST', 'GET'],
      [302, 'POST', 'GET'],
      [302, 'PUT', 'PUT'],
      [303, 'PUT', 'GET'],
      [307, 'POST', 'POST'],
      [308, 'POST', 'POST'],
    ]) {
      for (const body of ['text', new Blob(['text'], { type: 'text/plain' })]) {
        assert.deepEqual((await request('/a/b', { method, body, query: { status, to: '../end' } })).data, {
          at: '/end',
        })
        const hit = server.hits.at(-1)
        assert.deepEqual([hit.method, String(hit.body)], [next, next === 'GET' ? '' : 'text'])
        assert.equal('content-type' in hit.headers, next !== 'GET')
        assert.equal(hit.headers.referer, undefined)
      }
    }
  })

  test("redirect: 'error' refuses, and so does a loop", async (t) => {
    const { server, request } = await connect(t, (hit) => hit.reply('', { status: 302, headers: { location: '/' } }))
    await assert.rejects(request('/', { redirect: 'error', retry: 1 }), { code: 'ERR_REDIRECT', sent: true })
    assert.equal(server.hits.length, 1)
    await assert.rejects(request('/'), { code: 'ERR_REDIRECT' })
    assert.equal(server.hits.length, 1 + 21)
  })

  test('a redirect with no Location is an HttpError', async (t) => {
    const { request } = await connect(t, (hit) => hit.reply('', { status: 302 }))
    await assert.rejects(request('/'), { status: 302 })
  })
})

test('across origins only the standard headers that hold no secret go along', async (t) => {
  const { server, request } = await builtIn(t, redirecting)
  const other = await serve(t, redirecting)
  const kept = {
    accept: 'a/b',
    'accept-language': 'fr',
    range: 'bytes=0-',
    'content-type': 'c/d',
    'if-match': '"1"',
    'idempotency-key': 'k',
    'user-agent': 'sdk',
  }
  const headers = { ...kept, authorization: 'secret', cookie: 'secret', 'x-token': 'secret' }
  await request('/', { headers, body: 'x', query: { status: 307, to: `/${to(other.url)}&status=307` } })
  assert.equal(server.hits[1].headers['x-token'], 'secret')
  for (const name in kept) assert.equal(other.hits[0].headers[name], kept[name])
  assert.doesNotMatch(JSON.stringify(other.hits[0].headers), /secret|referer/)
})

test('credentials and service headers are judged on every hop, and a stranger cannot steer them', async (t) => {
  const { server, coord, request } = await builtIn(t, redirecting, {
    base: '/api',
    service: { headers: { 'x-key': 'k' } },
  })
  const other = await serve(t, redirecting)
  coord.login('a', { services: ['api'], headers: { 'x-token': 't' } })
  const carried = ({ headers }) => `${headers['x-key'] ?? ''}${headers['x-token'] ?? ''}`
  await request(`/${to(`/outside${to('/api/back')}`)}`)
  await request(`/${to(`${other.url}/api${to(`${server.url}/api/back`)}`)}`)
  assert.deepEqual(server.hits.map(carried), ['kt', '', 'kt', 'kt', ''])
  assert.deepEqual(other.hits.map(carried), [''])
})

test('a redirect from https to http, to another scheme or to a password is refused', async (t) => {
  const plain = await serve(t, redirecting)
  const { server, request } = await builtIn(t, redirecting, { protocol: 'https', network: { ca } })
  for (const url of [plain.url, 'data:,x', 'https://[', server.url.replace('//', '//a:b@')]) {
    await assert.rejects(request(`/${to(url)}`), { code: 'ERR_REDIRECT' })
  }
  assert.equal(plain.sockets.length, 0)
})

test('a Location in raw UTF-8 is followed', async (t) => {
  const location = Buffer.from('/é b').toString('latin1')
  const { request } = await builtIn(t, (hit, index) =>
    index ? redirecting(hit) : hit.reply(undefined, { status: 302, headers: { location } }),
  )
  assert.deepEqual((await request('/')).data, { at: '/%C3%A9%20b' })
})
