import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const STALE = { key: 'k', service: 'chat', ttl: 1_000, staleIfError: 60_000 }

/** The key `k` holds `'old'`, which has just expired. */
async function expiredScene(t, options, call) {
  const scene = openScene(t, options)
  await scene.read('k', 'old', { ...STALE, ...call })
  await scene.advance(1_000)
  return scene
}

for (const [which, service] of Object.entries({ 'its service': 'chat', 'every service': undefined })) {
  test(`in a pause of ${which}, staleIfError answers at once, and one renewal waits`, async (t) => {
    const { coord, calls, read, started, finish } = await expiredScene(t)
    coord.pause(service)
    const reads = calls(5, 'renewal', STALE)
    assert.deepEqual([await started(), reads.map(({ value }) => value)], [[], Array(5).fill('old')])
    coord.resume()
    await finish('renewal', 'new')
    assert.deepEqual([await started(), await read('k', 'newer', STALE)], [['renewal'], 'new'])
  })
}

test('a pause answers the queued calls that asked for that, and the others wait for the new value', async (t) => {
  const { coord, call, finish } = await expiredScene(t, { lanes: { open: { concurrency: 1 } } })
  call('in the way')
  const [content, patient] = [call('renewal', STALE), call('renewal', { ...STALE, staleIfError: undefined })]
  coord.pause('chat')
  await finish('in the way')
  assert.deepEqual([content.value, patient.state], ['old', 'pending'])
  coord.resume()
  await finish('renewal', 'new')
  assert.equal(patient.value, 'new')
})

test('a pause answers a call that is between two attempts', async (t) => {
  const { coord, call, fail } = await expiredScene(t)
  const read = call('renewal', { ...STALE, retry: 1 })
  await fail('renewal')
  assert.equal(read.state, 'pending')
  coord.pause('chat')
  await settle()
  assert.equal(read.value, 'old')
})

test('the call that causes a pause takes the old value, and its retry renews the entry', async (t) => {
  const { call, read, fail, finish, advance } = await expiredScene(t)
  const throttled = call('renewal', { ...STALE, retry: 1, classify: () => ({ pause: 5_000 }) })
  await fail('renewal')
  assert.equal(throttled.value, 'old')
  await advance(5_000)
  await finish('renewal', 'new')
  assert.equal(await read('k', 'newer', STALE), 'new')
})

test('an attempt that is running when a pause begins gives its own answer', async (t) => {
  const { coord, call, finish } = await expiredScene(t)
  const read = call('renewal', STALE)
  coord.pause('chat')
  await finish('renewal', 'new')
  assert.equal(read.value, 'new')
})

test('a call that must go again after a refresh takes the old value if a pause has begun', async (t) => {
  const { coord, call, read, advance, fail } = openScene(t)
  coord.login('me', { services: [], headers: {}, refresh: () => ({}) })
  await read('k', 'old', STALE)
  await advance(1_000)
  const unauthorized = call('renewal', { ...STALE, classify: () => ({ unauthorized: true }) })
  coord.pause('chat')
  await fail('renewal')
  assert.equal(unauthorized.value, 'old')
})

test('a composite that names the paused service takes its old value too', async (t) => {
  const { coord, call } = await expiredScene(t, {}, { lane: undefined })
  coord.pause('chat')
  assert.equal((await call('renewal', { ...STALE, lane: undefined }).done).value, 'old')
})

for (const [when, spoil] of Object.entries({
  'past its time': ({ advance }) => advance(60_000),
  'after an invalidation': ({ coord }) => coord.invalidate('k'),
})) {
  test(`a pause gives no old value ${when}`, async (t) => {
    const scene = await expiredScene(t, { lanes: { open: { concurrency: 1 } } })
    scene.call('in the way')
    const before = scene.call('renewal', STALE)
    await spoil(scene)
    scene.coord.pause('chat')
    const after = scene.call('renewal', STALE)
    await settle()
    assert.deepEqual([before.state, after.state], ['pending', 'pending'])
  })
}
