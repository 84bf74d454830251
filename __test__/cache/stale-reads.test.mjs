import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, until } from '../support/coordinator.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const REVALIDATING = { key: 'k', ttl: 100, staleWhileRevalidate: 1_000 }
const FORGIVING = { key: 'k', ttl: 100, staleIfError: 1_000 }

/** The key holds `'old'`, whose ttl has just passed. */
async function staleScene(t, terms, options) {
  const scene = openScene(t, options)
  await scene.read('k', 'old', terms)
  await scene.advance(100)
  return scene
}

test('100 reads of a stale key return at once, one refresh runs, and its failure reaches nobody', async (t) => {
  const server = await serve(t, (hit, index) => index === 0 && hit.reply(['old']))
  const { coord, advance } = openScene(t)
  const read = () => coord.request({ lane: 'open', url: server.url, ...REVALIDATING })
  await read()
  await advance(100)
  for (const { data, source } of await Promise.all(range(100).map(read))) {
    assert.deepEqual([data, source], [['old'], 'stale'])
  }
  const refresh = await server.hit(1)
  refresh.reply('no', { status: 500 })
  await until(() => coord.stats().lanes.open.running === 0)
  await settle()
  assert.equal(server.hits.length, 2)
})

test("a refresh replaces the entry, and no caller's abort ends it", async (t) => {
  const { call, finish, read } = await staleScene(t, REVALIDATING)
  const { signal, abort } = aborter()
  const stale = call('new', { ...REVALIDATING, signal })
  call('joiner', { key: 'k', signal })
  await settle()
  abort()
  await finish('new')
  assert.deepEqual([stale.value, await read('k')], ['old', 'new'])
})

test('a refresh waits at background priority', async (t) => {
  const { call, finish, started } = await staleScene(t, REVALIDATING, { lanes: { open: { concurrency: 1 } } })
  call('first')
  call('refresh', REVALIDATING)
  call('ahead', { priority: 'ahead' })
  await finish('first')
  await finish('ahead')
  assert.deepEqual(await started(), ['first', 'ahead', 'refresh'])
})

test('a stale value is given only within its time, and only to callers who ask for one', async (t) => {
  const { call, fail, advance } = await staleScene(t, REVALIDATING)
  const strict = call('a', { key: 'k', ttl: 100 })
  await fail('a')
  await advance(999)
  const last = call('b', REVALIDATING)
  await fail('b')
  await advance(1)
  const late = call('c', REVALIDATING)
  await settle()
  assert.deepEqual([strict.state, last.value, late.state], ['rejected', 'old', 'pending'])
})

test('staleIfError gives the old value for a retryable failure, to those who asked', async (t) => {
  const { call, fail } = await staleScene(t, FORGIVING)
  const [strict, forgiving] = [call('a', { key: 'k' }), call('a', FORGIVING)]
  await fail('a')
  assert.deepEqual([strict.state, forgiving.value], ['rejected', 'old'])
})

test('staleIfError hides neither a lasting failure nor one past its time', async (t) => {
  const { call, fail, advance } = await staleScene(t, FORGIVING)
  const lasting = call('a', { ...FORGIVING, classify: () => ({ retryable: false }) })
  await fail('a')
  const late = call('b', FORGIVING)
  await advance(1_000)
  await fail('b')
  assert.deepEqual([lasting.state, late.state], ['rejected', 'rejected'])
})

test('over HTTP a 500 gives the old value and starts a cooldown, and a 401 does neither', async (t) => {
  const statuses = [200, 401, 500]
  const server = await serve(t, (hit, index) => hit.reply([index], { status: statuses[index] }))
  const { coord, advance } = openScene(t)
  const read = () => coord.request({ lane: 'open', url: server.url, ...FORGIVING, cooldown: 500 })
  await read()
  await advance(100)
  await assert.rejects(read(), { status: 401 })
  for (const { data, source } of [await read(), await read()]) assert.deepEqual([data, source], [[0], 'stale'])
  assert.equal(server.hits.length, 3)
})

for (const [event, bringAbout] of Object.entries({
  'an invalidation': (coord) => coord.invalidate('k'),
  'a logout': (coord) => coord.logout(),
})) {
  test(`neither a stale value nor its refresh outlives ${event}`, async (t) => {
    const { coord, call, finish, read } = await staleScene(t, REVALIDATING)
    call('refresh', REVALIDATING)
    await settle()
    bringAbout(coord)
    await finish('refresh')
    assert.equal(await read('k', 'new', REVALIDATING), 'new')
  })

  test(`no failure falls back on a value from before ${event}`, async (t) => {
    const { coord, call, fail } = await staleScene(t, FORGIVING)
    const running = call('a', FORGIVING)
    await settle()
    bringAbout(coord)
    await fail('a')
    assert.equal(running.state, 'rejected')
  })
}
