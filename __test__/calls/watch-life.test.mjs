// How a watch begins, fails and ends.

import assert from 'node:assert/strict'
import { AsyncLocalStorage } from 'node:async_hooks'
import { execFile } from 'node:child_process'
import { getEventListeners, once } from 'node:events'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { heldOperations, settle } from '../support/coordinator.mjs'
import { watchScene } from '../support/watching.mjs'

test('after an error it goes on watching, also what only the last good run read', async (t) => {
  const { watch, read, invalidate, renew } = watchScene(t)
  let isBroken = false
  const { values, errors } = await watch((context) => (isBroken ? assert.fail('broken') : read(context, 'a')))
  isBroken = true
  await invalidate('a')
  await invalidate('a')
  isBroken = false
  await renew('a')
  assert.deepEqual([values, errors.length], [['a0', 'a3'], 2])
})

test("a read that failed is set right by another caller's success", async (t) => {
  const { watch, read, renew } = watchScene(t)
  const { values, errors } = await watch((context) => read(context, 'a', { operation: () => assert.fail('down') }))
  await renew('a')
  assert.deepEqual([values, errors.length], [['a1'], 1])
})

const STOPS = { 'its function': ({ stop }) => stop(), 'its signal': (_, controller) => controller.abort() }

for (const [name, stop] of Object.entries(STOPS)) {
  test(`${name} stops it silently, and cancels its calls`, async (t) => {
    const { watch, read, invalidate } = watchScene(t)
    const { starts, operation } = heldOperations()
    const controller = new AbortController()
    const slow = async (context) => (await read(context, 'a'), read(context, 'b', { operation: operation('b') }))
    const watched = await watch(slow, { signal: controller.signal })
    stop(watched, controller)
    watched.stop()
    await invalidate('a')
    assert.deepEqual([watched.values, watched.errors, starts.length], [[], [], 1])
    assert.ok(starts[0].context.signal.aborted)
    assert.deepEqual(getEventListeners(controller.signal, 'abort'), [])
  })
}

test('one that is stopped at once, or whose signal has aborted, never runs', async (t) => {
  const { coord } = watchScene(t)
  const heard = t.mock.fn()
  const options = { operation: heard, onValue: heard, onError: heard }
  coord.watch(options)()
  coord.watch({ ...options, signal: AbortSignal.abort() })()
  await settle()
  assert.equal(heard.mock.callCount(), 0)
})

const ENDS = { ERR_STALE_ACCOUNT: (coord) => coord.login('bob'), ERR_CLOSED: (coord) => coord.close() }

for (const [code, end] of Object.entries(ENDS)) {
  test(`onError hears of ${code} once, whether it is idle, due or running`, async (t) => {
    const { coord, watch, read } = watchScene(t)
    const { starts, operation } = heldOperations()
    coord.login('ann')
    const watches = [await watch((it) => read(it, 'a')), await watch((it) => read(it, 'b')), await watch(operation())]
    coord.invalidate('b')
    starts[0].resolve('late')
    end(coord)
    await settle()
    assert.deepEqual(
      watches.map(({ values }) => values),
      [['a0'], ['b0'], []],
    )
    for (const { errors } of watches)
      assert.deepEqual(
        errors.map((error) => error.code),
        [code],
      )
  })
}

test("it hears only of its own scope's keys, and outlives another's end", async (t) => {
  const { coord, watch, read, renew, change } = watchScene(t)
  const scope = coord.addAccount('ann')
  const { values } = await watch((context) => read(context, 'a'), { scope })
  await renew('a')
  await settle(coord.logout())
  await settle(coord.invalidate((change('a'), 'a'), { scope }))
  assert.deepEqual(values, ['a0', 'a2'])
})

test('its priority reaches its calls', async (t) => {
  const { coord, watch } = watchScene(t, { lanes: { one: { concurrency: 1 } } })
  const { starts, names, operation } = heldOperations()
  const call = (via, name) => via.run({ lane: 'one', operation: operation(name) })
  call(coord, 'first')
  await watch((context) => call(context, 'behind'), { priority: 'background' })
  await watch((context) => call(context, 'seen'))
  await settle(starts[0].resolve())
  assert.deepEqual(names(), ['first', 'seen'])
})

test('every run and listener is in the async context in which it was made', async (t) => {
  const { watch, read, invalidate } = watchScene(t)
  const [storage, seen] = [new AsyncLocalStorage(), []]
  const note = () => seen.push(storage.getStore())
  await storage.run('mine', () => watch((context) => (note(), read(context, 'a')), { onValue: note }))
  await storage.run('other', () => invalidate('a'))
  assert.deepEqual(seen, Array(4).fill('mine'))
})

test('an onValue that throws is told to onError, and the watch goes on', async (t) => {
  const { watch, read, invalidate } = watchScene(t)
  const { errors } = await watch((context) => read(context, 'a'), { onValue: (value) => assert.fail(value) })
  await invalidate('a')
  assert.deepEqual(
    errors.map((error) => error.cause.message),
    ['a0', 'a1'],
  )
})

test('with no onError, a failed run gives a warning that names its cause', async (t) => {
  const warned = once(process, 'warning')
  await watchScene(t).watch(() => assert.fail('the cause'), { onError: undefined })
  assert.match((await warned)[0].detail, /the cause/)
})

test('bad options throw, and name the option', (t) => {
  const { coord } = watchScene(t)
  const good = { operation() {}, onValue() {} }
  assert.throws(() => coord.watch(good.operation), /watch\(\{ operation, onValue \}\)/)
  assert.throws(() => coord.watch({ ...good, onValue: undefined }), /onValue must be a function/)
  assert.throws(() => coord.watch({ ...good, key: 'a' }), /unknown option 'key'/)
  assert.throws(() => coord.watch({ ...good, priority: 'now' }), /priority must be/)
})

test('it does not keep Node alive, and lets go of its values when it stops', async () => {
  const program = `
    const coord = new (require('arkme-coordinator').Coordinator)()
    let held
    const read = (key) => (context) => context.run({ key, copy: false, operation: () => ({ key }) })
    coord.watch({ operation: read('stays'), onValue() {} })
    const stop = coord.watch({ operation: read('goes'), onValue: (value) => void (held = new WeakRef(value)) })
    setImmediate(() => (stop(), setImmediate(() => (gc(), console.log(held.deref())))))`
  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', '-e', program], { timeout: 60_000 })
  assert.equal(stdout.trim(), 'undefined')
})

test('stopping it also cancels the calls that a failed run left behind', async (t) => {
  const { watch, read } = watchScene(t)
  const { starts, operation } = heldOperations()
  const { stop, errors } = await watch((it) =>
    Promise.all([read(it, 'a', { operation: operation() }), Promise.reject(1)]),
  )
  assert.deepEqual([errors, starts[0].context.signal.aborted], [[1], false])
  stop()
  assert.ok(starts[0].context.signal.aborted)
})
