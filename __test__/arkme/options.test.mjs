// The drop-in's options, limits and statistics.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { test } from 'node:test'
import { ArkmeRequestCoordinator, ArkmeRequestQueueOverflowError } from 'arkme-coordinator/arkme'
import { inChild } from '../support/child.mjs'
import { dropIn, ROOMY, WHERE } from '../support/drop-in.mjs'
import { range } from '../support/scene.mjs'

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

test('a rate never lowers a burst', async (t) => {
  const slow = { ratePerSecond: 1, maxConcurrent: 100 }
  const options = { laneLimits: { image: slow }, defaultServiceLimit: slow, serviceLimits: { chat: slow } }
  const { call, started } = dropIn(t, options)
  for (const name of range(20)) call(name, { lane: 'image' })
  assert.equal((await started()).length, 12)
})

test('an operation lends no slot to the calls inside it', async (t) => {
  const { call, started } = dropIn(t)
  call('outer', { lane: 'auth', operation: () => call('inner', { lane: 'auth' }).done })
  assert.deepEqual(await started(), [])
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

test('a limit that is not finite or not above 0 takes its default', async (t) => {
  const { call, started, advance } = dropIn(t)
  for (const bad of [0, -1, NaN, Infinity, '2', null]) {
    const limit = { maxConcurrent: bad, ratePerSecond: bad, burst: bad, maxQueued: bad }
    const coord = new ArkmeRequestCoordinator({
      maxConcurrent: bad,
      maxQueued: bad,
      laneLimits: { auth: limit },
      serviceLimits: { chat: limit },
      defaultServiceLimit: limit,
      defaultRouteLimit: limit,
    })
    for (let turn = 0; turn < 18; turn++) coord.run({ ...WHERE, lane: 'auth', operation() {} }).catch(() => {})
    const counts = () => coord.snapshotStats()['auth:chat']
    assert.deepEqual([counts().started, counts().queueRejected], [1, 1])
    await advance(250)
    assert.equal(counts().started, 5)
    coord.dispose()
  }
  for (const name of range(5)) call(name)
  assert.equal((await started()).length, 4)
})

test("a bad limit of a service takes the default service's, as the host has set that", async (t) => {
  const { call, started } = dropIn(t, {
    defaultServiceLimit: { maxConcurrent: 2 },
    serviceLimits: { chat: { maxConcurrent: 0 } },
  })
  for (const name of range(4)) call(name)
  assert.deepEqual(await started(), [0, 1])
})

test('counts are rounded down, to at least 1, and a rate is not', async (t) => {
  const { call, started, advance, row } = dropIn(t, {
    laneLimits: {
      image: { maxConcurrent: 2.9, maxQueued: 0.2 },
      write: { ratePerSecond: 0.5, burst: 1.9 },
    },
  })
  for (const lane of ['image', 'image', 'image', 'image', 'write', 'write']) call(lane, { lane })
  await advance(1_999)
  assert.deepEqual([await started(), row('image').queueRejected], [['image', 'image', 'write'], 1])
  await advance(1)
  assert.equal(row('write').started, 2)
})

test('a duration that is negative or not finite is 0', async (t) => {
  const { read, failing } = dropIn(t, { defaultServiceLimit: ROOMY, laneLimits: { 'interactive-read': ROOMY } })
  for (const bad of [-1, NaN, Infinity]) {
    await read('k', 'old', { cacheMs: bad })
    await failing({ key: 'k', failureCooldownMs: bad, serviceCooldownMs: () => bad })
    assert.equal(await read('k', 'new', { cacheMs: 0 }), 'new')
  }
})

test('an option that it does not know is a TypeError that names it', async (t) => {
  const named = { name: 'TypeError', message: /unknown option 'extra'/ }
  for (const options of [
    { extra: 1 },
    { laneLimits: { extra: {} } },
    { laneLimits: { auth: { extra: 1 } } },
    { serviceLimits: { chat: { extra: 1 } } },
    { defaultRouteLimit: { extra: 1 } },
  ]) {
    assert.throws(() => new ArkmeRequestCoordinator(options), named)
  }
  const { coord } = dropIn(t)
  const request = { ...WHERE, operation: assert.fail }
  await assert.rejects(coord.run({ ...request, extra: 1 }), named)
  await assert.rejects(coord.run({ ...request, recovery: { extra: 1 } }), named)
  await assert.rejects(coord.runStream({ ...request, extra: 1 }), named)
  await assert.rejects(coord.run({ ...request, admission: 'other' }), /admission must be one of/)
  await assert.rejects(coord.run({ ...request, lane: 'other' }), /lane must be one of/)
})

test('maxConcurrent and maxQueued bound all transports together', async (t) => {
  const { call, started, end } = dropIn(t, { maxConcurrent: 2, maxQueued: 1 })
  const lanes = ['image', 'background-read', 'write', 'auth']
  const calls = lanes.map((lane) => call(lane, { lane, service: lane }))
  assert.deepEqual(await started(), lanes.slice(0, 2))
  assert.ok(calls[3].error instanceof ArkmeRequestQueueOverflowError)
  await end('image')
  assert.deepEqual(await started(), lanes.slice(0, 3))
})

test('by default there is no bound on all transports together', async (t) => {
  const { call, started } = dropIn(t, { laneLimits: { 'interactive-read': ROOMY } })
  for (const name of range(2_000)) call(name, { service: `service ${name}` })
  assert.equal((await started()).length, 2_000)
})

test('snapshotStats counts by lane and service, and has moved when run returns', async (t) => {
  const { coord, call, read, failing, row, end } = dropIn(t, {
    laneLimits: { 'interactive-read': { maxConcurrent: 1, maxQueued: 1 } },
  })
  for (let turn = 0; turn < 2; turn++) await read('cached', 1)
  for (let turn = 0; turn < 3; turn++) await failing({ key: 'cooled', failureCooldownMs: 1_000 })
  for (const key of ['k', 'k', 'k', 'k', 'k', 'queued', 'refused']) call(key, { key })
  assert.equal(row().started, 3)
  await read('cached')
  coord.invalidateScope('user')
  await end('k', 'too late')
  assert.deepEqual(coord.snapshotStats(), {
    'interactive-read:chat': {
      started: 3,
      joined: 4,
      cacheHits: 2,
      cooldownSkips: 2,
      staleDropped: 1,
      queueRejected: 1,
    },
  })
})

test('a waiting call keeps Node alive, and an operation that never ends does not', async () => {
  const inner = async ({ require }) => {
    const coord = new (require('arkme-coordinator/arkme').ArkmeRequestCoordinator)()
    const where = { scope: 'user', lane: 'write', service: 'chat' }
    void coord.run({ ...where, operation: () => new Promise(() => {}) })
    await coord.run({ ...where, route: 'r', operation() {} })
    return coord.run({ ...where, route: 'r', operation: () => 'after a wait' })
  }
  assert.equal(await inChild(inner), 'after a wait')
})
