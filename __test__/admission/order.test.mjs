import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, UNLIMITED } from '../support/coordinator.mjs'
import { aborter, defaultScene, openScene, range } from '../support/scene.mjs'

const ONE_SLOT = { lanes: { open: { concurrency: 1 } } }

/** Ends each operation as it starts, and gives the order in which they did. */
async function drain({ starts, names }) {
  await settle()
  for (const { resolve } of starts) {
    resolve()
    await settle()
  }
  return names()
}

test('within a lane, calls start by priority and then as they came', async (t) => {
  const scene = openScene(t, ONE_SLOT)
  scene.call('first')
  for (const name of ['background 1', 'ahead 1', 'visible 1', 'background 2', 'visible 2', 'ahead 2']) {
    scene.call(name, { priority: name.split(' ')[0], service: name })
  }
  scene.call('unnamed')
  const order = ['first', 'visible 1', 'visible 2', 'unnamed', 'ahead 1', 'ahead 2', 'background 1', 'background 2']
  assert.deepEqual(await drain(scene), order)
})

test('lanes that want one service go by rank, and an added lane goes last', async (t) => {
  const scene = openScene(t, { lanes: { urgent: { rank: -1 } }, services: { chat: { concurrency: 1 } } })
  const lanes = ['urgent', 'auth', 'write', 'interactive-read', 'background-read', 'image', 'open']
  scene.call('first', { service: 'chat' })
  for (const lane of lanes.toReversed()) scene.call(lane, { lane, service: 'chat' })
  assert.deepEqual(await drain(scene), ['first', ...lanes])
})

test('a lane that has been passed over for two seconds gets the next start, reserve included', async (t) => {
  const { call, finish, advance, started } = openScene(t, {
    lanes: { open: { rank: 0 } },
    services: { chat: { concurrency: 2 } },
  })
  for (const index of range(6)) call(index, { service: 'chat' })
  call('image', { lane: 'image', service: 'chat' })
  await finish(0)
  await advance(1_999)
  await finish(1)
  await advance(1)
  await finish(2)
  await finish(3)
  assert.deepEqual(await started(), [0, 1, 2, 3, 'image', 4])
})

test('a full or paused service holds up no call to another', async (t) => {
  const { coord, call, started } = openScene(t, {
    lanes: { open: { concurrency: 2 } },
    services: { full: { concurrency: 1 } },
  })
  coord.pause('paused')
  for (const service of ['full', 'full', 'paused', 'free']) call(service, { service, priority: 'visible' })
  assert.deepEqual(await started(), ['full', 'free'])
})

test('a click starts at once while images and background reads flood its service', async (t) => {
  const { coord, call, calls, started } = defaultScene(t)
  calls(50, 'image', { lane: 'image', service: 'chat' })
  calls(50, 'prefetch', { lane: 'background-read', service: 'chat' })
  assert.equal(coord.stats().services.chat.running, 5)
  call('click', { lane: 'interactive-read', service: 'chat' })
  assert.equal((await started()).at(-1), 'click')
})

test('a lane that yields leaves the reserve of tokens too', async (t) => {
  const { call, calls, started } = openScene(t, {
    lanes: { image: UNLIMITED },
    services: { chat: { startsPerSecond: 1, burst: 4, reserve: 2 } },
  })
  calls(9, 'image', { lane: 'image', service: 'chat' })
  for (const name of ['click', 'click', 'one too many']) call(name, { service: 'chat' })
  assert.deepEqual(await started(), ['image', 'image', 'click', 'click'])
})

test('the reserve is never all of a service', async (t) => {
  const { call, started } = openScene(t, {
    services: { chat: { concurrency: 1, startsPerSecond: 1, burst: 1, reserve: 9 } },
  })
  call('image', { lane: 'image', service: 'chat' })
  assert.deepEqual(await started(), ['image'])
})

test('a visible caller who joins the last of 100 in the background makes it start next, once', async (t) => {
  const scene = openScene(t, ONE_SLOT)
  scene.call('first')
  for (const index of range(100)) scene.call(index, { key: [index], priority: 'background' })
  scene.call('joiner', { key: [99] })
  assert.deepEqual(await drain(scene), ['first', 99, ...range(99)])
})

test('a flight falls back to its place when its most urgent waiter leaves', async (t) => {
  const scene = openScene(t, ONE_SLOT)
  const { signal, abort } = aborter()
  scene.call('first')
  for (const key of ['a', 'b', 'c']) scene.call(key, { key, priority: 'background' })
  scene.call('joiner', { key: 'b', signal })
  abort()
  assert.deepEqual(await drain(scene), ['first', 'a', 'b', 'c'])
})

test('a queued flight moves up to the lane of a caller who joins, and stays when that one leaves', async (t) => {
  const { coord, call, calls, finish, started } = defaultScene(t)
  const { signal, abort } = aborter()
  calls(2, 'prefetch', { lane: 'background-read' })
  calls(4, 'read', { lane: 'interactive-read' })
  const first = call('wanted', { lane: 'background-read', key: 'k' })
  call('joiner', { lane: 'interactive-read', key: 'k', signal })
  abort()
  assert.deepEqual(coord.stats().lanes['background-read'], { running: 2, queued: 0 })
  await finish('read')
  assert.equal((await started()).at(-1), 'wanted')
  await finish('wanted')
  assert.equal(first.value, 'wanted')
})

test('a flight stays where it is when the lane above has no room', (t) => {
  const { coord, call, calls } = defaultScene(t, { lanes: { 'interactive-read': { maxQueued: 0 } } })
  calls(2, 'prefetch', { lane: 'background-read' })
  calls(4, 'read', { lane: 'interactive-read' })
  call('wanted', { lane: 'background-read', key: 'k' })
  call('joiner', { lane: 'interactive-read', key: 'k' })
  assert.deepEqual(coord.stats().lanes['background-read'], { running: 2, queued: 1 })
})
