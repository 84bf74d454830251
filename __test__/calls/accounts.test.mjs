// Several accounts at once.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, track } from '../support/coordinator.mjs'
import { openScene, range } from '../support/scene.mjs'
import { builtIn } from '../support/transports.mjs'

const credentials = (token, refresh) => ({ services: ['api'], headers: { token }, refresh })
const echo = (hit) => hit.reply({ token: hit.headers.token }, { status: hit.headers.token === 'old' ? 401 : 200 })

test('each account has its own credentials and entries, by its object or its id', async (t) => {
  const { coord, request, server } = await builtIn(t, echo)
  const main = coord.login('main', credentials('m'))
  const [work, home] = ['work', 'home'].map((id) => coord.addAccount(id, credentials(id)))
  const read = async (scope) => (await request('/', { scope, key: 'me', ttl: 60_000 })).data.token
  const scopes = [work, 'work', home, undefined, 'public']
  for (let turn = 0; turn < 2; turn++)
    assert.deepEqual(await Promise.all(scopes.map(read)), ['work', 'work', 'home', 'm', undefined])
  assert.deepEqual([server.hits.length, coord.account], [4, main])
  assert.equal((await (await coord.asFetch({ scope: home })(server.url)).json()).token, 'home')
})

test('each account refreshes by itself, once', async (t) => {
  const { coord, request } = await builtIn(t, echo)
  const refreshes = []
  const ids = ['work', 'home']
  for (const id of ids)
    coord.addAccount(
      id,
      credentials('old', () => (refreshes.push(id), { token: id })),
    )
  const replies = await Promise.all([...ids, ...ids].map((scope) => request('/', { scope })))
  assert.deepEqual(
    [replies.map(({ data }) => data.token), refreshes.sort()],
    [
      [...ids, ...ids],
      ['home', 'work'],
    ],
  )
})

test("a call for one account inside another's refresh may refresh its own", async (t) => {
  const { coord, request } = await builtIn(t, echo)
  coord.addAccount(
    'parent',
    credentials('old', () => ({ token: 'parent' })),
  )
  const refresh = async () => ({ token: `by ${(await request('/', { scope: 'parent' })).data.token}` })
  const child = coord.addAccount('child', credentials('old', refresh))
  assert.equal((await request('/', { scope: child })).data.token, 'by parent')
})

const ENDINGS = {
  end: (_, account) => account.end(),
  'endScope of its id': (coord) => coord.endScope('work'),
  'endScope of its object': (coord, account) => coord.endScope(account),
  'addAccount of its id': (coord) => coord.addAccount('work'),
  'login of its id': (coord) => coord.login('work'),
}

for (const [name, end] of Object.entries(ENDINGS)) {
  test(`${name} ends an account, and spares the others`, async (t) => {
    const { coord, call, read } = openScene(t)
    const [work, home] = ['work', 'home'].map((id) => coord.addAccount(id))
    const calls = [work, home].map((scope) => call('held', { scope }))
    for (const scope of [work, home]) await read('k', 'old', { scope })
    end(coord, work)
    await settle()
    assert.deepEqual([calls[0].error.code, calls[1].state], ['ERR_STALE_ACCOUNT', 'pending'])
    assert.deepEqual([work.signal.reason.code, home.signal.aborted], ['ERR_STALE_ACCOUNT', false])
    await assert.rejects(read('k', 'new', { scope: work }), { code: 'ERR_STALE_ACCOUNT' })
    assert.deepEqual(await Promise.all(['work', home].map((scope) => read('k', 'new', { scope }))), ['new', 'old'])
  })
}

test('login and logout leave an added account alone, and close ends it', async (t) => {
  const { coord, call, read } = openScene(t)
  const work = coord.addAccount('work')
  await read('k', 'old', { scope: work })
  const held = call('held', { scope: work })
  coord.login('main')
  coord.logout()
  assert.deepEqual([await read('k', 'new', { scope: work }), held.state, coord.account], ['old', 'pending', undefined])
  coord.close()
  assert.equal(work.signal.reason.code, 'ERR_CLOSED')
  assert.throws(() => coord.addAccount('late'), { code: 'ERR_CLOSED' })
})

test("the login account's end is a logout, and adding its id makes it an account like any other", (t) => {
  const { coord } = openScene(t)
  coord.login('a').end()
  assert.equal(coord.account, undefined)
  const first = coord.login('a')
  const second = coord.addAccount('a')
  coord.logout()
  first.end()
  assert.deepEqual([first.signal.aborted, second.signal.aborted, coord.account], [true, false, undefined])
})

test('bad credentials leave the account of that id signed in', (t) => {
  const { coord } = openScene(t)
  const work = coord.addAccount('work')
  assert.throws(() => coord.addAccount('work', credentials('t')), /credentials.services/)
  assert.throws(() => coord.addAccount(''), TypeError)
  assert.equal(work.signal.aborted, false)
})

function twoAccounts(t, service) {
  const scene = openScene(t, { services: { api: { perAccount: true, ...service } } })
  scene.coord.login('a')
  scene.coord.addAccount('b')
  return { ...scene, as: (scope, more) => scene.call(scope, { service: 'api', scope, ...more }) }
}

for (const [perAccount, expected] of [
  [false, ['a']],
  [true, ['a', 'b', 'public']],
]) {
  for (const limit of [{ concurrency: 1 }, { startsPerSecond: 1 }, { quotas: { calls: { limit: 1, per: 9_000 } } }]) {
    test(`with perAccount ${perAccount}, ${Object.keys(limit)} lets ${expected} start`, async (t) => {
      const { as, started, coord } = twoAccounts(t, { ...limit, burst: limit.startsPerSecond, perAccount })
      for (const scope of ['a', 'a', 'b', 'b', 'public', 'other']) as(scope)
      assert.deepEqual(await started(), expected)
      const { services, traffic } = coord.stats()
      assert.deepEqual([services.api.running, services.api.queued], [expected.length, 6 - expected.length])
      assert.deepEqual(
        traffic.map(({ started }) => started),
        [expected.length],
      )
    })
  }
}

test("with perAccount, a throttle pauses one account, also after it signs in again, and the host's pause all", async (t) => {
  const { as, started, coord, fail, advance } = twoAccounts(t)
  as('a', { classify: () => ({ pause: 1_000 }) })
  await fail('a')
  coord.login('a')
  for (const scope of ['a', 'b']) as(scope)
  assert.deepEqual([await started(), coord.stats().services.api.pausedFor], [['a', 'b'], 1_000])

  coord.pause('api', 5_000)
  coord.addAccount('c')
  for (const scope of ['b', 'c']) as(scope)
  await advance(4_999)
  assert.equal((await started()).length, 2)
  coord.resume('api')
  coord.addAccount('d')
  as('d')
  assert.deepEqual((await started()).slice(2), ['a', 'b', 'c', 'd'])
})

test('with perAccount, configure reaches the accounts that there are and those to come', async (t) => {
  const { as, started, coord } = twoAccounts(t, { concurrency: 1, maxQueued: 2 })
  for (let turn = 0; turn < 3; turn++) as('b')
  assert.match((await as('b').done).error.message, /services\['api'\].maxQueued/)
  coord.configure({ services: { api: { concurrency: 2 } } })
  coord.addAccount('c')
  for (let turn = 0; turn < 3; turn++) as('c')
  assert.deepEqual(await started(), ['b', 'b', 'c', 'c'])
})

test('with perAccount, a pause and the totals outlast thousands of other accounts', async (t) => {
  const { as, started, coord, fail } = twoAccounts(t)
  as('b', { classify: () => ({ pause: 9_000 }) })
  await fail('b')
  for (const id of range(3_000)) {
    const scope = coord.addAccount(`user ${id}`)
    await track(coord.run({ lane: 'open', service: 'api', scope, operation() {} })).done
    scope.end()
  }
  as('b')
  assert.deepEqual([await started(), coord.stats().traffic[0].started], [['b'], 3_001])
})
