import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { aborter, openScene, range, total } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const ONE_SLOT = { lanes: { open: { concurrency: 1 } } }

/** Starts a held run that has no lane, and gives its context. */
async function outer({ call, start }, options) {
  const tracked = call('outer', { lane: undefined, ...options })
  await settle()
  return { tracked, context: start('outer').context }
}

test('a run with no lane holds no slot, and is shared and cached', async (t) => {
  const server = await serve(t, (hit) => hit.reply([1]))
  const coord = openCoordinator(t, { ...ONE_SLOT, services: { chat: { concurrency: 1, baseUrl: server.url } } })
  const operation = async ({ request, run }) => [
    (await request({ lane: 'open', service: 'chat', url: '/' })).data,
    await run({ lane: 'open', service: 'chat', operation: () => 2 }),
  ]
  const read = () => coord.run({ service: 'chat', key: 'k', ttl: Infinity, operation })
  assert.deepEqual([...(await Promise.all([read(), read()])), await read()], Array(3).fill([[1], 2]))
  assert.equal(server.hits.length, 1)
})

test('an inner call belongs to the outer scope unless it names another', async (t) => {
  const scene = openScene(t)
  const { context } = await outer(scene, { scope: 'mine' })
  await context.run({ lane: 'open', key: 'k', ttl: 1_000, operation: () => 'inherited' })
  await context.run({ lane: 'open', key: 'k', ttl: 1_000, operation: () => 'named', scope: 'public' })
  const read = (scope) => scene.read('k', 'nothing', { scope })
  assert.deepEqual([await read('mine'), await read('public'), await read()], ['inherited', 'named', 'nothing'])
})

test('cancelling the outer call cancels the inner ones at any depth, but not for their other waiters', async (t) => {
  const scene = openScene(t)
  const { signal, abort, reason } = aborter()
  const { context } = await outer(scene, { signal })
  const deep = track(context.run({ operation: ({ run }) => run({ lane: 'open', operation: scene.operation('deep') }) }))
  track(context.run({ lane: 'open', key: 'k', operation: scene.operation('shared') }))
  const other = scene.call('other', { key: 'k' })
  await settle()
  abort()
  await scene.finish('shared')
  assert.deepEqual([deep.error, scene.start('deep').context.signal.reason, other.value], [reason, reason, 'shared'])
  await assert.rejects(context.run({ operation() {} }), reason)
})

test("inner calls follow the outer flight's priority as it rises and falls", async (t) => {
  const scene = openScene(t, ONE_SLOT)
  const { signal, abort } = aborter()
  scene.call('first')
  scene.call('ahead', { priority: 'ahead' })
  const { context } = await outer(scene, { key: 'k', priority: 'background' })
  for (const name of ['inner 1', 'inner 2']) track(context.run({ lane: 'open', operation: scene.operation(name) }))
  scene.call('joiner', { lane: undefined, key: 'k', signal })
  await scene.finish('first')
  abort()
  await scene.finish('inner 1')
  assert.deepEqual(await scene.started(), ['first', 'outer', 'inner 1', 'ahead'])
})

for (const state of ['is running', 'has ended']) {
  test(`the context of an operation that ${state} cannot go on as the next user`, async (t) => {
    const scene = openScene(t)
    scene.coord.login('same')
    const { context } = await outer(scene)
    if (state === 'has ended') await scene.finish('outer')
    assert.equal(await context.run({ operation: () => 'before' }), 'before')
    scene.coord.login('same')
    await assert.rejects(context.run({ operation: () => 'after' }), { code: 'ERR_STALE_ACCOUNT' })
  })
}

test('a call that would wait for itself is a TypeError', async (t) => {
  const coord = openCoordinator(t)
  const via = (key, next) => ({ key, operation: ({ run }) => run(next()) })
  const loop = () => via('a', () => via('b', loop))
  await assert.rejects(coord.run(loop()), { name: 'TypeError', message: /waiting for this one/ })
})

test('a run with no lane retries a passing failure of an inner call, and no other', async (t) => {
  const { coord, call, advance, operation } = openScene(t)
  const attempts = []
  const passing = ({ run, attempt }) => (
    attempts.push(attempt),
    run({ lane: 'open', timeout: 1, operation: operation() })
  )
  call('a', { lane: undefined, retry: 1, operation: passing })
  call('b', { lane: undefined, retry: 1, operation: () => Promise.reject(new Error('lasting')) })
  await advance(60_000)
  assert.deepEqual([attempts, total(coord, 'retried')], [[1, 2], 1])
})

test('calls nested 5,000 deep finish', async (t) => {
  const nest = (depth) => ({ operation: ({ run }) => (depth === 0 ? 'bottom' : run(nest(depth - 1))) })
  const coord = openCoordinator(t)
  assert.deepEqual(await Promise.all(range(2).map(() => coord.run(nest(5_000)))), ['bottom', 'bottom'])
})
