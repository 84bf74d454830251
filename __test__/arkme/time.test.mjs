// The drop-in under the fake timers that hosts test with.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import FakeTimers from '@sinonjs/fake-timers'
import { settle, track } from '../support/coordinator.mjs'
import { dropIn, dropInOn, WHERE } from '../support/drop-in.mjs'

test('time comes from now', async (t) => {
  let time = 5_000
  const { read } = dropInOn(t, { now: () => time })
  await read('k', 'old')
  time += 999
  assert.equal(await read('k', 'new'), 'old')
  time += 1
  assert.equal(await read('k', 'new'), 'new')
})

const sinon = (now) => (t) => {
  const timers = FakeTimers.install({
    now,
    toFake: ['Date', 'setTimeout', 'clearTimeout'],
    shouldClearNativeTimers: true,
  })
  t.after(() => timers.uninstall())
  return (millis) => timers.tickAsync(millis)
}

function nodeMock(t) {
  t.mock.timers.enable({ apis: ['Date', 'setTimeout'] })
  return async (millis) => {
    await settle()
    t.mock.timers.tick(millis)
    await settle()
  }
}

for (const [timers, install] of Object.entries({
  'fake timers at 0': sinon(0),
  'fake timers in the future': sinon(4e12),
  "node:test's timers": nodeMock,
})) {
  for (const when of ['before', 'after']) {
    test(`${timers}, put in ${when} it is made, drive rates, entries and both cooldowns`, async (t) => {
      let advance = when === 'before' ? install(t) : undefined
      const { call, read, failing, started } = dropInOn(t, { laneLimits: { image: { ratePerSecond: 2, burst: 1 } } })
      advance ??= install(t)

      for (const name of ['first', 'second']) call(name, { lane: 'image' })
      await advance(499)
      assert.deepEqual(await started(), ['first'])
      await advance(1)
      assert.deepEqual(await started(), ['first', 'second'])

      const cooled = { failureCooldownMs: 1_000, serviceCooldownMs: () => 0 }
      await read('cached', 'old')
      await failing({ key: 'cooled', ...cooled })
      await advance(899)
      assert.equal(await read('cached', 'new'), 'old')
      await assert.rejects(read('cooled', 'tried', cooled), { message: 'down' })
      await advance(101)
      assert.deepEqual([await read('cached', 'new'), await read('cooled', 'tried', cooled)], ['new', 'tried'])

      await failing({ serviceCooldownMs: () => 90_000 })
      call('after the pause', { lane: 'write' })
      await advance(89_999)
      assert.equal((await started()).length, 2)
      await advance(1)
      assert.equal((await started()).length, 3)
    })
  }
}

test('a call finishes on microtasks alone', async (t) => {
  const { coord } = dropIn(t, { maxConcurrent: 1 })
  const recovery = { maxAttempts: 2, deadlineMs: 9, delay: () => 0, exhausted: () => 'exhausted', timeout() {} }
  const calls = [
    coord.run({ ...WHERE, key: 'k', operation: () => 'value' }),
    coord.runStream({ ...WHERE, operation: () => ({ value: 'stream', finished: Promise.resolve() }) }),
    coord.run({ ...WHERE, recovery, operation: assert.fail }),
  ].map(track)
  for (let turn = 0; turn < 100; turn++) await undefined
  assert.deepEqual(
    calls.map(({ value, error }) => value ?? error),
    ['value', 'stream', 'exhausted'],
  )
})

test('no waiting call starts inside the pause that a failure is about to set', async (t) => {
  const { call, end, started, advance } = dropIn(t, { maxConcurrent: 1 })
  call('refused', { serviceCooldownMs: () => 500 })
  call('waiting')
  await end('refused', new Error('slow down'))
  await advance(499)
  assert.deepEqual(await started(), ['refused'])
  await advance(1)
  assert.deepEqual(await started(), ['refused', 'waiting'])
})
