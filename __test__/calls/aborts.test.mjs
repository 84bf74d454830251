import assert from 'node:assert/strict'
import { test } from 'node:test'
import { getEventListeners } from 'node:events'
import { inChild } from '../support/child.mjs'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

test('when the first caller aborts, the second gets the answer from the one hit', async (t) => {
  const server = await serve(t)
  const coord = openCoordinator(t)
  const { signal, abort, reason } = aborter()
  const call = { lane: 'open', key: 'k', url: server.url }
  const first = track(coord.request({ ...call, signal }))
  const second = coord.request(call)
  const hit = await server.hit(0)
  abort()
  assert.equal((await first.done).error, reason)
  hit.reply({ ok: true })
  assert.deepEqual((await second).data, { ok: true })
  assert.equal(server.hits.length, 1)
})

test('when every caller aborts, the socket closes and the slot is free', async (t) => {
  const server = await serve(t)
  const coord = openCoordinator(t)
  const callers = [aborter(), aborter()]
  for (const { signal } of callers) track(coord.request({ lane: 'open', key: 'k', url: server.url, signal }))
  const hit = await server.hit(0)
  for (const { abort } of callers) abort()
  assert.equal(coord.stats().lanes.open.running, 0)
  await hit.closed
})

test("an operation's signal aborts when its last caller leaves, and no sooner", async (t) => {
  const { call, start } = openScene(t)
  const [first, second] = [aborter(), aborter('any value')]
  call('work', { key: 'k', signal: first.signal })
  const last = call('work', { key: 'k', signal: second.signal })
  await settle()
  const { signal } = start('work').context
  first.abort()
  assert.equal(signal.aborted, false)
  second.abort()
  assert.equal(signal.reason, 'any value')
  assert.equal((await last.done).error, 'any value')
})

test('a signal that has already aborted starts nothing, and gets no hit', async (t) => {
  const { coord, call, read, started } = openScene(t)
  await read('k', 1)
  const before = coord.stats()
  const signal = AbortSignal.abort('too late')
  for (const key of [undefined, 'k']) {
    assert.equal((await call('a', { key, ttl: key && 1_000, signal }).done).error, 'too late')
  }
  assert.deepEqual([await started(), coord.stats()], [[], before])
})

test('an operation that is aborted in the turn that started it is never called', async (t) => {
  const { coord, call, started } = openScene(t)
  const { signal, abort } = aborter()
  call('a', { signal })
  abort()
  assert.deepEqual(await started(), [])
  assert.equal(coord.stats().lanes.open.running, 0)
})

for (const end of ['finish', 'fail']) {
  test(`an operation that ignores its signal keeps its slot until it does ${end}`, async (t) => {
    const scene = openScene(t, { lanes: { open: { concurrency: 1 } } })
    const { signal, abort } = aborter()
    const deaf = scene.call('deaf', { signal, retry: 3 })
    scene.call('next')
    await settle()
    abort()
    assert.deepEqual([await scene.started(), deaf.state], [['deaf'], 'rejected'])
    await scene[end]('deaf')
    await scene.advance(60_000)
    assert.deepEqual(await scene.started(), ['deaf', 'next'])
  })
}

test('an abort between attempts frees the slot and ends the retries', async (t) => {
  const { call, fail, advance, started } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  const { signal, abort } = aborter()
  call('retrying', { signal, retry: 3 })
  call('next')
  await fail('retrying')
  abort()
  assert.deepEqual(await started(), ['retrying', 'next'])
  await advance(60_000)
  assert.equal((await started()).length, 2)
})

test('one signal serves 10,000 calls, 500 at a time, with no warning and no listener left', async (t) => {
  const coord = openCoordinator(t, { lanes: { open: { concurrency: 50 } } })
  const { signal } = aborter()
  const onWarning = t.mock.fn()
  process.on('warning', onWarning)
  t.after(() => process.off('warning', onWarning))
  const operation = ({ attempt }) => attempt
  const kinds = [{}, { key: 'shared' }, { key: 'cached', ttl: 600_000 }, { operation: () => Promise.reject('no') }]
  for (let round = 0; round < 20; round++) {
    const calls = range(500).map((index) => coord.run({ lane: 'open', signal, operation, ...kinds[index % 4] }))
    assert.equal(getEventListeners(signal, 'abort').length, 1)
    await Promise.allSettled(calls)
    assert.equal(getEventListeners(signal, 'abort').length, 0)
  }
  await settle()
  assert.equal(onWarning.mock.callCount(), 0)
})

test('one signal aborts its calls in every coordinator', async (t) => {
  const { signal, abort, reason } = aborter()
  const operation = () => new Promise(() => {})
  const calls = range(3).map(() => track(openCoordinator(t).run({ lane: 'open', signal, operation })))
  abort()
  for (const call of calls) assert.equal((await call.done).error, reason)
  assert.equal(getEventListeners(signal, 'abort').length, 0)
})

test('a listener that stops the abort event hides it from no kind of call', async (t) => {
  const never = () => new Promise(() => {})
  const url = 'http://127.0.0.1:9'
  const { coord } = openScene(t, { services: { api: { baseUrl: url, fetch: never } } })
  const { signal, abort, reason } = aborter()
  signal.addEventListener('abort', (event) => event.stopImmediatePropagation())
  const calls = [
    coord.run({ lane: 'open', signal, operation: never }),
    coord.request({ lane: 'open', signal, url }),
    coord.stream({ signal, url }),
    coord.asFetch()(url, { signal }),
    coord.batch({ key: 'b', load: never }).get(1, { signal }),
  ].map(track)
  await settle()
  abort()
  await settle()
  assert.deepEqual(
    calls.map(({ error }) => error),
    Array(5).fill(reason),
  )
})

test("calls with a signal settle in a sandbox that has no Symbol.dispose, as a test runner's may", async () => {
  const script = async ({ require }) => {
    const [{ readFileSync }, { createRequire }, { dirname }, vm] = ['fs', 'module', 'path', 'vm'].map(require)
    const file = require.resolve('arkme-coordinator')
    const module = { exports: {} }
    const globals = { module, require: createRequire(file), __dirname: dirname(file), __filename: file }
    const borrowed = { process, Buffer, URL, TextEncoder, TextDecoder, performance, AbortController }
    vm.runInNewContext(readFileSync(file, 'utf8'), { ...globals, ...borrowed })
    return new module.exports.Coordinator().run({ signal: new AbortController().signal, operation: () => 'ran' })
  }
  assert.equal(await inChild(script), 'ran')
})
