// How the drop-in's work is stopped: by a caller, by the end of its scope, and by `dispose`.

import assert from 'node:assert/strict'
import { getEventListeners } from 'node:events'
import { test } from 'node:test'
import { ArkmeStaleRequestError } from 'arkme-coordinator/arkme'
import { openCoordinator, settle } from '../support/coordinator.mjs'
import { dropIn, isPlainAbort } from '../support/drop-in.mjs'
import { aborter, range } from '../support/scene.mjs'

test("a caller's abort leaves keyed work running to be cached, and aborts unkeyed work", async (t) => {
  const { call, read, starts } = dropIn(t)
  const { signal, abort, reason } = aborter()
  const calls = [call('keyed', { key: 'k', cacheMs: 1_000, signal }), call('unkeyed', { signal })]
  await settle()
  abort()
  for (const each of [calls[0], call('late', { key: 'other', signal })]) assert.equal((await each.done).error, reason)
  assert.ok(starts[0].context instanceof AbortSignal)
  assert.deepEqual(
    starts.map(({ context }) => context.aborted),
    [false, true],
  )
  starts[0].resolve('finished')
  await settle()
  assert.equal(await read('k'), 'finished')
})

test("one signal serves many calls, a Coordinator's too, with one listener, and none is left", async (t) => {
  const { read } = dropIn(t)
  const { signal } = aborter()
  const calls = range(50).map(() => read('k', 1, { signal }))
  calls.push(openCoordinator(t).run({ lane: 'open', signal, operation() {} }))
  assert.equal(getEventListeners(signal, 'abort').length, 1)
  await Promise.all(calls)
  assert.equal(getEventListeners(signal, 'abort').length, 0)
})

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

test('a listener that stops the abort event hides it from no caller', async (t) => {
  const { call } = dropIn(t, { maxConcurrent: 1 })
  const { signal, abort, reason } = aborter()
  signal.addEventListener('abort', (event) => event.stopImmediatePropagation())
  const calls = [call('keyed', { key: 'k', signal }), call('queued', { signal })]
  await settle()
  abort()
  await settle()
  assert.deepEqual([calls[0].error, calls[1].error], [reason, reason])
})

for (const outcome of ['landed', new Error('its own'), undefined]) {
  test(`an unkeyed call that is aborted while it runs ends as its operation does: ${outcome}`, async (t) => {
    const { call, end, started, signalOf, advance } = dropIn(t)
    const { signal, abort, reason } = aborter()
    const write = call('write', { lane: 'auth', signal })
    call('next', { lane: 'auth' })
    await settle()
    abort()
    await advance(3_600_000)
    assert.deepEqual([write.state, signalOf('write').reason, await started()], ['pending', reason, ['write']])
    await end('write', outcome)
    assert.deepEqual([write.error ?? write.value, await started()], [outcome, ['write', 'next']])
  })
}

test('an unkeyed call that is aborted before its operation begins never runs', async (t) => {
  const { call, started } = dropIn(t)
  const { signal, abort, reason } = aborter()
  const calls = ['admitted', 'queued'].map((name) => call(name, { lane: 'auth', signal }))
  call('next', { lane: 'auth' })
  abort()
  assert.deepEqual([await started(), calls[0].error, calls[1].error], [['next'], reason, reason])
})

test('an abort reason that is not an Error becomes an AbortError, and what an operation throws does not', async (t) => {
  const { call, signalOf } = dropIn(t, { maxConcurrent: 1 })
  const controller = new AbortController()
  const { signal } = controller
  call('running', { signal })
  const calls = [call('queued', { signal }), call('keyed', { key: 'k', signal })]
  await settle()
  controller.abort('because')
  calls.push(call('late', { signal }))
  await settle()
  for (const error of [signalOf('running').reason, ...calls.map(({ error }) => error)]) {
    assert.ok(isPlainAbort(error))
    assert.equal(error.cause, 'because')
  }
})

test('what an operation throws is passed on as it is', async (t) => {
  const { failing } = dropIn(t)
  for (const thrown of ['text', undefined, { code: 'ERR_QUEUE_FULL' }]) {
    const { state, error } = await failing({ operation: () => Promise.reject(thrown) })
    assert.deepEqual([state, error], ['rejected', thrown])
  }
})

test("invalidateScope: a running operation's success becomes the stale error, and its failure stays its own", async (t) => {
  const { coord, call, read, end, signalOf, row } = dropIn(t, { laneLimits: { auth: { maxConcurrent: 2 } } })
  await read('cached', 'old')
  const shared = range(2).map(() => call('shared', { lane: 'auth', key: 'k', cacheMs: 1_000 }))
  const failed = call('failed', { lane: 'auth', key: 'f', failureCooldownMs: 1_000 })
  const [queued, spared] = [call('queued', { lane: 'auth' }), call('spared', { scope: 'other' })]
  await settle()
  coord.invalidateScope(' user ')
  const stale = signalOf('shared').reason
  assert.ok(stale instanceof ArkmeStaleRequestError && stale.name === 'ArkmeStaleRequestError')
  await settle()
  assert.deepEqual([shared[0].state, failed.state, queued.error], ['pending', 'pending', stale])

  const own = new Error('its own')
  await end('shared', 'late')
  await end('failed', own)
  for (const { error } of shared) assert.equal(error, stale)
  assert.deepEqual([failed.error, row('auth').staleDropped, spared.state], [own, 1, 'pending'])
  for (const key of ['cached', 'k', 'f']) assert.equal(await read(key, 'new'), 'new')
})

test('a success is stale even if its caller had aborted before the scope ended', async (t) => {
  const { coord, call, end } = dropIn(t)
  const { signal, abort } = aborter()
  const late = call('late', { signal })
  await settle()
  abort()
  coord.invalidateScope('user')
  await end('late', 'secret')
  assert.ok(late.error instanceof ArkmeStaleRequestError)
})

test('dispose aborts all, running operations keep their outcome, and it can be used again', async (t) => {
  const { coord, call, read, end, signalOf, timers } = dropIn(t, { laneLimits: { image: { burst: 1 } } })
  await read('cached', 'old')
  const [landed, failed] = [call('landed', { key: 'k', cacheMs: 1_000, lane: 'image' }), call('failed', { scope: 'b' })]
  const queued = call('queued', { lane: 'image' })
  await settle()
  coord.dispose()
  await settle()
  assert.ok([signalOf('landed').reason, signalOf('failed').reason, queued.error].every(isPlainAbort))
  assert.equal(timers.countTimers(), 0)
  assert.equal(await read('k', 'not joined', { cacheMs: 0 }), 'not joined')

  const own = new Error('its own')
  await end('landed', 'landed')
  await end('failed', own)
  assert.deepEqual([landed.value, failed.error], ['landed', own])
  assert.deepEqual([await read('cached', 'new'), await read('k', 'new')], ['new', 'new'])
})

test('cancelWhenUnobserved: a queued flight never runs once its last caller has left', async (t) => {
  const { call, end, started } = dropIn(t, { maxConcurrent: 1 })
  const [first, second] = [aborter(), aborter()]
  call('busy')
  call('cancelled', { key: 'a', cancelWhenUnobserved: true, signal: first.signal })
  call('joiner', { key: 'a', signal: second.signal })
  call('kept', { key: 'b', signal: first.signal })
  call('joiner', { key: 'b', cancelWhenUnobserved: true, signal: second.signal })
  first.abort()
  second.abort()
  await end('busy')
  assert.deepEqual(await started(), ['busy', 'kept'])
})

test("cancelWhenUnobserved: a running flight has aborted when the last caller's rejection is seen", async (t) => {
  const { coord, call, end, signalOf, read } = dropIn(t)
  const [first, last] = [aborter(), aborter()]
  const request = { key: 'k', cancelWhenUnobserved: true, failureCooldownMs: 1_000 }
  call('old', { ...request, signal: first.signal })
  const seen = read('k', 1, { signal: last.signal }).catch((error) => [error, signalOf('old').reason])
  await settle()
  first.abort()
  assert.equal(signalOf('old').aborted, false)
  last.abort()
  const [error, reason] = await seen
  assert.ok(error === last.reason && isPlainAbort(reason))

  assert.equal(await read('k', 'not joined', { cacheMs: 0 }), 'not joined')
  await end('old', reason)
  assert.equal(await read('k', 'not cooled'), 'not cooled')
  assert.equal(coord.snapshotStats()['interactive-read:chat'].joined, 1)
})

test('an operation gets its signal however it takes arguments', async (t) => {
  const { read } = dropIn(t)
  const operations = [
    (...given) => given[0],
    (signal = undefined) => signal,
    ((signal) => signal).bind(null),
    t.mock.fn((...given) => given[0]),
    function () {
      return arguments[0]
    },
  ]
  for (const operation of operations) assert.ok((await read(undefined, 0, { operation })) instanceof AbortSignal)
})
