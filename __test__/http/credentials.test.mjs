import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fakeTime, settle, track, until } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { builtIn, overBothTransports } from '../support/transports.mjs'

const tokens = (server) => server.hits.map(({ headers }) => headers.authorization)
const wantsNew = (hit) => hit.reply({}, { status: hit.headers.authorization === 'new' ? 200 : 401 })
const times = (count, make) => Array.from({ length: count }, make)

/** Signs in with the token `old`. With no `refresh`, each one is held until the test settles it. */
function login(coord, refresh) {
  const refreshes = []
  const account = coord.login('a', {
    services: ['api'],
    headers: { authorization: 'old' },
    refresh: (context) =>
      new Promise((resolve, reject) => {
        refreshes.push({ resolve, reject })
        if (refresh) resolve(refresh(context))
      }),
  })
  return { account, refreshes }
}
const renew = () => ({ authorization: 'new' })

overBothTransports((connect) => {
  test("credentials go only to the account's calls under the baseUrl, and a call's own header wins", async (t) => {
    const { server, coord, request } = await connect(t, (hit) => hit.reply({}), { base: '/api' })
    const other = await serve(t, (hit) => hit.reply({}))
    const { account } = login(coord)
    for (const scope of [undefined, account, 'a']) await request('/x', { scope })
    await request(`${server.url}/api/x`, { service: undefined })
    await request('/x', { headers: { Authorization: 'own' } })
    await request('/x', { scope: 'public' })
    for (const url of [`${server.url}/apiary`, '/../x', '/%2E%2E/x', '/..\\x', `${other.url}/api`]) await request(url)
    coord.logout()
    await request('/x')
    assert.deepEqual(tokens(server), ['old', 'old', 'old', 'old', 'own', ...times(6, () => undefined)])
    assert.deepEqual(tokens(other), [undefined])
  })

  test('a token replaced while calls are queued goes with each later start, and aborts nothing', async (t) => {
    const { server, coord, request } = await connect(t, (hit, index) => index > 0 && hit.reply({}), {
      service: { concurrency: 1 },
    })
    const { account } = login(coord)
    const calls = times(21, () => request('/'))
    await server.hit(0)
    account.update(renew())
    server.hits[0].reply({})
    await Promise.all(calls)
    assert.deepEqual(tokens(server), ['old', ...times(20, () => 'new')])
  })

  test('fifty writes that get a 401 cause one refresh and one more send each', async (t) => {
    const { server, coord, request } = await connect(t, wantsNew)
    const { refreshes } = login(coord, renew)
    await Promise.all(times(50, (_, json) => request('/', { json })))
    assert.equal(refreshes.length, 1)
    assert.equal(new Set(server.hits.map(({ body, headers }) => body + headers.authorization)).size, 100)
    assert.equal(server.hits.length, 100)
  })

  test('a second 401 is the answer', async (t) => {
    const { server, coord, request } = await connect(t, (hit) => hit.reply({}, { status: 401 }))
    const { refreshes } = login(coord, renew)
    await assert.rejects(request('/', { retry: 3 }), { status: 401 })
    assert.deepEqual([tokens(server), refreshes.length], [['old', 'new'], 1])
  })

  test('the send after a refresh spends no retry', async (t) => {
    const { coord, request } = await connect(t, (hit, index) => hit.reply({}, { status: [401, 500, 200][index] }))
    login(coord, renew)
    assert.equal((await request('/', { retry: 1 })).status, 200)
  })

  test('a refresh can use a service whose every slot was taken by calls that got a 401', async (t) => {
    const handle = (hit) => (hit.url === '/token' ? hit.reply(renew()) : wantsNew(hit))
    const { coord, request } = await connect(t, handle, { service: { concurrency: 2 } })
    login(coord, async (context) => (await context.request({ lane: 'auth', service: 'api', url: '/token' })).data)
    await Promise.all(times(6, () => request('/')))
  })

  test("a 401 to the refresh's own call fails the waiting calls, and none is tried for 2 s", async (t) => {
    const { clock, advance } = fakeTime(t)
    const { coord, request } = await connect(t, wantsNew, { clock })
    const { refreshes } = login(coord, (context) =>
      context
        .request({ lane: 'auth', service: 'api', url: '/token' })
        .catch(({ status }) => assert.fail(`got ${status}`)),
    )
    await assert.rejects(request('/'), /got 401/)
    await advance(1_999)
    await assert.rejects(request('/'))
    assert.equal(refreshes.length, 1)
    await advance(1)
    await assert.rejects(request('/'), /got 401/)
    assert.equal(refreshes.length, 2)
  })

  test('a late 401 for replaced credentials is sent again with no second refresh', async (t) => {
    const { server, coord, request } = await connect(t, (hit, index) => index > 0 && wantsNew(hit))
    const { refreshes } = login(coord, renew)
    const late = request('/')
    await server.hit(0)
    await request('/')
    wantsNew(server.hits[0])
    await late
    assert.equal(refreshes.length, 1)
  })

  test('calls wait 90 s for a refresh, holding no slot, and then another can begin', async (t) => {
    const { clock, advance } = fakeTime(t)
    const { coord, request } = await connect(t, wantsNew, { clock })
    const { account, refreshes } = login(coord)
    const call = track(request('/'))
    await until(() => refreshes.length === 1)
    assert.equal(coord.stats().lanes.open.running, 0)
    await advance(89_999)
    assert.equal(call.state, 'pending')
    await advance(1)
    assert.equal((await call.done).error.code, 'ERR_TIMEOUT')
    const joined = account.refresh()
    await until(() => refreshes.length === 2)
    refreshes[1].resolve(renew())
    await joined
    await request('/')
  })

  test("a refresh that ends after its generation never reaches the next user's calls", async (t) => {
    const { server, coord, request } = await connect(t, wantsNew)
    const { refreshes } = login(coord)
    const call = assert.rejects(request('/'), { code: 'ERR_STALE_ACCOUNT', sent: true })
    await until(() => refreshes.length === 1)
    coord.login('a', { services: ['api'], headers: { authorization: 'next' } })
    refreshes[0].resolve(renew())
    await Promise.all([call, settle()])
    await assert.rejects(request('/'), { status: 401 })
    assert.deepEqual(tokens(server), ['old', 'next'])
  })

  test('a 401 to a call that did not carry the credentials triggers no refresh', async (t) => {
    const { server, coord, request } = await connect(t, wantsNew, { base: '/api' })
    const { refreshes } = login(coord, renew)
    for (const call of [{ scope: 'public' }, { headers: { authorization: 'own' } }, { url: server.url }]) {
      await assert.rejects(request('/', call), { status: 401 })
    }
    assert.deepEqual([server.hits.length, refreshes.length], [3, 0])
  })

  test('the verdict unauthorized refreshes for an error inside a 200, and can keep a 401 from it', async (t) => {
    const decode = ({ data }) => (data.token === 'new' ? 'in' : assert.fail('expired'))
    const { coord, request } = await connect(t, (hit) =>
      hit.reply({ token: hit.headers.authorization }, { status: +hit.url.slice(1) }),
    )
    const { refreshes } = login(coord, renew)
    await assert.rejects(request('/401', { classify: () => ({ unauthorized: false }) }), { status: 401 })
    assert.equal(refreshes.length, 0)
    assert.equal((await request('/200', { decode, classify: () => ({ unauthorized: true }) })).data, 'in')
  })

  test('a refresh that gives nonsense fails its calls with an error that names it', async (t) => {
    for (const result of [undefined, 'token', { authorization: 'a\nb' }]) {
      const { coord, request } = await connect(t, wantsNew)
      login(coord, () => result)
      await assert.rejects(request('/'), { name: 'TypeError', message: /refresh/ })
    }
  })
})

test('a POST answered by a 303 and then a 401 is not sent again', async (t) => {
  const { server, coord, request } = await builtIn(t, (hit) =>
    hit.reply({}, { status: hit.method === 'POST' ? 303 : 401, headers: { location: '/result' } }),
  )
  const { refreshes } = login(coord, renew)
  await assert.rejects(request('/', { json: 1 }), { status: 401 })
  assert.deepEqual([server.hits.map(({ method }) => method), refreshes.length], [['POST', 'GET'], 0])
})
