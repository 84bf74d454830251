import assert from 'node:assert/strict'
import { test } from 'node:test'
import { getEventListeners } from 'node:events'
import { createRequire } from 'node:module'
import {
  ArkmeRequestCoordinator,
  ArkmeRequestQueueOverflowError,
  ArkmeStaleRequestError,
} from 'arkme-coordinator/arkme'
import FakeTimers from '@sinonjs/fake-timers'
import { heldOperations, settle, track } from '../support/coordinator.mjs'
import { aborter, range } from '../support/scene.mjs'

const WHERE = { scope: 'user', lane: 'interactive-read', service: 'chat' }

/** Its time stands still unless the options say otherwise. */
function dropIn(t, options = { now: () => 0 }) {
  const coord = new ArkmeRequestCoordinator(options)
  t.after(() => coord.dispose())
  const held = heldOperations()
  const call = (name, request) => track(coord.run({ ...WHERE, operation: held.operation(name), ...request }))
  return {
    ...held,
    coord,
    call,
    started: () => settle().then(held.names),
    read: (key, value, request) => coord.run({ ...WHERE, key, cacheMs: 1_000, operation: () => value, ...request }),
    failing: (request) => call('a', { operation: () => Promise.reject(new Error('down')), ...request }).done,
  }
}

test('require and import give the same classes', () => {
  assert.equal(
    createRequire(import.meta.url)('arkme-coordinator/arkme').ArkmeRequestCoordinator,
    ArkmeRequestCoordinator,
  )
})

test('any part of a limit can be set for a lane, a service and all other services', async (t) => {
  const { call, started } = dropIn(t, {
    laneLimits: { image: { maxConcurrent: 1 }, write: { burst: 2 } },
    serviceLimits: { chat: { maxConcurrent: 3 } },
    defaultServiceLimit: { burst: 4 },
    now: () => 0,
    random: () => 0.5,
  })
  for (let turn = 0; turn < 9; turn++) {
    call('image', { lane: 'image', service: 'a' })
    call('write', { lane: 'write', service: 'b' })
    call('chat')
    call('other', { service: 'c', operation() {} })
  }
  assert.deepEqual((await started()).sort(), ['chat', 'chat', 'chat', 'image', 'write', 'write'])
})

test('no slot of a service is held in reserve', async (t) => {
  const { call, started } = dropIn(t, { defaultServiceLimit: { maxConcurrent: 2 } })
  for (const lane of ['image', 'image', 'image']) call(lane, { lane })
  assert.equal((await started()).length, 2)
})

test('a full queue gives an overflow error with the lane and the service', async (t) => {
  const { call } = dropIn(t, { laneLimits: { auth: { maxQueued: 1 } } })
  const [, , refused] = range(3).map(() => call('a', { lane: 'auth' }))
  const { error } = await refused.done
  assert.ok(error instanceof ArkmeRequestQueueOverflowError)
  assert.deepEqual([error.name, error.lane, error.service], ['ArkmeRequestQueueOverflowError', 'auth', 'chat'])
})

test('values are shared by reference unless clone is given', async (t) => {
  const { read } = dropIn(t)
  const value = { list: [1] }
  for (const each of [...(await Promise.all([read('a', value), read('a')])), await read('a')]) assert.equal(each, value)
  const cloned = () => read('b', value, { clone: structuredClone })
  for (const each of [...(await Promise.all([cloned(), cloned()])), value]) each.list.push(2)
  assert.deepEqual(await cloned(), { list: [1] })
})

test('scope and key are trimmed, and a blank scope is public', async (t) => {
  const { read } = dropIn(t)
  await read(' k ', 'hers', { scope: ' ann ' })
  await read('k', 'public', { scope: ' ' })
  assert.deepEqual([await read('k', 1, { scope: 'ann' }), await read('k', 2, { scope: 'public' })], ['hers', 'public'])
})

test('a blank key is no key, and cache options without one are ignored', async (t) => {
  const { read, failing } = dropIn(t)
  const options = { failureCooldownMs: 1_000, bypassCache: true }
  await failing({ key: ' ', ...options })
  assert.deepEqual(await Promise.all([read(' ', 1), read(' ', 2), read(undefined, 3, options)]), [1, 2, 3])
})

test('a write may have a key', async (t) => {
  const { read } = dropIn(t)
  assert.deepEqual(await Promise.all([1, 2].map((value) => read('k', value, { lane: 'write' }))), [1, 1])
})

test('bypassCache skips the entry and replaces it', async (t) => {
  const { read } = dropIn(t)
  assert.deepEqual([await read('k', 1), await read('k', 2, { bypassCache: true }), await read('k', 3)], [1, 2, 2])
})

test('shouldCooldown says which errors are given again', async (t) => {
  const { failing } = dropIn(t)
  for (const [key, shouldCooldown, isRemembered] of [
    ['a', undefined, true],
    ['b', () => true, true],
    ['c', () => false, false],
  ]) {
    const fail = () => failing({ key, failureCooldownMs: 1_000, shouldCooldown })
    assert.equal((await fail()).error === (await fail()).error, isRemembered)
  }
})

test('a hook that throws or gives nonsense fails its call with an error that names it', async (t) => {
  const { failing } = dropIn(t)
  for (const [name, hook] of [
    ['shouldCooldown', assert.fail],
    ['serviceCooldownMs', assert.fail],
    ['serviceCooldownMs', () => 'soon'],
  ]) {
    const { error } = await failing({ [name]: hook })
    assert.ok(error instanceof TypeError && error.message.includes(name), error.message)
  }
})

test("a caller's abort leaves keyed work running to be cached, and aborts unkeyed work", async (t) => {
  const { call, read, starts } = dropIn(t)
  const { signal, abort, reason } = aborter()
  const calls = [call('keyed', { key: 'k', cacheMs: 1_000, signal }), call('unkeyed', { signal })]
  await settle()
  abort()
  for (const each of [...calls, call('late', { key: 'other', signal })]) assert.equal((await each.done).error, reason)
  assert.ok(starts[0].context instanceof AbortSignal)
  assert.deepEqual(
    starts.map(({ context }) => context.aborted),
    [false, true],
  )
  starts[0].resolve('finished')
  await settle()
  assert.equal(await read('k'), 'finished')
})

test('one signal serves many keyed calls with one listener, and none is left', async (t) => {
  const { read } = dropIn(t)
  const { signal } = aborter()
  const calls = range(50).map(() => read('k', 1, { signal }))
  assert.equal(getEventListeners(signal, 'abort').length, 1)
  await Promise.all(calls)
  assert.equal(getEventListeners(signal, 'abort').length, 0)
})

for (const end of ['resolve', 'reject']) {
  test(`invalidateScope aborts an operation at once, and rejects its calls when it does ${end}`, async (t) => {
    const { coord, call, read, starts } = dropIn(t, { laneLimits: { auth: { maxConcurrent: 2 } } })
    await read('cached', 'old')
    const running = [{ key: 'k', cacheMs: 1_000 }, { key: 'k' }, {}].map((request) =>
      call('a', { lane: 'auth', ...request }),
    )
    const [queued, spared] = [call('queued', { lane: 'auth' }), call('spared', { scope: 'other' })]
    await settle()
    coord.invalidateScope(' user ')
    assert.deepEqual(
      starts.map(({ context }) => context.aborted),
      [true, true, false],
    )
    await settle()
    assert.deepEqual(
      [...running, queued].map(({ state }) => state),
      ['pending', 'pending', 'pending', 'rejected'],
    )
    for (const start of starts.slice(0, 2)) start[end]('late')
    await settle()
    for (const { error } of [...running, queued]) {
      assert.ok(error instanceof ArkmeStaleRequestError && error.name === 'ArkmeStaleRequestError')
    }
    assert.deepEqual([spared.state, await read('cached', 'new')], ['pending', 'new'])
  })
}

test('a stale call waits for its own operation, not for an older one with its key', async (t) => {
  const { coord, call, starts } = dropIn(t)
  const calls = []
  for (const name of ['older', 'newer']) {
    calls.push(call(name, { key: 'k' }))
    await settle()
    coord.invalidateScope('user')
  }
  starts[1].resolve()
  await settle()
  assert.deepEqual(
    calls.map(({ state }) => state),
    ['pending', 'rejected'],
  )
})

test("invalidateKey covers that scope's keys that begin with the text", async (t) => {
  const { coord, read } = dropIn(t)
  const readAll = (value) =>
    Promise.all([
      read('chat:1', value),
      read('chat:12', value),
      read('chat:2', value),
      read('chat:1', value, { scope: 'other' }),
    ])
  await readAll('old')
  coord.invalidateKey('user', 'chat:1')
  assert.deepEqual(await readAll('new'), ['new', 'new', 'old', 'old'])
})

test('snapshotStats counts by lane and service', async (t) => {
  const { coord, call, read, failing } = dropIn(t, {
    laneLimits: { 'interactive-read': { maxConcurrent: 1, maxQueued: 0 } },
    now: () => 0,
  })
  for (let turn = 0; turn < 2; turn++) await read('cached', 1)
  for (let turn = 0; turn < 3; turn++) await failing({ key: 'cooled', failureCooldownMs: 1_000 })
  for (const key of ['k', 'k', 'k', 'k', 'k', 'refused']) call('a', { key })
  coord.invalidateScope('user')
  assert.deepEqual(coord.snapshotStats(), {
    'interactive-read:chat': {
      started: 3,
      joined: 4,
      cacheHits: 1,
      cooldownSkips: 2,
      staleDropped: 5,
      queueRejected: 1,
    },
  })
})

test('dispose aborts operations and rejects calls, present and later', async (t) => {
  const { coord, call, starts } = dropIn(t)
  const present = call('a')
  await settle()
  coord.dispose()
  assert.ok(starts[0].context.aborted)
  for (const each of [present, call('later')]) assert.equal((await each.done).state, 'rejected')
})

test('time comes from now', async (t) => {
  let time = 5_000
  const { read } = dropIn(t, { now: () => time })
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
      const { call, read, failing, started } = dropIn(t, { laneLimits: { image: { ratePerSecond: 2, burst: 1 } } })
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

test('bypassCache joins a running flight, so that a double click is sent once', async (t) => {
  const { call, started, starts } = dropIn(t)
  const invite = () => call('invite', { lane: 'write', key: 'invite', bypassCache: true })
  const first = invite()
  await settle()
  const second = invite()
  starts[0].resolve('sent')
  assert.deepEqual([await started(), first.value, second.value], [['invite'], 'sent', 'sent'])
})

test('bypassCache obeys a failure cooldown', async (t) => {
  const { failing, read } = dropIn(t)
  const { error } = await failing({ key: 'k', failureCooldownMs: 1_000 })
  await assert.rejects(read('k', 'new', { bypassCache: true }), error)
})

test('a listener that stops the abort event hides it from no caller', async (t) => {
  const { call } = dropIn(t)
  const { signal, abort, reason } = aborter()
  signal.addEventListener('abort', (event) => event.stopImmediatePropagation())
  const calls = [call('keyed', { key: 'k', signal }), call('unkeyed', { signal })]
  await settle()
  abort()
  await settle()
  assert.deepEqual([calls[0].error, calls[1].error], [reason, reason])
})

test('a rate never lowers a burst', async (t) => {
  const slow = { ratePerSecond: 1, maxConcurrent: 100 }
  const options = { laneLimits: { image: slow }, defaultServiceLimit: slow, serviceLimits: { chat: slow } }
  const { call, started } = dropIn(t, { ...options, now: () => 0 })
  for (const name of range(20)) call(name, { lane: 'image' })
  assert.equal((await started()).length, 12)
})

test('an aborted operation keeps its slot until it ends, however long that takes', async (t) => {
  let now = 0
  const { coord, call, started, starts } = dropIn(t, { now: () => now })
  const { signal, abort } = aborter()
  call('stuck', { lane: 'auth', signal })
  call('next', { lane: 'auth' })
  await settle()
  abort()
  now += 3_600_000
  coord.snapshotStats()
  assert.deepEqual(await started(), ['stuck'])
  starts[0].resolve()
  assert.deepEqual(await started(), ['stuck', 'next'])
})

test('an operation lends no slot to the calls inside it', async (t) => {
  const { call, started } = dropIn(t)
  call('outer', { lane: 'auth', operation: () => call('inner', { lane: 'auth' }).done })
  assert.deepEqual(await started(), [])
})

test('a keyed value that can be read only once is passed on', async (t) => {
  const response = new Response('once')
  assert.equal(await dropIn(t).read('k', response), response)
})
