import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { EventSource } from 'eventsource'
import ky from 'ky'
import createClient from 'openapi-fetch'
import { until } from '../support/coordinator.mjs'
import { overBothTransports } from '../support/transports.mjs'

const echo = ({ method, url, headers, body, reply }) => reply({ method, url, body: String(body), token: headers.token })

overBothTransports((connect) => {
  test('it gives a real Response, and throws on no status', async (t) => {
    const { server, coord } = await connect(t, (hit) =>
      hit.reply('{"a":', { status: +hit.url.slice(1), headers: { 'content-type': 'application/json' } }),
    )
    for (const status of [200, 204, 304, 404, 500, 999]) {
      const url = `${server.url}/${status}`
      const response = await coord.asFetch({ lane: 'open' })(new URL(url))
      assert.ok(response instanceof Response)
      for (const each of [response.clone(), response]) {
        assert.deepEqual([each.status, each.ok, each.url, each.redirected], [status, status < 300, url, false])
        assert.equal(await each.text(), status % 100 === 4 && status < 400 ? '' : '{"a":')
      }
    }
    await until(() => coord.stats().lanes.open.running === 0)
  })

  test('it takes a Request, whose fields init overrides, and a stream as the body', async (t) => {
    const { server, coord } = await connect(t, echo)
    const send = async (...args) => (await coord.asFetch()(...args)).json()
    const request = () => new Request(server.url, { method: 'PUT', body: 'a', headers: { token: '1' } })
    assert.deepEqual(await send(request()), { method: 'PUT', url: '/', body: 'a', token: '1' })
    const init = { method: 'POST', body: new Blob(['b']).stream(), headers: [['token', '2']], duplex: 'half' }
    assert.deepEqual(await send(request(), init), { method: 'POST', url: '/', body: 'b', token: '2' })
  })

  test('an abort rejects with its reason, also while the body is still to come', async (t) => {
    const { server, coord } = await connect(t)
    for (const body of [new ReadableStream(), undefined]) {
      const controller = new AbortController()
      const call = coord.asFetch()(server.url, { method: 'POST', body, signal: controller.signal })
      if (body === undefined) await server.hit(0)
      controller.abort({ code: 'mine' })
      await assert.rejects(call, { code: 'mine' })
    }
  })

  test('it follows, refuses or shows a redirect', async (t) => {
    const { server, coord } = await connect(t, (hit) =>
      hit.reply('', hit.url === '/' ? { status: 302, headers: { location: '/end#part' } } : {}),
    )
    const send = (redirect) => coord.asFetch()(server.url, { redirect })
    const followed = await send()
    assert.deepEqual([followed.url, followed.redirected], [`${server.url}/end`, true])
    assert.equal((await send('manual')).headers.get('location'), '/end#part')
    await assert.rejects(send('error'), { code: 'ERR_REDIRECT' })
  })

  test('it adds credentials only for an Account, and never goes out as the next user', async (t) => {
    const { server, coord } = await connect(t, (hit) =>
      hit.reply({}, { status: hit.headers.token === 'old' ? 401 : 200 }),
    )
    const account = coord.login('a', {
      services: ['api'],
      headers: { token: 'old' },
      refresh: () => ({ token: 'new' }),
    })
    const asAccount = coord.asFetch({ scope: account })
    for (const send of [coord.asFetch(), coord.asFetch({ scope: 'a' }), asAccount])
      assert.ok((await send(server.url)).ok)
    coord.login('a', { services: ['api'], headers: { token: 'next' } })
    await assert.rejects(asAccount(server.url), { code: 'ERR_STALE_ACCOUNT', sent: false })
    assert.deepEqual(
      server.hits.map(({ headers }) => headers.token),
      [undefined, undefined, 'old', 'new'],
    )
  })

  test('with a lane, a 429 is a Response and pauses the service', async (t) => {
    const { server, coord } = await connect(t, (hit) =>
      hit.reply({}, { status: 429, headers: { 'retry-after': '60' } }),
    )
    assert.equal((await coord.asFetch({ lane: 'open' })(server.url)).status, 429)
    assert.ok(coord.stats().services.api.pausedFor > 0)
  })

  test('ky sends, retries and throws through it', async (t) => {
    const { server, coord } = await connect(t, (hit, index) =>
      index === 1 ? echo(hit) : hit.reply({ why: 1 }, { status: 500 }),
    )
    const client = ky.create({ fetch: coord.asFetch({ lane: 'open' }), prefixUrl: server.url, timeout: false })
    const answer = await client.put('a', { json: [1], retry: { delay: () => 0 } }).json()
    assert.deepEqual(answer, { method: 'PUT', url: '/a', body: '[1]' })
    const error = await client.post('a').catch((error) => error)
    assert.deepEqual([error.name, await error.response.json()], ['HTTPError', { why: 1 }])
    assert.equal(coord.stats().traffic[0].started, 3)
  })

  test('openapi-fetch reads data and errors through it', async (t) => {
    const { server, coord } = await connect(t, (hit, index) =>
      index === 0 ? echo(hit) : hit.reply({ why: 1 }, { status: 404 }),
    )
    const client = createClient({ baseUrl: server.url, fetch: coord.asFetch({ lane: 'open' }) })
    const { data } = await client.POST('/users/{id}', { params: { path: { id: 7 }, query: { a: 1 } }, body: [1] })
    assert.deepEqual(data, { method: 'POST', url: '/users/7?a=1', body: '[1]' })
    assert.deepEqual((await client.GET('/users')).error, { why: 1 })
  })

  test('eventsource listens and reconnects through it, outside the budget', async (t) => {
    const { server, coord } = await connect(t, ({ res }, index) =>
      res.writeHead(200, { 'content-type': 'text/event-stream' }).write(`retry: 1\nid: ${index}\ndata: é${index}\n\n`),
    )
    coord.pause()
    const source = new EventSource(server.url, { fetch: coord.asFetch() })
    t.after(() => source.close())
    assert.equal((await once(source, 'message'))[0].data, 'é0')
    server.hits[0].req.socket.destroy()
    assert.equal((await once(source, 'message'))[0].data, 'é1')
    assert.equal(server.hits[1].headers['last-event-id'], '0')
    source.close()
    await server.hits[1].closed
  })
})
