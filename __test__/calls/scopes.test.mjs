import assert from 'node:assert/strict'
import { test } from 'node:test'
import { CoordinatorError } from 'arkme-coordinator'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

for (const [ending, code, end] of [
  ['logout', 'ERR_STALE_ACCOUNT', (coord) => coord.logout()],
  ['a login as another', 'ERR_STALE_ACCOUNT', (coord) => coord.login('bob')],
  ['a login as the same', 'ERR_STALE_ACCOUNT', (coord) => coord.login('ann')],
  ['endScope', 'ERR_STALE_ACCOUNT', (coord) => coord.endScope('ann')],
  ['close', 'ERR_CLOSED', (coord) => coord.close()],
]) {
  test(`${ending} rejects calls that are queued, running, joined and backing off, and aborts their work`, async (t) => {
    const { coord, call, fail, finish, start, started, advance } = openScene(t, { lanes: { open: { concurrency: 3 } } })
    const account = coord.login('ann')
    const sent = [
      call('unkeyed'),
      call('keyed', { key: 'k' }),
      call('joined', { key: 'k' }),
      call('retrying', { retry: 1 }),
    ]
    const queued = call('queued')
    await fail('retrying')
    end(coord)
    assert.ok(start('unkeyed').context.signal.aborted && account.signal.aborted)
    assert.notEqual(coord.account, account)
    await settle()
    for (const each of [...sent, queued]) {
      assert.ok(each.error instanceof CoordinatorError)
      assert.deepEqual([each.error.code, each.error.sent], [code, each !== queued])
    }
    await finish('unkeyed')
    await fail('keyed')
    await advance(60_000)
    assert.deepEqual(await started(), ['unkeyed', 'keyed', 'retrying'])
    assert.deepEqual(coord.stats().lanes.open, { running: 0, queued: 0 })
  })
}

test('entries and cooldowns end with their generation, and a late result stores nothing', async (t) => {
  const { coord, call, fail, finish, read } = openScene(t)
  coord.login('ann')
  await read('entry', 'old')
  call('cooled', { key: 'cooled', cooldown: 1_000 })
  call('late', { key: 'late', ttl: 1_000 })
  await fail('cooled')
  coord.login('ann')
  await finish('late')
  assert.equal(coord.stats().cache.entries, 0)
  for (const key of ['entry', 'cooled', 'late']) assert.equal(await read(key, 'new', { cooldown: 1_000 }), 'new')
})

test('a login ends the anonymous scope, and makes its id the scope of calls that name none', async (t) => {
  const { coord, call, read } = openScene(t)
  await read('k', 'anonymous')
  const anonymous = call('a')
  assert.equal(coord.account, undefined)
  assert.equal(coord.login('ann'), coord.account)
  assert.equal(await read('k', 'hers'), 'hers')
  assert.equal(await read('k', 'other', { scope: coord.account.id }), 'hers')
  coord.logout()
  assert.deepEqual([await read('k', 'new'), anonymous.error.code], ['new', 'ERR_STALE_ACCOUNT'])
})

test('a logout leaves other scopes, tokens and pauses as they were', async (t) => {
  const { coord, call, read, finish, started } = openScene(t, { lanes: { slow: { startsPerSecond: 1 } } })
  coord.login('ann')
  await read('k', 'kept', { scope: 'public' })
  await read('spends', 'the token', { lane: 'slow' })
  const running = call('public', { scope: 'public' })
  coord.pause('chat', 500)
  coord.logout()
  call('no token', { lane: 'slow' })
  await finish('public')
  assert.deepEqual([running.value, await read('k', 'new', { scope: 'public' })], ['public', 'kept'])
  assert.deepEqual([await started(), coord.stats().services.chat.pausedFor], [['public'], 500])
})

test('endScope ends that scope alone, which can then be used anew', async (t) => {
  const { coord, call, read } = openScene(t)
  const account = coord.login('ann')
  await read('k', 'old', { scope: 'room' })
  const [ended, spared] = [call('a', { scope: 'room' }), call('b')]
  coord.endScope('room')
  coord.endScope('never used')
  assert.equal(await read('k', 'new', { scope: 'room' }), 'new')
  assert.deepEqual([ended.error.code, spared.state, account.signal.aborted], ['ERR_STALE_ACCOUNT', 'pending', false])
})

test('a call tied to an account cannot go on as the next user', async (t) => {
  const { coord, read } = openScene(t)
  const scope = coord.login('ann')
  assert.equal(await read('k', 'first step', { scope }), 'first step')
  coord.login('ann')
  await read('k', 'of the next generation')
  await assert.rejects(read('k', 'second step', { scope }), { code: 'ERR_STALE_ACCOUNT', sent: false })
})

test('an account of another coordinator is no scope', async (t) => {
  const [coord, other] = [openCoordinator(t), openCoordinator(t)]
  coord.login('ann')
  await assert.rejects(coord.run({ scope: other.login('ann'), operation() {} }), {
    name: 'TypeError',
    message: /scope/,
  })
})

test('a reply that had arrived before a logout is neither given nor stored', async (t) => {
  const server = await serve(t, (hit) => hit.reply({}))
  const coord = openCoordinator(t)
  const decode = () => coord.logout()
  const call = { lane: 'open', url: server.url, key: 'k', ttl: Infinity }
  const calls = [track(coord.request({ ...call, decode })), track(coord.request(call))]
  for (const each of calls) assert.equal((await each.done).error.code, 'ERR_STALE_ACCOUNT')
  assert.equal(coord.stats().cache.entries, 0)
})

test("a logout closes its requests' sockets", async (t) => {
  const server = await serve(t)
  const coord = openCoordinator(t)
  const call = coord.request({ lane: 'write', url: server.url, json: {} })
  const hit = await server.hit(0)
  coord.logout()
  await assert.rejects(call, { code: 'ERR_STALE_ACCOUNT', sent: true })
  await hit.closed
})

test('a closed coordinator rejects later calls of every scope, hits too, and can be closed again', async (t) => {
  const { coord, call, read } = openScene(t)
  const users = coord.batch({ key: 'user', load: () => new Map() })
  await read('k', 1)
  const present = [call('a', { scope: 'public' }), track(users.get(1))]
  coord[Symbol.dispose]()
  coord.close()
  const closed = { code: 'ERR_CLOSED', sent: false }
  await assert.rejects(read('k'), closed)
  await assert.rejects(users.get(1), closed)
  assert.throws(() => coord.login('ann'), closed)
  for (const { error } of present) assert.equal(error.code, 'ERR_CLOSED')
  assert.deepEqual(coord.stats().cache, { entries: 0, bytes: 0 })
})

test('a context kept past its operation knows whether its scope has ended, among thousands that have', async (t) => {
  const coord = openCoordinator(t)
  const keep = (scope) => coord.run({ scope, operation: (context) => context })
  const use = ({ run }) => run({ operation: () => 'ran' }).catch((error) => error.code)
  const contexts = [await keep('spared'), await keep('5'), await keep('2500')]
  for (let scope = 0; scope < 3_000; scope++) coord.endScope(String(scope))
  contexts.push(await keep('2999'))
  coord.endScope('other')
  assert.deepEqual(await Promise.all(contexts.map(use)), ['ran', 'ERR_STALE_ACCOUNT', 'ERR_STALE_ACCOUNT', 'ran'])
})
