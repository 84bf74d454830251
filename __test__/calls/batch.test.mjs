import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const usersOf = (ids) => new Map(ids.filter((id) => id >= 0).map((id) => [id, { id }]))

/** A batch that finds every id from 0 up, at once unless `isHeld`. */
function batchScene(t, { isHeld, ...options } = {}, coordinatorOptions) {
  const scene = openScene(t, coordinatorOptions)
  const loads = []
  const load = (ids, context) => (loads.push(ids), isHeld ? scene.operation('load')(context) : usersOf(ids))
  return { ...scene, loads, users: scene.coord.batch({ key: 'user', ttl: 1_000, load, ...options }) }
}

test('ids asked for in one tick reach load sorted and distinct, and come back in the order asked', async (t) => {
  const { users, loads } = batchScene(t)
  const later = Promise.resolve().then(() => users.get(1))
  const [many, one] = await Promise.all([users.getMany(new Set([10, 2, 9])), users.get(2), later])
  assert.deepEqual([loads, [...many.keys()], one], [[[1, 2, 9, 10]], [10, 2, 9], { id: 2 }])
  assert.notEqual(many.get(2), one)
})

test('a load takes 50 ids at most unless told otherwise, and none is made for no ids', async (t) => {
  const { users, loads } = batchScene(t)
  assert.deepEqual(await users.getMany([]), new Map())
  assert.equal((await users.getMany(range(120))).size, 120)
  assert.deepEqual(
    loads.map(({ length }) => length),
    [50, 50, 20],
  )
})

test('a window gathers from its first id', async (t) => {
  const { users, loads, advance } = batchScene(t, { window: 20 })
  track(users.get(1))
  await advance(19)
  track(users.get(2))
  await advance(1)
  assert.deepEqual(loads, [[1, 2]])
})

test('ids that are cached or in flight are not loaded again', async (t) => {
  const { users, loads, finish, starts } = batchScene(t, { isHeld: true })
  track(users.get(1))
  await finish('load', usersOf([1]))
  track(users.get(2))
  await settle()
  const all = users.getMany([1, 2, 3])
  await finish('load', usersOf([3]))
  starts[1].resolve(usersOf([2]))
  assert.deepEqual([await all, loads], [usersOf([1, 2, 3]), [[1], [2], [3]]])
})

test('an id that load leaves out is absent, and cached as such for the ttl', async (t) => {
  const { users, loads, advance } = batchScene(t)
  assert.deepEqual(await users.getMany([-1, 1]), usersOf([1]))
  assert.equal(await users.get(-1), undefined)
  await advance(1_000)
  await users.get(-1)
  assert.deepEqual(loads, [[-1, 1], [-1]])
})

test('a member is invalidated by the key and its id, and reloaded by fresh', async (t) => {
  const { coord, users, loads } = batchScene(t)
  await users.getMany([1, 2, 12])
  coord.invalidate(['user', 1])
  await Promise.all([users.getMany([1, 12]), users.get(2, { fresh: true })])
  coord.invalidate('user')
  await users.get(12)
  assert.deepEqual(loads.slice(1), [[1, 2], [12]])
})

test('a member that is invalidated while it loads is answered and not stored', async (t) => {
  const { coord, users, loads, finish } = batchScene(t, { isHeld: true })
  const both = users.getMany([1, 2])
  await settle()
  coord.invalidate(['user', 1])
  await finish('load', usersOf([1, 2]))
  assert.equal((await both).size, 2)
  track(users.getMany([1, 2]))
  await settle()
  assert.deepEqual(loads[1], [1])
})

test('a failed load fails its own ids, and a cooldown remembers that', async (t) => {
  const error = new Error('down')
  const load = t.mock.fn((ids) => (ids.includes(1) ? Promise.reject(error) : usersOf(ids)))
  const { users } = batchScene(t, { load, maxSize: 2, cooldown: 1_000 })
  const [one, two, three] = await Promise.all([1, 2, 3].map((id) => track(users.get(id)).done))
  assert.deepEqual([one.error, two.error, three.value], [error, error, { id: 3 }])
  await assert.rejects(users.get(2), error)
  assert.equal(load.mock.callCount(), 2)
})

test('an abort leaves an id out of its load, and a load is cancelled when nobody wants any of it', async (t) => {
  const { users, loads, start } = batchScene(t, { isHeld: true })
  const callers = range(3).map(() => aborter())
  const calls = callers.map(({ signal }, id) => track(users.get(id, { signal })))
  callers[0].abort()
  await settle()
  callers[1].abort()
  assert.deepEqual([loads, start('load').context.signal.aborted], [[[1, 2]], false])
  callers[2].abort()
  assert.equal(start('load').context.signal.aborted, true)
  for (const [id, call] of calls.entries()) assert.equal((await call.done).error, callers[id].reason)
})

test("a load's calls have the priority of its most urgent member", async (t) => {
  const load = (ids, { run }) => run({ lane: 'open', operation: scene.operation('load') })
  const scene = batchScene(t, { load }, { lanes: { open: { concurrency: 1 } } })
  scene.call('first')
  scene.calls(2, 'ahead', { priority: 'ahead' })
  track(scene.users.getMany([1, 2], { priority: 'background' }))
  await scene.finish('first')
  track(scene.users.get(2))
  await scene.finish('ahead')
  assert.deepEqual(await scene.started(), ['first', 'ahead', 'load'])
})

test('members end with their account, unless the batch names a scope', async (t) => {
  const { coord, users, loads } = batchScene(t)
  const emoji = coord.batch({ key: 'emoji', scope: 'public', load: usersOf })
  await users.get(1)
  const [old, shared] = [track(users.getMany([1, 2])), emoji.get(1)]
  coord.login('next')
  await users.get(1)
  assert.deepEqual([old.error.code, await shared, loads], ['ERR_STALE_ACCOUNT', { id: 1 }, [[1], [1]]])
})

test('200 ids in four loads all finish on a lane of two slots', async (t) => {
  const server = await serve(t, (hit) => hit.reply(JSON.parse(hit.body)))
  const coord = openCoordinator(t, { lanes: { open: { concurrency: 2 } } })
  const load = async (json, { request }) => usersOf((await request({ lane: 'open', url: server.url, json })).data)
  assert.deepEqual(await coord.batch({ key: 'user', load }).getMany(range(200)), usersOf(range(200)))
  assert.equal(server.hits.length, 4)
})

test('a load that gives nonsense fails its ids with an error that names it, and caches nothing', async (t) => {
  const results = [undefined, [], { 1: 'one' }, new Map([['1', 'an id of another type']])]
  const { users } = batchScene(t, { load: (ids) => (results.length > 0 ? results.shift() : usersOf(ids)) })
  while (results.length > 0) await assert.rejects(users.get(1), { name: 'TypeError', message: /result of load/ })
  assert.deepEqual(await users.get(1), { id: 1 })
})

test('a bad id rejects its own call and no other', async (t) => {
  const { users } = batchScene(t)
  const good = users.get(1)
  await assert.rejects(users.getMany([1, undefined]), { name: 'TypeError', message: /an id/ })
  await assert.rejects(users.getMany('12'), { name: 'TypeError', message: /ids/ })
  assert.deepEqual(await good, { id: 1 })
})
