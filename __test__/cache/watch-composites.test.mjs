// Watches over composites that fail, share parts or make new values themselves.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { heldOperations, settle, track } from '../support/coordinator.mjs'
import { range } from '../support/scene.mjs'
import { ttl, watchScene } from '../support/watching.mjs'

/** Counts its runs, and gives up before a loop can hang the test. */
function bounded(operation) {
  const counted = (context) => (++counted.runs > 50 ? 'endless' : operation(context))
  return Object.assign(counted, { runs: 0 })
}

test('two watches whose composites fail after reading one key with no ttl fetch it once each', async (t) => {
  const { watch, read, fetched } = watchScene(t)
  const failing = async (context) => assert.fail(await read(context, 'me', { ttl: 0 }))
  for (const key of ['one', 'two']) await watch(bounded((context) => context.run({ key, operation: failing })))
  assert.deepEqual(fetched, ['me', 'me'])
})

test('watches that prime what they and others read come to rest', async (t) => {
  const { coord, watch } = watchScene(t)
  const users = coord.batch({ key: 'user', ttl, load: () => new Map([[1, 'loaded']]) })
  const priming = () => bounded(async (context) => (await users.get(1, { context }), users.prime(1, 'primed')))
  const [first, second] = [priming(), priming()]
  await watch(first)
  assert.equal(first.runs, 1)
  await watch(second)
  assert.ok(first.runs > 1 && first.runs + second.runs < 8, `${first.runs} and ${second.runs} runs`)
})

test('a value goes down a chain of watches that each prime the next', async (t) => {
  const { coord, watch } = watchScene(t)
  const steps = coord.batch({ key: 'step', ttl, load: () => new Map() })
  for (const n of range(10)) await watch(async (context) => steps.prime(n + 1, await steps.get(n, { context })))
  for (const value of range(5)) {
    await settle(steps.prime(0, value))
    assert.equal(await steps.get(10), value)
  }
})

for (const change of ['renew', 'invalidate']) {
  test(`after a change (${change}) each composite of a diamond runs once, and not for another key`, async (t) => {
    const scene = watchScene(t)
    let runs = 0
    const level = (via, depth, side) =>
      via.run({
        key: [depth, side],
        ttl,
        async operation(context) {
          runs++
          if (depth === 0) return scene.read(context, 'a')
          return (await Promise.all([level(context, depth - 1, 0), level(context, depth - 1, 1)]))[1]
        },
      })
    const { values } = await scene.watch(async (it) => (await level(it, 8, 0)) + (await scene.read(it, 'b')))
    await scene[change]('a')
    await scene.renew('b')
    assert.equal(runs, 2 * 17)
    await scene.invalidate('b')
    assert.ok(runs <= 3 * 17)
    assert.deepEqual(values, ['a0b0', 'a1b0', 'a1b1', 'a1b2'])
  })
}

test('a composite that builds on its own last value runs once for each change', async (t) => {
  const { coord, watch, read, renew, invalidate } = watchScene(t)
  const log = { key: 'log', ttl, operation: () => '' }
  const append = async (context) => (await context.run(log)) + (await read(context, 'a'))
  await coord.run(log)
  await coord.run({ ...log, fresh: true, operation: append })
  const whole = bounded(append)
  const { values, errors } = await watch(
    async (it) => (await it.run({ ...log, operation: whole })) + (await read(it, 'b')),
  )
  await renew('a')
  await invalidate('b')
  assert.deepEqual([values, errors, whole.runs], [['a0b0', 'a0a1b0', 'a0a1b1'], [], 2])
})

test("another caller's value that is not kept reaches it, and it never goes back to the entry", async (t) => {
  const { coord, watch, read, change, invalidate } = watchScene(t)
  const { values } = await watch(async (context) => (await read(context, 'a')) + (await read(context, 'b')))
  change('a')
  await settle(await read(coord, 'a', { ttl: 0 }))
  await invalidate('b')
  assert.deepEqual(values, ['a0b0', 'a1b0', 'a1b1'])
})

test('it recovers when the part that failed a composite which it had joined gets a value', async (t) => {
  const { coord, watch, read, renew } = watchScene(t)
  const { starts, operation } = heldOperations()
  const whole = { key: 'whole', operation: (context) => read(context, 'a', { operation: operation('a') }) }
  track(coord.run(whole))
  const { values, errors } = await watch((context) => context.run(whole))
  await settle(starts[0].reject(new Error('down')))
  await renew('a')
  assert.deepEqual([values, errors.length], [['a1'], 1])
})

test("a composite's cooldown ends when a part is invalidated, for a watch and for other callers", async (t) => {
  const { coord, watch, read, invalidate } = watchScene(t)
  const operation = async (context) => ((await read(context, 'a')) === 'a0' ? assert.fail('bad') : 'good')
  const whole = { key: 'whole', cooldown: ttl, operation }
  await assert.rejects(coord.run(whole))
  const { values, errors } = await watch((context) => context.run(whole))
  await invalidate('a')
  assert.deepEqual([values, errors.length, await coord.run(whole)], [['good'], 1, 'good'])
})
