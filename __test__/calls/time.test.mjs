import assert from 'node:assert/strict'
import { test } from 'node:test'
import { closedAfter, fakeTime, openCoordinator, settle, track } from '../support/coordinator.mjs'
import { openScene, total } from '../support/scene.mjs'

const HOUR = 3_600_000
const ONE_A_SECOND = { lanes: { open: { startsPerSecond: 1 } } }

/** `jump` moves the clock while timers stand still, as sleep does, or as setting it does. */
function jumpingScene(t, options) {
  let offset = 0
  let timers
  const scene = openScene(t, { ...options, clock: () => (timers?.now ?? 0) + offset })
  timers = scene.timers
  return { ...scene, jump: (millis) => (offset += millis) }
}

test('after an hour asleep, entries and pauses have expired and the bucket holds one burst', async (t) => {
  const { coord, calls, read, jump, advance, started } = jumpingScene(t, {
    lanes: { slow: { startsPerSecond: 0.1, burst: 3 } },
  })
  await read('k', 'old')
  coord.pause('chat', 60_000)
  calls(10, 'a', { lane: 'slow', service: 'chat' })
  jump(HOUR)
  await advance(1_000)
  assert.deepEqual([(await started()).length, await read('k', 'new')], [3, 'new'])
})

for (const sleep of [59_900, HOUR]) {
  test(`a timer set while idle holds up no call after ${sleep} ms asleep`, async (t) => {
    const { calls, read, jump, advance, started } = jumpingScene(t, ONE_A_SECOND)
    await read('k', 'sets a timer for its expiry', { lane: undefined })
    jump(sleep)
    calls(4, 'a')
    await advance(3_000)
    assert.equal((await started()).length, 4)
  })
}

test('a clock that is set back a day counts as no time, and nothing stalls', async (t) => {
  const { calls, read, jump, advance, started } = jumpingScene(t, ONE_A_SECOND)
  await read('k', 'old', { lane: undefined, ttl: 1_000 })
  calls(3, 'a')
  jump(-24 * HOUR)
  assert.equal(await read('k', 'new', { lane: undefined }), 'old')
  await advance(1_000)
  assert.deepEqual([await started(), await read('k', 'new', { lane: undefined })], [['a', 'a'], 'new'])
})

test('with no clock of its own, a coordinator ignores the wall clock', async (t) => {
  const coord = openCoordinator(t)
  const read = (value) => coord.run({ key: 'k', ttl: HOUR, operation: () => value })
  await read('old')
  t.mock.method(Date, 'now', () => 8e15)
  assert.equal(await read('new'), 'old')
})

test('with no clock of its own, a coordinator wakes for its next token', async (t) => {
  const coord = closedAfter(t, { lanes: { quick: { startsPerSecond: 500, burst: 1 } } })
  assert.deepEqual(
    await Promise.all([1, 2, 3].map((value) => coord.run({ lane: 'quick', operation: () => value }))),
    [1, 2, 3],
  )
})

test('wake-ups use the setTimeout of the moment', async (t) => {
  let time
  const coord = openCoordinator(t, { ...ONE_A_SECOND, clock: () => time?.clock() ?? 0 })
  const run = () => track(coord.run({ lane: 'open', operation() {} }))
  run()
  run()
  time = fakeTime(t)
  run()
  await time.advance(2_000)
  assert.equal(total(coord, 'started'), 3)
})

test('a pause with no service covers those not met yet, until its end or a resume', async (t) => {
  const { coord, call, advance, started } = openScene(t)
  coord.pause(undefined, 100)
  call('timed', { service: 'new' })
  await advance(99)
  assert.deepEqual(await started(), [])
  await advance(1)
  coord.pause()
  call('endless', { service: 'newer' })
  await advance(HOUR)
  assert.deepEqual(await started(), ['timed'])
  coord.resume()
  assert.deepEqual(await started(), ['timed', 'endless'])
})

for (const [fault, broken] of Object.entries({
  throws: () => assert.fail(),
  'gives null': () => null,
  'gives NaN': () => NaN,
})) {
  test(`a clock that ${fault} fails the calls made meanwhile, and moves no time`, async (t) => {
    const working = () => 1e12
    let now = working
    const { call, finish, read } = openScene(t, { clock: () => now() })
    await read('k', 'old')
    const running = call('running')
    now = broken
    await assert.rejects(read('k'), { name: 'TypeError', message: /clock/ })
    await finish('running')
    now = working
    await settle()
    assert.deepEqual([running.value, await read('k', 'new')], ['running', 'old'])
  })
}
