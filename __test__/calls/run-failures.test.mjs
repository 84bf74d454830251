import assert from 'node:assert/strict'
import { test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { settle } from '../support/coordinator.mjs'
import { openScene, range, total } from '../support/scene.mjs'

const ONE_SLOT = { lanes: { open: { concurrency: 1 } } }

function thrower(thrown) {
  return () => {
    throw thrown
  }
}

test('whatever an operation throws reaches its caller as it is, after one attempt', async (t) => {
  const { coord, call } = openScene(t, ONE_SLOT)
  const unreadable = Object.defineProperty(new Error(), 'name', { get: thrower(new Error('unreadable')) })
  const madeByHost = [undefined, '503', -1, 1e9].map((status) => new HttpError({ status, headers: new Headers() }))
  const thrown = [new Error('no'), 'text', undefined, null, unreadable, ...madeByHost]
  const calls = thrown.map((each) => call('a', { operation: thrower(each) }))
  await settle()
  for (const [index, { state, error }] of calls.entries()) assert.ok(state === 'rejected' && error === thrown[index])
  assert.equal(total(coord, 'started'), thrown.length)
})

test('retries come after about 250 ms, doubling up to 10 s, and the last error is given', async (t) => {
  const { call, advance, clock } = openScene(t)
  const times = []
  const retrying = call('a', { retry: 8, operation: ({ attempt }) => (times.push(clock()), Promise.reject(attempt)) })
  await advance(60_000)
  assert.deepEqual([retrying.error, times.length], [9, 9])
  for (const index of range(8)) {
    const [gap, nominal] = [times[index + 1] - times[index], Math.min(250 * 2 ** index, 10_000)]
    assert.ok(gap >= nominal * 0.75 && gap <= Math.min(nominal * 1.25, 10_001), `${gap} ms for ${nominal}`)
  }
})

test('calls that failed together do not all come back together', async (t) => {
  const { calls, advance, clock } = openScene(t)
  const times = new Set()
  calls(30, 'a', { retry: 1, operation: ({ attempt }) => (attempt === 1 ? Promise.reject() : times.add(clock())) })
  await advance(1_000)
  assert.ok(times.size > 5)
})

test('a retrying call keeps its one slot between attempts', async (t) => {
  const { call, fail, finish, advance, started } = openScene(t, ONE_SLOT)
  const retrying = call('retrying', { retry: 1 })
  call('next')
  await fail('retrying')
  await advance(1_000)
  await finish('retrying')
  assert.deepEqual([await started(), retrying.value], [['retrying', 'retrying', 'next'], 'retrying'])
})

test('when every first attempt fails, starts and retries together keep to the bucket', async (t) => {
  const { calls, advance, clock } = openScene(t, { lanes: { open: { startsPerSecond: 2 } } })
  const times = []
  calls(10, 'a', { retry: 1, operation: ({ attempt }) => (times.push(clock()), attempt === 1 && Promise.reject()) })
  await advance(60_000)
  assert.deepEqual(times, [0, ...range(19).map((index) => index * 500)])
})

test('a retrying call gives its slot back while its service is paused, and then goes first', async (t) => {
  const { coord, call, fail, finish, advance, started } = openScene(t, ONE_SLOT)
  call('retrying', { service: 'chat', retry: 1, priority: 'background' })
  call('same service', { service: 'chat' })
  call('elsewhere', { service: 'files' })
  await fail('retrying')
  coord.pause('chat', 1_000)
  await finish('elsewhere')
  await advance(1_000)
  assert.deepEqual(await started(), ['retrying', 'elsewhere', 'retrying'])
})

test('a timeout bounds one attempt, not the queue, and a run has none of its own', async (t) => {
  const { call, finish, advance, start } = openScene(t, ONE_SLOT)
  const unbounded = call('unbounded')
  const bounded = call('bounded', { timeout: 100 })
  await advance(3_600_000)
  await finish('unbounded')
  await advance(99)
  assert.deepEqual([unbounded.state, bounded.state], ['resolved', 'pending'])
  await advance(1)
  assert.deepEqual([bounded.error.code, bounded.error.sent], ['ERR_TIMEOUT', true])
  assert.equal(start('bounded').context.signal.reason, bounded.error)
})

test('an attempt that overruns holds back its retry until it ends, and its late result is dropped', async (t) => {
  const { call, finish, advance, start, started } = openScene(t)
  const slow = call('slow', { timeout: 1_000, retry: 1 })
  await advance(1_999)
  assert.deepEqual(await started(), ['slow'])
  await finish('slow', 'late')
  await advance(1)
  assert.deepEqual([start('slow').context.attempt, start('slow').context.signal.aborted], [2, false])
  await finish('slow', 'in time')
  assert.equal(slow.value, 'in time')
})

test('classify sees every failed attempt, and overrides only the fields that it returns', async (t) => {
  const { call, advance } = openScene(t)
  const seen = []
  const verdicts = [undefined, { remember: false }, { retryable: false }]
  const classify = (error) => verdicts[seen.push(error) - 1]
  const failing = call('a', { retry: 9, classify, operation: ({ attempt }) => Promise.reject(attempt) })
  await advance(60_000)
  assert.deepEqual([seen, failing.error], [[1, 2, 3], 3])
})

test("a verdict's pause is in force before the slot is free, in every lane, and hits go on", async (t) => {
  const { call, fail, read, advance, started } = openScene(t, ONE_SLOT)
  await read('k', 'cached', { service: 'chat' })
  call('throttled', { service: 'chat', classify: () => ({ pause: 700 }) })
  call('waiting', { service: 'chat' })
  await fail('throttled')
  call('write', { service: 'chat', lane: 'write' })
  await advance(699)
  assert.deepEqual([await started(), await read('k', 'new', { service: 'chat' })], [['throttled'], 'cached'])
  await advance(1)
  assert.deepEqual(await started(), ['throttled', 'write', 'waiting'])
})

test("maxPause caps a verdict's pause, and a shorter one never cuts a longer", async (t) => {
  const { coord, call, fail } = openScene(t, { maxPause: 2_000 })
  for (const pause of [Infinity, 10]) call(pause, { service: 'chat', classify: () => ({ pause }) })
  await fail(Infinity)
  await fail(10)
  assert.equal(coord.stats().services.chat.pausedFor, 2_000)
})

test("a call's classify replaces its service's", async (t) => {
  const { coord, call, fail } = openScene(t, { services: { chat: { classify: () => ({ pause: 500 }) } } })
  call('own', { service: 'chat', classify() {} })
  await fail('own')
  assert.equal(coord.stats().services.chat.pausedFor, 0)
  call('inherited', { service: 'chat' })
  await fail('inherited')
  assert.equal(coord.stats().services.chat.pausedFor, 500)
})

const mistake = new Error('a mistake in the hook')
for (const [fault, classify, expected] of [
  ['throws', thrower(mistake), { name: 'TypeError', cause: mistake }],
  ['is async', () => Promise.reject(mistake), { name: 'TypeError' }],
  ['gives no object', () => true, { name: 'TypeError' }],
  ['gives an unknown field', () => ({ retry: true }), { name: 'TypeError' }],
  ['gives a field of the wrong type', () => ({ retryable: 'yes' }), { name: 'TypeError' }],
  ['gives a pause that is no duration', () => ({ pause: NaN }), { name: 'RangeError' }],
]) {
  test(`a classify that ${fault} fails its own call, with no retry, cooldown or lost slot`, async (t) => {
    const { coord, call, read } = openScene(t, ONE_SLOT)
    const broken = coord.run({ lane: 'open', key: 'k', cooldown: 1_000, retry: 3, classify, operation: thrower('no') })
    const other = call('other', { operation: () => 'fine' })
    await assert.rejects(broken, { ...expected, message: /classify/ })
    assert.deepEqual([await read('k', 'tried', { cooldown: 1_000 }), other.value], ['tried', 'fine'])
  })
}
