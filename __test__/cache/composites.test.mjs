// A composite is invalidated with the keys that it read.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, track } from '../support/coordinator.mjs'
import { openScene, range } from '../support/scene.mjs'

const ttl = 60_000

/** `runs(operation)` calls the composite, and gives how often its operation has run. */
function composite(t, options) {
  const scene = openScene(t, options)
  let count = 0
  const runs = (operation, more) =>
    scene.coord.run({ key: 'whole', ttl, ...more, operation: async (context) => (await operation(context), ++count) })
  return { ...scene, runs }
}

const part = (context, key, more) => context.run({ lane: 'open', key, ttl, operation: () => 'part', ...more })

const WAYS = {
  'a part': (context) => part(context, ['part', 1]),
  'a part that is not kept': (context) => part(context, ['part', 1], { ttl: 0 }),
  'a part that failed': (context) => part(context, ['part', 1], { operation: () => assert.fail() }).catch(() => {}),
  'a part of an unkeyed part': (context) => context.run({ operation: (inner) => part(inner, ['part', 1]) }),
  'a part of a keyed part': (context) => context.run({ key: 'half', operation: (inner) => part(inner, ['part', 1]) }),
  'a member of a batch': (context, coord) => coord.batch({ key: 'part', load: () => new Map() }).get(1, { context }),
}

for (const [name, read] of Object.entries(WAYS)) {
  test(`invalidating ${name} invalidates the composite, and another key does not`, async (t) => {
    const { coord, runs } = composite(t)
    const operation = (context) => read(context, coord)
    await runs(operation)
    coord.invalidate(['part', 10])
    coord.invalidate('part', { scope: 'other' })
    assert.equal(await runs(operation), 1)
    for (const [index, key] of [['part', 1], 'part', { startsWith: 'pa' }].entries()) {
      coord.invalidate(key)
      assert.deepEqual([await runs(operation), await runs(operation)], [index + 2, index + 2])
    }
  })
}

test('it depends on what a cached composite had read, even once that has been pushed out', async (t) => {
  const { coord, runs, read } = composite(t, { cache: { maxEntries: 2 } })
  const half = { key: 'half', ttl, operation: (context) => part(context, 'part', { ttl: 0 }) }
  const operation = (context) => context.run(half)
  await coord.run(half)
  await runs(operation)
  await read('other', 1, { lane: undefined })
  assert.equal(await runs(operation), 1)
  coord.invalidate('part')
  assert.equal(await runs(operation), 2)
})

test('one that is running when a part is invalidated answers its callers, and is neither joined nor kept', async (t) => {
  const { coord, operation, finish, read } = composite(t)
  const whole = track(
    coord.run({ key: 'whole', ttl, operation: (context) => part(context, 'part').then(operation('rest')) }),
  )
  await settle()
  coord.invalidate('part')
  assert.equal(await read('whole', 'not joined', { lane: undefined, ttl: 0 }), 'not joined')
  await finish('rest', 'old')
  assert.deepEqual([whole.value, await read('whole', 'new', { lane: undefined })], ['old', 'new'])
})

test("a write's invalidates reach it, and so does the end of a part's scope", async (t) => {
  const { coord, runs } = composite(t)
  const again = () => runs((context) => part(context, 'part', { scope: 'ann' }), { scope: 'public' })
  await again()
  await coord.run({ lane: 'write', invalidates: ['part'], operation() {} })
  assert.equal(await again(), 2)
  coord.endScope('ann')
  assert.equal(await again(), 3)
})

test('a new value depends only on what it read itself', async (t) => {
  const { coord, runs } = composite(t)
  await runs((context) => part(context, 'old'))
  await runs((context) => part(context, 'new'), { fresh: true })
  coord.invalidate('old')
  assert.equal(await runs(() => {}), 2)
})

test('a chain deeper than the stack is invalidated from its far end', async (t) => {
  const { coord } = composite(t, { cache: { maxEntries: Infinity } })
  const link = (index, value) => ({
    key: ['link', index],
    ttl,
    operation: (context) => (index === 0 ? value : context.run(link(index - 1, value))),
  })
  for (const index of range(20_000)) await coord.run(link(index, 'old'))
  coord.invalidate(['link', 0])
  assert.deepEqual([coord.stats().cache.entries, await coord.run(link(19_999, 'new'))], [0, 'new'])
})
