// Nothing holds a slot for ever while it does nothing.

import assert from 'node:assert/strict'
import { buffer } from 'node:stream/consumers'
import { test } from 'node:test'
import { inChild } from '../support/child.mjs'
import { settle, track, until } from '../support/coordinator.mjs'
import { aborter, openScene } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

const lane = 'open'
const ONE_SLOT = { lanes: { open: { concurrency: 1 } } }
const running = (coord) => coord.stats().lanes.open.running

for (const [method, open] of Object.entries({
  stream: (coord, url) => coord.stream({ lane, url }),
  asFetch: (coord, url) => coord.asFetch({ lane })(url),
})) {
  test(`an unread body of ${method} gives its slot back after 1 s, and takes one again when it is read`, async (t) => {
    const server = await serve(t, ({ res }) => res.write('first '))
    const { coord, call, advance, started } = openScene(t, ONE_SLOT)
    const { body } = await open(coord, server.url)
    call('next')
    await advance(999)
    assert.deepEqual(await started(), [])
    await advance(1)
    assert.deepEqual([await started(), running(coord)], [['next'], 1])
    await advance(3_600_000)
    const whole = buffer(body)
    await until(() => running(coord) === 2)
    server.hits[0].res.end('last')
    assert.deepEqual([String(await whole), running(coord)], ['first last', 1])
  })
}

test('a stream keeps its slot while its reader waits for the server', async (t) => {
  const server = await serve(t, ({ res }) => res.flushHeaders())
  const { coord, call, advance, started } = openScene(t, ONE_SLOT)
  track((await coord.stream({ lane, url: server.url })).body.getReader().read())
  call('next')
  await advance(29_000)
  assert.deepEqual(await started(), [])
})

for (const [cause, stop] of Object.entries({
  'an abort': ({ abort }) => abort(),
  'its timeout': ({ advance }) => advance(1_000),
  'a logout': ({ coord }) => coord.logout(),
})) {
  test(`an operation that never ends keeps its slot for 30 s after ${cause}`, async (t) => {
    const scene = openScene(t, ONE_SLOT)
    const { signal, abort } = aborter()
    const stuck = scene.call('stuck', { signal, timeout: 1_000 })
    scene.call('next', { scope: 'public' })
    await settle()
    await stop({ ...scene, abort })
    await scene.advance(29_999)
    assert.deepEqual([stuck.state, await scene.started()], ['rejected', ['stuck']])
    await scene.advance(1)
    assert.deepEqual(await scene.started(), ['stuck', 'next'])
    await scene.finish('stuck')
    assert.equal(running(scene.coord), 1)
  })
}

test('an operation that never ends holds back its retry for one more timeout, and the call then fails', async (t) => {
  const { call, advance, started } = openScene(t, ONE_SLOT)
  const stuck = call('stuck', { timeout: 1_000, retry: 5 })
  await advance(1_999)
  assert.equal(stuck.state, 'pending')
  await advance(1)
  assert.deepEqual([stuck.error.code, await started()], ['ERR_TIMEOUT', ['stuck']])
})

test('an operation that ends after it lost its slot is tried again in a new one', async (t) => {
  const { coord, call, advance, started, finish } = openScene(t, ONE_SLOT)
  call('slow', { timeout: 60_000, retry: 1 })
  call('next')
  await advance(90_000)
  await finish('slow')
  await advance(1_000)
  assert.deepEqual([await started(), running(coord)], [['slow', 'next'], 1])
  await finish('next')
  assert.deepEqual(await started(), ['slow', 'next', 'slow'])
})

test('a write that ends long after it lost its slot still invalidates', async (t) => {
  const { call, read, advance, finish } = openScene(t)
  call('write', { timeout: 1_000, invalidates: ['k'] })
  await advance(60_000)
  await read('k', 'old')
  await finish('write')
  assert.equal(await read('k', 'new'), 'new')
})

test('a refresh that hangs is aborted after 90 s, its late result is dropped, and the next 401 starts another', async (t) => {
  const url = 'http://127.0.0.1:9'
  const fetch = async (_, { headers }) => {
    const token = new Headers(headers).get('token')
    return Response.json(token, { status: token === 'old' ? 401 : 200 })
  }
  const { coord, operation, advance, starts } = openScene(t, { services: { api: { baseUrl: url, fetch } } })
  const account = coord.login('me', { services: ['api'], headers: { token: 'old' }, refresh: operation('refresh') })
  const waiters = [coord.request({ lane, url }), account.refresh()].map(track)
  await advance(89_999)
  assert.equal(starts[0].context.signal.aborted, false)
  await advance(1)
  assert.deepEqual(
    [starts[0].context.signal.aborted, ...waiters.map(({ error }) => error.code)],
    [true, 'ERR_TIMEOUT', 'ERR_TIMEOUT'],
  )
  const next = coord.request({ lane, url })
  await until(() => starts.length === 2)
  starts[1].resolve({ token: 'new' })
  starts[0].resolve({ token: 'late' })
  assert.equal((await next).data, 'new')
})

for (const stuck of ['operation', 'decode', 'fetch']) {
  test(`once a stuck ${stuck} is given up, the process's promises are no longer followed`, async () => {
    const script = async ({ Coordinator, require, stuck }) => {
      const { AsyncLocalStorage } = require('node:async_hooks')
      const switchedOff = new Promise((resolve) => (AsyncLocalStorage.prototype.disable = () => resolve(true)))
      let [now, begin] = [0]
      const begun = new Promise((resolve) => (begin = resolve))
      const never = async () => new Promise(() => begin())
      const defaultService = { fetch: async () => Response.json(1), ...(stuck !== 'operation' && { [stuck]: never }) }
      const coord = new Coordinator({ clock: () => now, defaultService })
      const call = { lane: 'auth', ...(stuck === 'operation' ? { operation: never } : { url: 'http://127.0.0.1:9' }) }
      coord[stuck === 'operation' ? 'run' : 'request'](call).catch(() => {})
      await begun
      coord.logout()
      now += 30_000
      coord.stats()
      const patience = setTimeout(() => {}, 5_000)
      return switchedOff.finally(() => clearTimeout(patience))
    }
    assert.equal(await inChild(script, { stuck }), true)
  })
}
