import assert from 'node:assert/strict'
import { test } from 'node:test'
import { mediaPools } from 'arkme-coordinator'
import { openCoordinator, settle, track } from '../support/coordinator.mjs'
import { aborter, defaultScene, openScene } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

test('calls with one key share one flight, and its value or its error', async (t) => {
  const { calls, finish, fail, started } = openScene(t)
  const error = new Error('no')
  const [good, bad] = [calls(2, 'good', { key: 'good' }), calls(2, 'bad', { key: 'bad' })]
  await finish('good')
  await fail('bad', error)
  assert.deepEqual(await started(), ['good', 'bad'])
  assert.ok(good.every(({ value }) => value === 'good'))
  assert.ok(bad.every((call) => call.error === error))
})

test('two unkeyed POSTs with one body are two hits, each with its own answer', async (t) => {
  const server = await serve(t, (hit, index) => hit.reply({ index }))
  const coord = openCoordinator(t)
  const post = () => coord.request({ lane: 'write', url: server.url, json: { text: 'hi' } })
  const replies = await Promise.all([post(), post()])
  assert.deepEqual(replies.map(({ data }) => data.index).sort(), [0, 1])
})

test('a keyed POST on a read lane is shared and cached, and says where it came from', async (t) => {
  const server = await serve(t, (hit) => hit.reply({}))
  const coord = openCoordinator(t)
  const read = () => coord.request({ lane: 'interactive-read', url: server.url, json: {}, key: 'k', ttl: 600_000 })
  const replies = [...(await Promise.all([read(), read()])), await read()]
  assert.deepEqual(
    replies.map(({ source }) => source),
    ['network', 'joined', 'cache'],
  )
  assert.equal(server.hits.length, 1)
})

test('a mutation takes no key', async (t) => {
  const server = await serve(t)
  const coord = openCoordinator(t, { lanes: { uploads: { mutations: true } } })
  const refusal = { name: 'TypeError', message: /key/ }
  for (const lane of ['write', 'uploads']) await assert.rejects(coord.run({ lane, key: 'k', operation() {} }), refusal)
  for (const method of ['PUT', 'patch', 'DELETE']) {
    await assert.rejects(coord.request({ lane: 'open', key: 'k', method, url: server.url }), refusal)
  }
  assert.deepEqual(coord.stats().traffic, [])
})

test('one key in another scope, service or lane is another thing', async (t) => {
  const { read } = openScene(t)
  const places = [{}, { scope: 'a' }, { scope: 'b' }, { service: 'a' }, { lane: 'image' }, { lane: undefined }]
  for (const [index, place] of places.entries()) assert.equal(await read('k', index, place), index)
  for (const [index, place] of places.entries()) assert.equal(await read('k', 'again', place), index)
})

test('a lane and the one that it promotes to share their keys', async (t) => {
  const { read } = openScene(t)
  await read('k', 'prefetched', { lane: 'background-read' })
  assert.equal(await read('k', 'again', { lane: 'interactive-read' }), 'prefetched')
})

test('one key with another method or format is another thing', async (t) => {
  const server = await serve(t, (hit) => hit.reply([1]))
  const coord = openCoordinator(t)
  const call = { lane: 'open', service: 'chat', key: 'k', ttl: 600_000 }
  const read = async (as) => (await coord.request({ ...call, url: server.url, as })).data
  assert.equal(await coord.run({ ...call, operation: () => 'run' }), 'run')
  assert.deepEqual([await read('json'), await read('text'), await read('bytes')], [[1], '[1]', Buffer.from('[1]')])
  assert.equal(server.hits.length, 3)
})

test('one file id as a thumbnail and as an original is two starts with two results', async (t) => {
  const { call, finish } = defaultScene(t, mediaPools())
  const small = call('small', { lane: 'thumbnails', key: 'file' })
  const large = call('large', { lane: 'content', key: 'file' })
  await finish('small')
  await finish('large')
  assert.deepEqual([small.value, large.value], ['small', 'large'])
})

test("the first caller's retry, timeout and classify govern the flight", async (t) => {
  const { call, advance, fail, started } = openScene(t)
  const judges = []
  call('first', { key: 'k', classify: () => void judges.push('first') })
  const second = call('second', { key: 'k', retry: 5, timeout: 1, classify: () => void judges.push('second') })
  await advance(100)
  await fail('first')
  assert.equal(second.error.message, 'first')
  assert.deepEqual([await started(), judges], [['first'], ['first']])
})

test("with match: 'key' the first caller's request is sent, and maxBytes and decode are each caller's own", async (t) => {
  const server = await serve(t, (hit) => hit.reply({ name: 'a long enough name' }))
  const coord = openCoordinator(t)
  const read = (path, call) =>
    track(coord.request({ lane: 'open', key: 'k', match: 'key', url: server.url + path, ...call })).done
  const [small, whole, decoded] = await Promise.all([
    read('/first', { maxBytes: 4 }),
    read('/second'),
    read('/third', { decode: ({ data }) => data.name.length }),
  ])
  assert.equal(small.error.code, 'ERR_BODY_TOO_LARGE')
  assert.deepEqual([whole.value.data, decoded.value.data], [{ name: 'a long enough name' }, 18])
  assert.deepEqual(
    server.hits.map(({ url }) => url),
    ['/first'],
  )
})

test('the longest ttl among the waiters governs the entry', async (t) => {
  const { call, finish, advance, read } = openScene(t)
  for (const ttl of [undefined, 1_000, 10]) call('old', { key: 'k', ttl })
  await finish('old')
  await advance(999)
  assert.equal(await read('k', 'new'), 'old')
  await advance(1)
  assert.equal(await read('k', 'new'), 'new')
})

test('a key is free the moment that its flight settles', async (t) => {
  const { coord } = openScene(t)
  const run = (value) => coord.run({ lane: 'open', key: 'k', operation: () => value })
  assert.equal(await run(1).then(() => run(2)), 2)
  assert.equal(await run(Promise.reject(new Error('no'))).catch(() => run(3)), 3)
})

test('a cancelled flight is never joined, and its late result is dropped', async (t) => {
  const { call, finish, read } = openScene(t)
  const { signal, abort } = aborter()
  call('cancelled', { key: 'k', ttl: 1_000, signal })
  await settle()
  abort()
  const next = call('next', { key: 'k' })
  await finish('cancelled')
  assert.equal(next.state, 'pending')
  await finish('next')
  assert.equal(await read('k', 'nothing stored'), 'nothing stored')
})
