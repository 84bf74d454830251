import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const lanes = { other: {}, sync: { yields: true } }

test('a total limits the calls of all lanes and services together', async (t) => {
  const { coord, call, started, finish } = openScene(t, { lanes, total: { concurrency: 2 } })
  call('a', { service: 'one' })
  call('b', { lane: 'other' })
  call('c', { lane: 'other', service: 'two' })
  assert.deepEqual(await started(), ['a', 'b'])
  assert.deepEqual(coord.stats().total, { running: 2, queued: 1 })
  await finish('a')
  assert.deepEqual(await started(), ['a', 'b', 'c'])
})

test('a total has a rate and a queue', async (t) => {
  const { calls, started, advance } = openScene(t, { total: { startsPerSecond: 1, maxQueued: 1 } })
  const [, , refused] = calls(3, 'a')
  assert.equal((await refused.done).error.code, 'ERR_QUEUE_FULL')
  assert.match(refused.error.message, /total/)
  await advance(999)
  assert.equal((await started()).length, 1)
  await advance(1)
  assert.equal((await started()).length, 2)
})

test('a call with no lane is outside the total', async (t) => {
  const { call, started } = openScene(t, { total: { concurrency: 1 } })
  call('before', { lane: undefined })
  call('a')
  call('after', { lane: undefined })
  assert.deepEqual(await started(), ['before', 'a', 'after'])
})

for (const total of [{ concurrency: 3 }, { startsPerSecond: 1, burst: 3 }]) {
  test(`lanes that yield leave one of a total's ${Object.keys(total)[0]} for a click`, async (t) => {
    const { call, calls, started } = openScene(t, { lanes, total })
    calls(5, 'sync', { lane: 'sync' })
    call('click')
    assert.deepEqual(await started(), ['sync', 'sync', 'click'])
  })
}

test('an operation lends its slot of the total to the calls inside it', async (t) => {
  const { coord } = openScene(t, { lanes, total: { concurrency: 1 } })
  const inner = () => coord.run({ lane: 'other', operation: () => 'inner' })
  assert.equal(await coord.run({ lane: 'open', operation: inner }), 'inner')
})

test('configure adds a total that counts what is running and queued already, and raises it', async (t) => {
  const { coord, calls, started, finish } = openScene(t, { lanes: { two: { concurrency: 2 } } })
  assert.equal(coord.stats().total, undefined)
  calls(3, 'a', { lane: 'two' })
  await settle()
  coord.configure({ total: { concurrency: 1 } })
  assert.deepEqual(coord.stats().total, { running: 2, queued: 1 })
  await finish('a')
  assert.equal((await started()).length, 2)
  coord.configure({ total: { concurrency: 2 } })
  assert.equal((await started()).length, 3)
})
