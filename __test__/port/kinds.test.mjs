import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { describe, test } from 'node:test'
import { Worker } from 'node:worker_threads'
import * as main from 'arkme-coordinator'
import { connect, CoordinatorError, expose, HttpError } from 'arkme-coordinator/port'
import fc from 'fast-check'
import { heldOperations, openCoordinator, track, until } from '../support/coordinator.mjs'
import { heard, openWindow, PORTS } from '../support/ports.mjs'
import { serve } from '../support/server.mjs'

const echo = (_context, ...args) => args

const ANYTHING = fc.anything({
  key: fc.oneof(fc.string(), fc.constantFrom('$', 'v', '__proto__', 'constructor', 'toJSON', '0')),
  stringUnit: 'binary',
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  maxDepth: 3,
})

for (const [name, ports] of Object.entries(PORTS)) {
  describe(`over ${name}`, () => {
    test('any value arrives as its structured clone, both ways', async (t) => {
      const { client } = await openWindow(t, { echo }, { ports })
      const arrives = async (value) => assert.deepEqual(await client.call('echo', [value]), structuredClone([value]))
      await fc.assert(fc.asyncProperty(ANYTHING, arrives), { seed: 16, numRuns: 300 })
      const bytes = Uint8Array.from({ length: 100_000 }, (_, index) => index)
      const rare = [-0, NaN, /a\/b/giu, '\ud800', 'é'.repeat(50_000), -(7n ** 30_000n), bytes, bytes.buffer]
      for (const value of [...rare, new DataView(bytes.buffer), rare, undefined]) await arrives(value)
    })

    test('a result that cannot be cloned fails its own call only, and names the handler', async (t) => {
      const values = [1, { deep: [() => {}] }, 2, Symbol(), new Response(''), new Blob([]), 3]
      const { client } = await openWindow(t, { pick: (_context, index) => values[index] }, { ports })
      const outcomes = await Promise.allSettled(values.map((_, index) => client.call('pick', [index])))
      assert.deepEqual(outcomes.map(({ value }) => value).filter(Boolean), [1, 2, 3])
      for (const { reason } of outcomes.filter(({ reason }) => reason)) {
        assert.match(`${reason}`, /^TypeError: the result of the handler 'pick' cannot be cloned: it holds a value of/)
      }
    })

    test('a Reply has its headers less Set-Cookie, at any depth, and an HttpError its class and fields', async (t) => {
      const headers = { 'set-cookie': 'session=secret', 'x-page': '2', 'retry-after': '0' }
      const server = await serve(t, ({ url, reply }) => reply({ url }, { status: url === '/' ? 200 : 429, headers }))
      const get = ({ request }, path) => request({ lane: 'open', url: server.url + path })
      const nested = async (context) => ({ replies: [await get(context, '/'), { ...(await get(context, '/')) }] })
      const { client } = await openWindow(t, { get, nested }, { ports })

      const replies = [await client.call('get', ['/']), ...(await client.call('nested', [])).replies]
      for (const { headers: _, ...rest } of replies) {
        assert.deepEqual(rest, { data: { url: '/' }, status: 200, source: 'network' })
      }
      const error = await client.call('get', ['/busy']).catch((error) => error)
      assert.ok(error instanceof HttpError)
      assert.deepEqual({ ...error }, { code: 'ERR_HTTP', sent: true, status: 429, retryAfter: 0 })
      assert.deepEqual(error.data, { url: '/busy' })
      for (const { headers } of [...replies, error]) {
        assert.deepEqual(
          [headers instanceof Headers, headers.get('x-page'), headers.get('set-cookie')],
          [true, '2', null],
        )
      }
    })

    test('when the window goes away, its calls and watches end', async (t) => {
      const { starts, operation } = heldOperations()
      const { client, cut } = await openWindow(t, { held: operation('held') }, { ports })
      track(client.call('held', []))
      client.watch('held', [], heard().options)
      await until(() => starts.length === 2)
      cut()
      await until(() => starts.every(({ context }) => context.signal.aborted))
    })

    test("when the host's end closes, pending and later calls get ERR_CLOSED, and so do watches", async (t) => {
      const { client, host, roundTrip } = await openWindow(t, { held: heldOperations().operation() }, { ports })
      const [pending, watch] = [client.call('held', []), heard()]
      client.watch('held', [], watch.options)
      await roundTrip()
      host.close()
      await assert.rejects(pending, { code: 'ERR_CLOSED', sent: true })
      await assert.rejects(roundTrip(), { code: 'ERR_CLOSED', sent: false })
      assert.deepEqual(
        watch.errors.map(({ code }) => code),
        ['ERR_CLOSED'],
      )
    })
  })
}

test('the error classes are those of the main entry point', () => {
  assert.deepEqual([CoordinatorError, HttpError], [main.CoordinatorError, main.HttpError])
})

function inWorker(t, code) {
  const paths = ['arkme-coordinator', 'arkme-coordinator/port'].map((name) =>
    createRequire(import.meta.url).resolve(name),
  )
  const worker = new Worker(
    `const { parentPort } = require('node:worker_threads')
    const [{ Coordinator }, { connect, expose }] = ${JSON.stringify(paths)}.map(require)
    ${code}`,
    { eval: true },
  )
  t.after(() => worker.terminate())
  return worker
}

test('a worker can be the window, and its end cancels its calls', async (t) => {
  const { starts, operation } = heldOperations()
  const worker = inWorker(t, `connect(parentPort).call('held', [])`)
  expose(openCoordinator(t), worker, { held: operation() })
  await until(() => starts.length === 1)
  await worker.terminate()
  assert.equal(starts[0].context.signal.reason.code, 'ERR_CLOSED')
})

test('a worker can be the host, outlives a client, and fails the calls of the next when it ends', async (t) => {
  const worker = inWorker(
    t,
    `const held = ({ signal }) => new Promise(() => signal.addEventListener('abort', () => parentPort.postMessage('aborted')))
    expose(new Coordinator(), parentPort, { held, ping: () => 'pong' })`,
  )
  const first = connect(worker)
  const dropped = track(first.call('held', []))
  await first.call('ping', [])
  first.close()
  assert.deepEqual(await once(worker, 'message'), ['aborted'])
  assert.equal(dropped.error.code, 'ERR_CLOSED')

  const second = connect(worker)
  const pending = track(second.call('held', []))
  assert.equal(await second.call('ping', []), 'pong')
  await worker.terminate()
  assert.equal((await pending.done).error.code, 'ERR_CLOSED')
})

test('one port carries calls both ways, two clients and other messages', async (t) => {
  const { coord, client, host, window } = await openWindow(t, { side: (_context, n) => `host ${n}` })
  expose(coord, window, { side: () => 'window' })
  for (const port of [host, window]) port.postMessage({ data: 'something else' })
  const calls = [client.call('side', [1]), connect(window).call('side', [2]), connect(host).call('side', [])]
  assert.deepEqual(await Promise.all(calls), ['host 1', 'host 2', 'window'])
})

test('a port that refuses a message is closed, so that neither end waits for ever', async (t) => {
  const { host, roundTrip } = await openWindow(t, {})
  host.postMessage = () => assert.fail('broken')
  await assert.rejects(roundTrip(), { code: 'ERR_CLOSED' })
})

test('a call to a worker that had already exited rejects', async () => {
  const worker = new Worker('', { eval: true })
  await new Promise((resolve) => worker.once('exit', resolve))
  await assert.rejects(connect(worker).call('any', []), { code: 'ERR_CLOSED', sent: false })
})
