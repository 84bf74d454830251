import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, settle } from '../support/coordinator.mjs'
import { aborter, openScene } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

/** Caches each `[key, options]`, invalidates, and says which are gone. */
async function dropped(t, entries, ...invalidation) {
  const { coord, read } = openScene(t)
  for (const [key, options] of entries) await read(key, false, options)
  coord.invalidate(...invalidation)
  return Promise.all(entries.map(([key, options]) => read(key, true, options)))
}

test('a key covers those that begin with its whole parts', async (t) => {
  const entries = [[['chat', 1]], [['chat', 1, 'x']], [['chat', 12]], [['chat', '1']], ['chat']]
  assert.deepEqual(await dropped(t, entries, ['chat', 1]), [true, true, false, false, false])
})

test('startsWith matches the text of the first part', async (t) => {
  const entries = [['chat:1'], [['chat:2', 5]], ['chat'], [['x', 'chat:1']], [[['chat:1']]]]
  assert.deepEqual(await dropped(t, entries, { startsWith: 'chat:' }), [true, true, false, false, false])
})

test('an invalidation reaches every lane, service and scope', async (t) => {
  const entries = [{ lane: 'image' }, { service: 'a' }, { scope: 'a' }, { lane: undefined }].map((at) => ['k', at])
  assert.deepEqual(await dropped(t, entries, 'k'), [true, true, true, true])
})

test('an invalidation that names a scope spares the others', async (t) => {
  const entries = [['k', { scope: 'a' }], ['k', { scope: 'b' }], ['k']]
  assert.deepEqual(await dropped(t, entries, 'k', { scope: 'a' }), [true, false, false])
})

test('an invalidation drops a cooldown, and a fenced failure starts none', async (t) => {
  const { coord, call, fail, read } = openScene(t)
  call('before', { key: ['k', 1], cooldown: 1_000 })
  call('after', { key: ['k', 2], cooldown: 1_000 })
  await fail('before')
  coord.invalidate('k')
  await fail('after')
  for (const id of [1, 2]) assert.equal(await read(['k', id], 'tried', { cooldown: 1_000 }), 'tried')
})

test('a started flight answers its waiters, stores nothing and takes no more', async (t) => {
  const { coord, call, finish, read, started } = openScene(t)
  const fenced = call('fenced', { key: 'k', ttl: 1_000 })
  coord.invalidate('k')
  call('later', { key: 'k' })
  assert.deepEqual(await started(), ['fenced', 'later'])
  await finish('fenced')
  await finish('later')
  assert.deepEqual([fenced.value, await read('k', 'nothing stored')], ['fenced', 'nothing stored'])
})

test('a flight that has not started is not fenced', async (t) => {
  const { coord, call, finish, read } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  call('first')
  call('queued', { key: 'k', ttl: 1_000 })
  coord.invalidate('k')
  await finish('first')
  await finish('queued')
  assert.equal(await read('k'), 'queued')
})

test('an old read that arrives after a write and a newer read leaves the newer value', async (t) => {
  const server = await serve(t, (hit, index) => index > 0 && hit.reply(['v2']))
  const coord = openCoordinator(t)
  const read = async () => (await coord.request({ lane: 'open', url: server.url, key: 'k', ttl: 600_000 })).data[0]
  const first = read()
  const held = await server.hit(0)
  await coord.request({ lane: 'write', url: server.url, json: 'v2', invalidates: ['k'] })
  assert.equal(await read(), 'v2')
  held.reply(['v1'])
  assert.deepEqual([await first, await read(), server.hits.length], ['v1', 'v2', 3])
})

for (const [ending, write] of Object.entries({
  succeeds: () => ({}),
  fails: () => ({ operation: () => Promise.reject(new Error('no')) }),
  'is refused': (coord) => (coord.pause('full'), { service: 'full' }),
  'had already aborted': () => ({ signal: AbortSignal.abort() }),
  'loses its account': (coord) => ({ operation: () => coord.logout() }),
})) {
  test(`a write that ${ending} invalidates before its caller resumes`, async (t) => {
    const { coord, read } = openScene(t, { services: { full: { maxQueued: 0 } } })
    const readAll = (value) => Promise.all(['a', ['b', 1], 'c'].map((key) => read(key, value, { scope: 'public' })))
    await readAll('old')
    const writing = coord.run({ lane: 'write', invalidates: ['a', ['b']], operation() {}, ...write(coord) })
    const again = () => readAll('new')
    assert.deepEqual(await writing.then(again, again), ['new', 'new', 'old'])
  })
}

test('a write that goes on after its caller has left invalidates again when it ends', async (t) => {
  const { call, finish, read } = openScene(t)
  const { signal, abort } = aborter()
  await read('k', 'before')
  call('write', { lane: 'write', invalidates: ['k'], signal })
  await settle()
  abort()
  assert.equal(await read('k', 'during'), 'during')
  await finish('write')
  assert.equal(await read('k', 'after'), 'after')
})
