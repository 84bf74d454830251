// The drop-in's `runStream`.

import assert from 'node:assert/strict'
import { getEventListeners } from 'node:events'
import { test } from 'node:test'
import { ArkmeStaleRequestError } from 'arkme-coordinator/arkme'
import { settle, track } from '../support/coordinator.mjs'
import { dropIn, WHERE } from '../support/drop-in.mjs'
import { aborter } from '../support/scene.mjs'

/** One stream on the only slot, and a call that waits behind it. */
function streaming(t) {
  const [scene, aborting, finishing] = [dropIn(t, { maxConcurrent: 1 }), aborter(), {}]
  const finished = new Promise((resolve, reject) => Object.assign(finishing, { resolve, reject }))
  const request = { ...WHERE, signal: aborting.signal, operation: scene.operation('stream') }
  const stream = track(scene.coord.runStream(request))
  scene.call('next', { scope: 'other' })
  return { ...scene, ...aborting, stream, finishing, open: () => scene.end('stream', { value: 'body', finished }) }
}

for (const end of ['resolve', 'reject']) {
  test(`it resolves with the value at once, and keeps its slots until finished does ${end}`, async (t) => {
    const { stream, open, finishing, started, advance, signal, row } = streaming(t)
    await open()
    await advance(3_600_000)
    assert.deepEqual([stream.value, await started(), row().started], ['body', ['stream'], 1])
    finishing[end](new Error('cut'))
    assert.deepEqual([await started(), getEventListeners(signal, 'abort')], [['stream', 'next'], []])
  })
}

test('it waits its turn as a transport', async (t) => {
  const { coord, call, end, operation, started } = dropIn(t, { maxConcurrent: 1 })
  call('busy')
  track(coord.runStream({ ...WHERE, operation: operation('stream') }))
  assert.deepEqual(await started(), ['busy'])
  await end('busy')
  assert.deepEqual(await started(), ['busy', 'stream'])
})

const STOPS = {
  'an abort': [({ abort }) => abort(), (error, { reason }) => error === reason],
  'the end of its scope': [
    ({ coord }) => coord.invalidateScope('user'),
    (error) => error instanceof ArkmeStaleRequestError,
  ],
}

for (const [name, [stop, isItsError]] of Object.entries(STOPS)) {
  test(`after ${name}, a stream that opens rejects and releases at once`, async (t) => {
    const scene = streaming(t)
    await settle()
    stop(scene)
    await scene.open()
    assert.ok(isItsError(scene.stream.error, scene))
    assert.deepEqual(await scene.started(), ['stream', 'next'])
    scene.finishing.reject(new Error('never an unhandled rejection'))
    await settle()
    assert.equal(scene.row().staleDropped, name === 'an abort' ? 0 : 1)
  })

  test(`${name} aborts an open stream, which keeps its slots until it has finished`, async (t) => {
    const scene = streaming(t)
    await scene.open()
    stop(scene)
    assert.ok(isItsError(scene.signalOf('stream').reason, scene))
    assert.deepEqual(await scene.started(), ['stream'])
    scene.finishing.resolve()
    assert.deepEqual([await scene.started(), scene.row().staleDropped], [['stream', 'next'], 0])
  })
}

for (const [outcome, expected] of [
  [new Error('refused'), /refused/],
  [undefined, /must be \{ value, finished \}/],
]) {
  test(`an operation that ends with ${outcome} rejects and releases`, async (t) => {
    const { stream, end, started } = streaming(t)
    await end('stream', outcome)
    assert.match(stream.error.message, expected)
    assert.deepEqual(await started(), ['stream', 'next'])
  })
}
