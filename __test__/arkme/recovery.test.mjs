// The drop-in's `recovery`.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ArkmeRequestQueueOverflowError, ArkmeStaleRequestError } from 'arkme-coordinator/arkme'
import { settle } from '../support/coordinator.mjs'
import { dropIn, ROOMY } from '../support/drop-in.mjs'
import { aborter } from '../support/scene.mjs'

const busy = (message = 'busy') => Object.assign(new Error(message), { isBusy: true })
const TIMEOUT = new Error('too late')
const exhausted = (error, attempts) => ({ exhausted: error, attempts })
const recovering = (recovery, request) => ({
  recovery: {
    maxAttempts: 3,
    deadlineMs: 10_000,
    delay: (error, attempt) => (error.isBusy ? attempt * 100 : undefined),
    exhausted,
    timeout: () => TIMEOUT,
    ...recovery,
  },
  ...request,
})

test('it waits exactly the delay, and maxAttempts includes the first', async (t) => {
  const { call, end, advance, row } = dropIn(t)
  const [caller, last] = [call('a', recovering()), busy('last')]
  for (const attempt of [1, 2]) {
    await end('a', busy())
    await advance(attempt * 100 - 1)
    assert.equal(row().started, attempt)
    await advance(1)
    assert.equal(row().started, attempt + 1)
  }
  await end('a', last)
  assert.deepEqual(caller.error, exhausted(last, 3))
})

test('a later attempt may succeed for all callers, and leaves no timer', async (t) => {
  const { call, end, advance, timers, read } = dropIn(t)
  const first = call('a', recovering({}, { key: 'k', cacheMs: 1_000 }))
  await end('a', busy())
  const joiner = call('b', { key: 'k' })
  await advance(100)
  await end('a', 'value')
  assert.deepEqual([first.value, joiner.value, await read('k'), timers.countTimers()], ['value', 'value', 'value', 0])
})

test('an error with no delay ends the flight as it is, also after an earlier failure', async (t) => {
  const { call, end, advance } = dropIn(t)
  const [caller, fatal] = [call('a', recovering()), new Error('fatal')]
  await end('a', busy())
  await advance(100)
  await end('a', fatal)
  assert.equal(caller.error, fatal)
})

test("a joiner's recovery is not used", async (t) => {
  const { call, end } = dropIn(t)
  const [, joiner, error] = [call('a', { key: 'k' }), call('b', recovering({}, { key: 'k' })), busy()]
  await end('a', error)
  assert.equal(joiner.error, error)
})

test('between attempts a flight holds nothing, and then it queues behind those who wait', async (t) => {
  const { call, end, advance, started } = dropIn(t, { maxConcurrent: 1, defaultRouteLimit: ROOMY })
  call('a', recovering({}, { route: 'r' }))
  call('b', { route: 'r' })
  await end('a', busy())
  call('c')
  await advance(100)
  call('d')
  for (const name of ['b', 'c', 'a']) await end(name)
  assert.deepEqual(await started(), ['a', 'b', 'c', 'a', 'd'])
})

test('each attempt spends new tokens', async (t) => {
  const { call, end, advance, row } = dropIn(t, { defaultServiceLimit: { ratePerSecond: 1, burst: 1 } })
  call('a', recovering())
  await end('a', busy())
  await advance(999)
  assert.equal(row().started, 1)
  await advance(1)
  assert.equal(row().started, 2)
})

test('a full queue refuses a later attempt as it does a first, and delay is asked about that', async (t) => {
  const { call, end, advance, row } = dropIn(t, { maxConcurrent: 1, maxQueued: 1 })
  const again = call('a', recovering())
  await end('a', busy())
  for (const name of ['running', 'queued']) call(name)
  const [plain, patient] = [call('b', recovering()), call('c', recovering({ delay: () => 1 }))]
  await advance(100)
  for (const error of [again.error, plain.error, patient.error.exhausted]) {
    assert.ok(error instanceof ArkmeRequestQueueOverflowError)
  }
  assert.deepEqual([patient.error.attempts, row().queueRejected], [0, 3])
})

for (const [maxAttempts, cools] of [
  [1, true],
  [2, true],
  [2, false],
]) {
  test(`coolsRoute giving ${cools} with ${maxAttempts} attempts decides whether the route pauses`, async (t) => {
    const { call, end, advance, started } = dropIn(t, { defaultRouteLimit: { ...ROOMY, maxConcurrent: 1 } })
    call('a', recovering({ maxAttempts, coolsRoute: (error) => error.isBusy && cools }, { route: 'r' }))
    call('same route', { route: 'r' })
    await end('a', busy())
    call('no route')
    await advance(99)
    assert.deepEqual(await started(), cools ? ['a', 'no route'] : ['a', 'same route', 'no route'])
    await advance(1)
    assert.ok((await started()).includes('same route'))
  })
}

test('coolsRoute is not asked about a failure with no delay', async (t) => {
  const { failing } = dropIn(t)
  assert.equal((await failing(recovering({ coolsRoute: assert.fail }, { route: 'r' }))).error.message, 'down')
})

test('serviceCooldownMs sees the last failure only, and the failure cooldown only the final error', async (t) => {
  const { call, end, advance, read, started } = dropIn(t)
  const [paused, cooled, last] = [[], [], busy('last')]
  const hooks = {
    serviceCooldownMs: (error) => paused.push(error) * 500,
    shouldCooldown: (error) => cooled.push(error),
  }
  const caller = call('a', recovering({ maxAttempts: 2 }, { key: 'k', failureCooldownMs: 1_000, ...hooks }))
  await end('a', busy())
  await advance(100)
  await end('a', last)
  assert.deepEqual([paused, cooled], [[last], [exhausted(last, 2)]])
  await assert.rejects(read('k'), (error) => error === caller.error)
  call('later')
  await advance(499)
  assert.deepEqual(await started(), ['a', 'a'])
})

test('at the deadline a queued flight ends at once, with the result of timeout', async (t) => {
  const { call, advance, read } = dropIn(t, { maxConcurrent: 1 })
  call('busy')
  const plain = call('a', recovering({ deadlineMs: 500 }, { key: 'k', failureCooldownMs: 1_000 }))
  const patient = call('b', recovering({ deadlineMs: 500, delay: () => 1 }))
  await advance(499)
  assert.equal(plain.state, 'pending')
  await advance(1)
  assert.deepEqual([plain.error, patient.error], [TIMEOUT, exhausted(TIMEOUT, 0)])
  await assert.rejects(read('k'), TIMEOUT)
})

test('at the deadline a waiting flight ends at once, exhausted by its last failure', async (t) => {
  const { call, end, advance, signalOf, started } = dropIn(t)
  const [caller, error] = [call('a', recovering({ deadlineMs: 100 })), busy()]
  await end('a', error)
  await advance(100)
  assert.deepEqual([caller.error, signalOf('a').reason, await started()], [exhausted(error, 1), TIMEOUT, ['a']])
})

test('at the deadline a running operation is aborted and awaited, is not joined, and may still succeed', async (t) => {
  const { call, end, advance, signalOf, read } = dropIn(t)
  const caller = call('a', recovering({ deadlineMs: 100 }, { key: 'k', cacheMs: 1_000 }))
  await advance(5_000)
  assert.deepEqual([signalOf('a').reason, caller.state], [TIMEOUT, 'pending'])
  assert.equal(await read('k', 'its own', { cacheMs: 0 }), 'its own')
  await end('a', 'value')
  assert.deepEqual([caller.value, await read('k')], ['value', 'value'])
})

test('an operation that fails after the deadline gets no further attempt', async (t) => {
  const { call, end, advance, started } = dropIn(t)
  const [first, second, third] = ['a', 'b', 'c'].map((name) => call(name, recovering({ deadlineMs: 500 })))
  const error = busy()
  await end('c', busy())
  await advance(500)
  await end('a', error)
  await end('b', TIMEOUT)
  await end('c', TIMEOUT)
  await advance(5_000)
  assert.deepEqual([first.error, second.error, third.error], [exhausted(error, 1), TIMEOUT, exhausted(TIMEOUT, 2)])
  assert.deepEqual(await started(), ['a', 'b', 'c', 'c'])
})

test("a caller's abort after a failed attempt exhausts the flight, and a stale error stays as it is", async (t) => {
  const { coord, call, end } = dropIn(t)
  const [{ signal, abort }, error] = [aborter(), busy()]
  const aborted = call('a', recovering({}, { signal }))
  const [waiting, running] = ['b', 'c'].map((name) => call(name, recovering({ delay: () => 100 })))
  for (const name of ['a', 'b']) await end(name, error)
  abort()
  coord.invalidateScope('user')
  await end('c', new ArkmeStaleRequestError())
  assert.deepEqual(aborted.error, exhausted(error, 1))
  for (const each of [waiting, running]) assert.ok(each.error instanceof ArkmeStaleRequestError)
})

test('a hook of recovery that throws fails the flight with an error that names it, and frees its slot', async (t) => {
  const { call, end, advance, read } = dropIn(t, { maxConcurrent: 1 })
  for (const name of ['delay', 'coolsRoute', 'exhausted']) {
    const caller = call(name, recovering({ maxAttempts: 1, [name]: () => assert.fail() }))
    await end(name, busy())
    assert.match(caller.error.message, new RegExp(`^${name} threw`))
  }
  call('busy')
  const caller = call('a', recovering({ deadlineMs: 1, timeout: assert.fail }))
  await advance(1)
  await end('busy')
  assert.match(caller.error.message, /^timeout threw/)
  assert.equal(await read('k', 1), 1)
})

test('a hook that ends the scope stops the retry that it was asked about', async (t) => {
  const { coord, call, end, advance, started } = dropIn(t)
  const [caller, error] = [call('a', recovering({ delay: () => (coord.invalidateScope('user'), 5) })), busy()]
  await end('a', error)
  await advance(100)
  await settle()
  assert.deepEqual([caller.error, await started()], [exhausted(error, 1), ['a']])
})
