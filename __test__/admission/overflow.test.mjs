import assert from 'node:assert/strict'
import { test } from 'node:test'
import { CoordinatorError } from 'arkme-coordinator'
import { settle } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const states = (...calls) => settle().then(() => calls.map(({ state, error }) => error?.code ?? state))

test('a full queue refuses at once, naming the lane or the service', async (t) => {
  const { call, calls } = openScene(t, {
    lanes: { narrow: { concurrency: 1, maxQueued: 1 } },
    services: { chat: { concurrency: 1, maxQueued: 1 } },
  })
  calls(2, 'a', { lane: 'narrow' })
  calls(2, 'b', { service: 'chat' })
  const { error } = await call('c', { lane: 'narrow' }).done
  assert.ok(error instanceof CoordinatorError)
  assert.deepEqual([error.code, error.sent], ['ERR_QUEUE_FULL', false])
  assert.match(error.message, /lane 'narrow'/)
  assert.match((await call('d', { service: 'chat' }).done).error.message, /service 'chat'/)
})

test('a call that can start or join is never refused', async (t) => {
  const { coord, call, started } = openScene(t, { lanes: { open: { maxQueued: 1 } } })
  coord.pause('paused')
  call('queued', { service: 'paused', key: 'k' })
  const joiner = call('joiner', { service: 'paused', key: 'k' })
  call('free', { service: 'free' })
  assert.deepEqual(await started(), ['free'])
  assert.equal(joiner.state, 'pending')
})

test('a more urgent call displaces the newest of the least urgent, with all its waiters', async (t) => {
  const { call } = openScene(t, { lanes: { open: { concurrency: 1, maxQueued: 3 } } })
  call('running')
  const older = call('a', { priority: 'background' })
  const newer = call('b', { priority: 'background', key: 'k' })
  const joiner = call('b', { priority: 'background', key: 'k' })
  const ahead = call('c', { priority: 'ahead' })
  const equal = call('d', { priority: 'background' })
  const visible = call('e')
  assert.deepEqual(await states(older, ahead, visible), ['pending', 'pending', 'pending'])
  assert.deepEqual(await states(newer, joiner, equal), Array(3).fill('ERR_QUEUE_FULL'))
  assert.equal(newer.error.sent, false)
})

test("a write displaces a prefetch from a paused service's full queue", async (t) => {
  const { coord, call, calls, started } = openScene(t, { services: { chat: { maxQueued: 2 } } })
  coord.pause('chat')
  const prefetches = calls(2, 'prefetch', { lane: 'background-read', service: 'chat' })
  const image = call('image', { lane: 'image', service: 'chat' })
  const send = call('send', { lane: 'write', service: 'chat' })
  assert.deepEqual(await states(...prefetches, image, send), ['pending', 'ERR_QUEUE_FULL', 'ERR_QUEUE_FULL', 'pending'])
  coord.resume()
  assert.deepEqual(await started(), ['send', 'prefetch'])
})

test('a queued mutation is never displaced', async (t) => {
  const { call } = openScene(t, { lanes: { write: { concurrency: 1, maxQueued: 1 } } })
  call('running', { lane: 'write' })
  const queued = call('a', { lane: 'write', priority: 'background' })
  const urgent = call('b', { lane: 'write' })
  assert.deepEqual(await states(queued, urgent), ['pending', 'ERR_QUEUE_FULL'])
})

test('a call that comes back for another attempt is neither refused nor displaced', async (t) => {
  const { coord, call, fail, advance, started } = openScene(t, { lanes: { open: { concurrency: 1, maxQueued: 1 } } })
  const retrying = call('retrying', { service: 'chat', retry: 1, priority: 'background' })
  call('queued', { service: 'chat' })
  coord.pause('chat', 1_000)
  await fail('retrying')
  const urgent = call('urgent', { service: 'chat' })
  assert.deepEqual(await states(retrying, urgent), ['pending', 'ERR_QUEUE_FULL'])
  await advance(1_000)
  assert.deepEqual(await started(), ['retrying', 'retrying'])
})
