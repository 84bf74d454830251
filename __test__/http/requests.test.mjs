import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { CoordinatorError, HttpError } from 'arkme-coordinator'
import { openCoordinator } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { builtIn, overBothTransports, refusingUrl } from '../support/transports.mjs'

const ok = (hit) => hit.reply({})

overBothTransports((connect) => {
  test('a path is appended to the baseUrl, its own path included', async (t) => {
    for (const base of ['/api/v1', '/api/v1/']) {
      const { server, request } = await connect(t, ok, { base })
      await request('/users?a=1#part')
      await request('//users')
      assert.deepEqual(
        server.hits.map(({ url }) => url),
        ['/api/v1/users?a=1', '/api/v1//users'],
      )
    }
  })

  test("a service's headers go only under its baseUrl, and a call's own win in any letter case", async (t) => {
    const { server, request } = await connect(t, ok, { base: '/api', service: { headers: { 'X-Key': 'k' } } })
    for (const url of ['/a', `${server.url}/api`, `${server.url}/apiary`, '/../b', '/%2e%2e/b']) await request(url)
    await request('/a', { headers: { 'x-KEY': 'own' } })
    assert.deepEqual(
      server.hits.map(({ headers }) => headers['x-key']),
      ['k', 'k', undefined, undefined, undefined, 'own'],
    )
  })

  test('query repeats the name for an array and leaves out undefined and null', async (t) => {
    const { server, request } = await connect(t, ok)
    await request('/?own=1', { query: { id: [1, null, 2n], no: undefined, nil: null, text: 'a&é', off: false } })
    await request('/', { query: new URLSearchParams('a=1&a=2') })
    assert.deepEqual(
      server.hits.map(({ url }) => url),
      ['/?own=1&id=1&id=2&text=a%26%C3%A9&off=false', '/?a=1&a=2'],
    )
  })

  test('json or a body makes a POST with the right type and length', async (t) => {
    const { server, request } = await connect(t, ok)
    for (const [call, method, type, body] of [
      [{}, 'GET', undefined, ''],
      [{ json: { id: 2n ** 63n, text: 'é' } }, 'POST', 'application/json', '{"id":9223372036854775808,"text":"é"}'],
      [{ json: null, method: 'patch' }, 'PATCH', 'application/json', 'null'],
      [{ json: 0, headers: { 'Content-Type': 'application/x+json' } }, 'POST', 'application/x+json', '0'],
      [{ body: 'é', headers: { 'content-length': '1' } }, 'POST', 'text/plain;charset=UTF-8', 'é'],
      [{ body: Buffer.from('abcd').subarray(1, 3) }, 'POST', undefined, 'bc'],
      [{ body: new URLSearchParams({ a: 'b c' }) }, 'POST', 'application/x-www-form-urlencoded;charset=UTF-8', 'a=b+c'],
      [{ method: 'POST' }, 'POST', undefined, ''],
    ]) {
      await request('/', call)
      const hit = server.hits.at(-1)
      assert.deepEqual([hit.method, hit.headers['content-type'], String(hit.body)], [method, type, body])
      if (method !== 'GET') assert.equal(hit.headers['content-length'], String(Buffer.byteLength(body)))
    }
  })

  test('a body is what it was when the call was made', async (t) => {
    const { server, coord, request } = await connect(t, ok)
    const body = Buffer.from('before')
    coord.pause()
    const call = request('/', { body })
    body.fill(0)
    coord.resume()
    await call
    assert.equal(String(server.hits[0].body), 'before')
  })

  test('two unkeyed POSTs with the same body are two hits, each with its own answer', async (t) => {
    const { request } = await connect(t, (hit, index) => hit.reply({ index }))
    const replies = await Promise.all([request('/', { json: 1 }), request('/', { json: 1 })])
    assert.deepEqual(replies.map(({ data }) => data.index).sort(), [0, 1])
  })

  test('a status outside 200 to 299 is an HttpError with the reply in it', async (t) => {
    const { request } = await connect(t, (hit) =>
      hit.reply({ why: 'no' }, { status: +hit.url.slice(1), headers: { 'x-id': '7' } }),
    )
    assert.equal((await request('/299')).status, 299)
    for (const status of [300, 404, 500, 999]) {
      const error = await request(`/${status}`, { as: 'bytes' }).catch((error) => error)
      assert.ok(error instanceof HttpError && error instanceof CoordinatorError)
      assert.deepEqual([error.code, error.status, error.sent, error.data], ['ERR_HTTP', status, true, { why: 'no' }])
      assert.equal(error.headers.get('x-id'), '7')
    }
  })

  test('broken JSON in an error reply is left as the text that it was', async (t) => {
    const text = '{"id":9007199254740993,'
    const { request } = await connect(t, (hit) =>
      hit.reply(text, { status: 500, headers: { 'content-type': 'application/json' } }),
    )
    await assert.rejects(request('/'), { status: 500, data: text })
  })

  test('headers are Latin-1 both ways, and repeated ones are kept', async (t) => {
    const headers = { 'x-name': 'caf\xe9\xff', 'set-cookie': ['a=1', 'b=2'] }
    const { server, request } = await connect(t, (hit) => hit.reply(undefined, { headers }))
    const reply = await request('/', { headers: new Headers({ 'x-name': ' caf\xe9 ' }) })
    assert.equal(server.hits[0].headers['x-name'], 'caf\xe9')
    assert.equal(reply.headers.get('x-name'), 'caf\xe9\xff')
    assert.deepEqual(reply.headers.getSetCookie(), ['a=1', 'b=2'])
  })
})

test('a call with no service belongs to the longest baseUrl that it is under, else to its origin', async (t) => {
  const server = await serve(t, ok)
  const services = { api: { baseUrl: `${server.url}/api` }, files: { baseUrl: `${server.url}/api/files` } }
  for (const [path, expected, service] of [
    ['/api/x', 'api'],
    ['/api/files/1', 'files'],
    ['/api/filesystem', 'api'],
    ['/api/files/../x', 'api'],
    ['/apiary', server.url],
    ['/api/x', 'undeclared', 'undeclared'],
  ]) {
    const coord = openCoordinator(t, { services })
    await coord.request({ lane: 'open', url: new URL(server.url + path), service })
    assert.deepEqual(
      coord.stats().traffic.map((row) => row.service),
      [expected],
      path,
    )
  }
})

test('a bad option rejects with an error that names it and holds no secret, and nothing is sent', async (t) => {
  const { server, coord, request, stream, download } = await builtIn(t, ok)
  const cycle = {}
  cycle.self = cycle
  for (const [call, name] of [
    [{ url: undefined }, /url/],
    [{ url: 'secret' }, /url/],
    [{ url: 'data:,secret' }, /url/],
    [{ url: server.url.replace('//', '//me:secret@') }, /url/],
    [{ url: `/?${'secret'.repeat(20_000)}` }, /url/],
    [{ service: 'other' }, /baseUrl/],
    [{ method: 'GE T' }, /method/],
    [{ method: 'GET', json: 1 }, /GET/],
    [{ json: 1, body: 'secret' }, /json and body/],
    [{ json: cycle }, /json/],
    [{ body: { a: 'secret' } }, /body/],
    [{ query: 'secret' }, /query/],
    [{ query: { a: { b: 'secret' } } }, /query/],
    [{ headers: { a: 'secret\r\nb: c' } }, /headers/],
    [{ headers: { a: 'secret€' } }, /headers/],
    [{ headers: { 'a: secret': '' } }, /headers/],
    [{ headers: { 'transfer-encoding': 'chunked' } }, /headers/],
    [{ maxBytes: -1 }, /maxBytes/],
    [{ redirect: 'manual' }, /redirect/],
    [{ timeout: 'soon' }, /timeout/],
    [{ lane: 'nope' }, /lane/],
    [{ heders: {} }, /heders/],
  ]) {
    for (const promise of [request('/', call), stream('/', call), download('/', { to: 'unused', ...call })]) {
      const error = await promise.then(assert.fail, (error) => error)
      assert.ok(error instanceof TypeError || error instanceof RangeError, inspect(error))
      assert.match(error.message, name)
      assert.doesNotMatch(error.message, /secret/)
    }
  }
  await assert.rejects(request('/', { as: 'xml' }), /as must/)
  await assert.rejects(request('/', { key: 'k', method: 'delete' }), TypeError)
  await assert.rejects(download('/'), /to must/)
  assert.throws(() => coord.asFetch({ lane: 'nope' }), /lane/)
  assert.equal(server.hits.length, 0)
})

test('no error or statistic holds a query, a header value, a key or an account id', async (t) => {
  const { coord, request } = await builtIn(t, ({ url, req, reply }) => {
    if (url.startsWith('/cut')) req.socket.destroy()
    else reply({ a: 'secret' }, { status: url.startsWith('/loop') ? 302 : 500, headers: { location: url } })
  })
  coord.login('secret', { services: ['api'], headers: { authorization: 'secret' } })
  for (const url of ['/cut', '/loop', '/fail', await refusingUrl(t)]) {
    const call = request(url, { service: url[0] === '/' ? 'api' : undefined, query: { a: 'secret' }, key: 'secret' })
    assert.doesNotMatch(inspect(await call.then(assert.fail, (error) => error), { depth: 9 }), /secret/)
  }
  assert.doesNotMatch(JSON.stringify(coord.stats()), /secret/)
})
