// What the drop-in shares, keeps and forgets.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle } from '../support/coordinator.mjs'
import { dropIn } from '../support/drop-in.mjs'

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

test('a keyed value that can be read only once is passed on', async (t) => {
  const response = new Response('once')
  assert.equal(await dropIn(t).read('k', response), response)
})

test('clone is not called without a key', async (t) => {
  assert.equal(await dropIn(t).read(undefined, 1, { clone: assert.fail }), 1)
})

test('a bypassCache that keeps nothing leaves the entry', async (t) => {
  const { read } = dropIn(t)
  await read('k', 1)
  assert.deepEqual([await read('k', 2, { bypassCache: true, cacheMs: 0 }), await read('k', 3)], [2, 1])
})

test('scope and key alone make calls the same, whatever the lane or service', async (t) => {
  const { read, row } = dropIn(t)
  const shared = [read('k', 1), read('k', 2, { lane: 'write', service: 'other' }), read('k', 3, { scope: 'bob' })]
  assert.deepEqual(await Promise.all(shared), [1, 1, 3])
  assert.equal(await read('k', 4, { lane: 'image', service: 'third' }), 1)
  assert.deepEqual([row('write', 'other').joined, row('image', 'third').cacheHits], [1, 1])
})

test("the first caller's cacheMs governs, whatever joiners and later calls say", async (t) => {
  const { read, advance } = dropIn(t)
  await Promise.all([read('k', 'old', { cacheMs: 100 }), read('k', 'joiner', { cacheMs: 9_000 })])
  await advance(99)
  for (const cacheMs of [undefined, 1]) assert.equal(await read('k', 'new', { cacheMs }), 'old')
  await advance(1)
  assert.deepEqual(await Promise.all([read('k', 'new', { cacheMs: 0 }), read('k', 'joiner')]), ['new', 'new'])
  assert.equal(await read('k', 'newest'), 'newest')
})

test("the first caller's failureCooldownMs governs, whatever joiners and later calls say", async (t) => {
  const { failing, read, advance } = dropIn(t)
  const [{ error }] = await Promise.all(
    [100, 9_000].map((failureCooldownMs) => failing({ key: 'k', failureCooldownMs })),
  )
  await advance(89)
  await assert.rejects(read('k', 'new'), error)
  await advance(11)
  await Promise.all([0, 9_000].map((failureCooldownMs) => failing({ key: 'k', failureCooldownMs })))
  assert.equal(await read('k', 'new'), 'new')
})

test('invalidateKey does not trim its prefix, and an empty one covers the scope', async (t) => {
  const { coord, read } = dropIn(t)
  await Promise.all([read('a b', 'old'), read('ab', 'old')])
  coord.invalidateKey(' user ', 'a ')
  assert.deepEqual([await read('a b', 'new'), await read('ab', 'new')], ['new', 'old'])
  coord.invalidateKey('user', '')
  assert.equal(await read('ab', 'new'), 'new')
})

test('invalidateKey detaches running and queued flights: they answer, and are not joined or stored', async (t) => {
  const { coord, call, read, end, started } = dropIn(t, { maxConcurrent: 1 })
  const old = ['k1', 'k2'].map((key) => call(`old ${key}`, { key, cacheMs: 1_000, failureCooldownMs: 1_000 }))
  await settle()
  coord.invalidateKey('user', 'k')
  const next = ['k1', 'k2'].map((key) => call(`new ${key}`, { key }))
  const error = new Error('down')
  await end('old k1', error)
  for (const name of ['old k2', 'new k1', 'new k2']) await end(name, name)
  assert.deepEqual([old[0].error, old[1].value, next[0].value, next[1].value], [error, 'old k2', 'new k1', 'new k2'])
  assert.deepEqual([(await started()).length, await read('k1', 1), await read('k2', 2)], [4, 1, 2])
})

test('caching calls no getter of a value, and keeps one that cannot be looked through', async (t) => {
  const { read } = dropIn(t)
  const getter = t.mock.fn()
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const values = { lazy: Object.defineProperty({}, 'a', { get: getter, enumerable: true }), revoked: { proxy } }
  for (const [key, value] of Object.entries(values)) {
    assert.equal(await read(key, value), value)
    assert.equal(await read(key, 'a miss'), value)
  }
  assert.equal(getter.mock.callCount(), 0)
})
