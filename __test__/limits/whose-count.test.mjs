import assert from 'node:assert/strict'
import { test } from 'node:test'
import { track, until } from '../support/coordinator.mjs'
import { left, limited } from '../support/limited.mjs'
import { serve } from '../support/server.mjs'
import { overBothTransports } from '../support/transports.mjs'

const SYNC = { yields: true, concurrency: 5, maxQueued: Infinity }
const bearer = (token) => ({ authorization: `Bearer ${token}` })

for (const [name, spent, other] of [
  ['scope', { scope: 'ada' }, { scope: 'bob' }],
  ['Authorization', { headers: bearer('a') }, { headers: bearer('b') }],
  ['x-api-key', { headers: { 'x-api-key': 'a' } }, { headers: { 'x-api-key': 'b' } }],
  ['route', { route: 'a' }, { route: 'b' }],
]) {
  test(`a count belongs to the ${name} of its call`, async (t) => {
    const { exchange, send, started } = await limited(t)
    await exchange(left(0), spent)
    send('/', spent)
    assert.equal(started(), 1)
    send('/', other)
    send('/')
    assert.equal(started(), 3)
  })
}

test('other headers and the query make no difference', async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange(left(0), { headers: { ...bearer('a'), accept: 'text/plain' } })
  send('/', { headers: bearer('a'), query: { page: 2 } })
  assert.equal(started(), 1)
})

test("an account's count ends when its token changes, and when it signs out", async (t) => {
  const { coord, exchange, send, started, api } = await limited(t)
  const account = coord.login('ada', { services: ['api'], headers: bearer('a') })
  await exchange(left(0))
  const waiting = send()
  account.update({ ...bearer('a'), 'x-trace': '1' })
  assert.equal(started(), 1)
  account.update(bearer('b'))
  await waiting.answer(left(0))
  coord.logout()
  assert.equal(api().quotas, undefined)
})

test("a route's count holds all its paths", async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange(left(0), { path: '/a', route: 'r' })
  send('/b', { route: 'r' })
  assert.equal(started(), 1)
})

test('a tight limit on /login never holds /timeline', async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange(left(0, { limit: 5 }), { path: '/login' })
  send('/login')
  assert.equal((await exchange(left(200, { limit: 300 }), { path: '/timeline' })).state, 'resolved')
  send('/timeline')
  send('/new')
  assert.equal(started(), 4)
})

test('a count holds the paths that have shown the same name and limit', async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange(left(5, { name: 'search' }), { path: '/search' })
  await exchange(left(5, { name: 'core' }), { path: '/a' })
  await exchange(left(0, { name: 'core' }), { path: '/b' })
  send('/a')
  send('/b')
  assert.equal(started(), 3)
  send('/search')
  assert.equal(started(), 4)
})

test('a count that two paths and every reply have shown holds a new path, for 5 s before one call asks', async (t) => {
  const { exchange, send, started, advance } = await limited(t)
  await exchange(left(1), { path: '/a' })
  await exchange(left(0), { path: '/b' })
  const asking = send('/c')
  send('/d')
  await advance(4_999)
  assert.equal(started(), 2)
  await advance(1)
  assert.equal(started(), 3)
  await asking.answer()
  assert.equal(started(), 4, 'a reply without the count shows that it is not for all paths')
})

test('one reply without a count keeps it from holding new paths', async (t) => {
  const { exchange, send, started } = await limited(t)
  await exchange({}, { path: '/plain' })
  await exchange(left(1), { path: '/a' })
  await exchange(left(0), { path: '/b' })
  send('/c')
  assert.equal(started(), 4)
})

test('calls in flight to new paths are taken off a count once it is seen to cover all paths', async (t) => {
  const { send, started } = await limited(t)
  const calls = ['/a', '/b', '/c', '/d'].map((path) => send(path))
  await calls[0].answer(left(4))
  await calls[1].answer(left(3))
  for (const path of ['/e', '/f', '/g']) send(path)
  assert.equal(started(), 5)
})

for (const isMixed of [false, true]) {
  const service = isMixed ? 'a service that also has paths with no count' : 'a service'
  test(`a sync through ever new paths of ${service} leaves a tenth for clicks`, async (t) => {
    let remaining = 200
    const fetch = async (url) =>
      new Response(null, {
        headers: `${url}`.includes('/health') ? {} : left(--remaining, { limit: 200, resetIn: 3_600 }),
      })
    const { coord, request, advance, started } = await limited(t, { service: { fetch }, lanes: { sync: SYNC } })
    if (isMixed) await request('/health')
    for (let id = 0; id < 300; id++) track(request(`/items/${id}`, { lane: 'sync' }))
    await until(() => coord.stats().lanes.sync.running === 0)
    assert.equal(remaining, 20)
    const before = started()
    await advance(59_000)
    assert.equal(started(), before)
    assert.equal((await request('/items/clicked')).status, 200)
    coord.close()
  })
}

overBothTransports((connect) => {
  test('the count of another origin that a redirect led to is ignored', async (t) => {
    const { exchange, api } = await limited(t, { connect })
    const other = await serve(t, (hit) => hit.reply('', { headers: left(0) }))
    assert.equal((await exchange({ location: other.url }, { status: 302 })).value.status, 200)
    assert.equal(api().quotas, undefined)
  })
})
