import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { settle, until } from '../support/coordinator.mjs'
import { aborter, openScene, range, total } from '../support/scene.mjs'

setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

test("an entry is served while younger than both its own ttl and the asking call's", async (t) => {
  const { read, advance } = openScene(t)
  await read('short', 'old', { ttl: 100 })
  await read('long', 'old')
  await advance(99)
  assert.deepEqual([await read('short', 'new'), await read('long', 'new', { ttl: 100 })], ['old', 'old'])
  await advance(1)
  assert.deepEqual([await read('short', 'new'), await read('long', 'new', { ttl: 100 })], ['new', 'new'])
})

test('a call with no ttl neither reads the cache nor fills it', async (t) => {
  const { read } = openScene(t)
  await read('k', 1, { ttl: undefined })
  assert.equal(await read('k', 2), 2)
  assert.equal(await read('k', 3, { ttl: undefined }), 3)
})

test('every success is cached, undefined too, and no failure is', async (t) => {
  const { call, fail, read } = openScene(t)
  call('failing', { key: 'k', ttl: 1_000 })
  await fail('failing')
  assert.equal(await read('k', undefined), undefined)
  assert.equal(await read('k', 'again'), undefined)
})

test('fresh skips the entry and replaces it, on its old terms when it names no ttl', async (t) => {
  const { read } = openScene(t)
  await read('k', 1)
  assert.equal(await read('k', 2, { fresh: true }), 2)
  assert.equal(await read('k'), 2)
  await read('k', 3, { fresh: true, ttl: undefined })
  assert.equal(await read('k'), 3)
})

test('fresh makes a new start beside an older read, whose late answer replaces nothing', async (t) => {
  const { call, finish, read } = openScene(t)
  const older = call('older', { key: 'k', ttl: 1_000 })
  call('newer', { key: 'k', ttl: 1_000, fresh: true })
  const later = call('later', { key: 'k' })
  await finish('newer')
  await finish('older')
  assert.deepEqual([older.value, later.value, await read('k')], ['older', 'newer', 'newer'])
})

test('fresh joins a flight that has not started', async (t) => {
  const { call, finish } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  call('first')
  call('queued', { key: 'k' })
  const fresh = call('fresh', { key: 'k', fresh: true })
  await finish('first')
  await finish('queued')
  assert.equal(fresh.value, 'queued')
})

test('past its bound on entries, the cache drops the least recently used', async (t) => {
  const { coord, read } = openScene(t, { cache: { maxEntries: 2 } })
  for (const key of ['a', 'b', 'a', 'c']) await read(key, 'old')
  assert.equal(coord.stats().cache.entries, 2)
  assert.deepEqual([await read('a', 'new'), await read('c', 'new'), await read('b', 'new')], ['old', 'old', 'new'])
})

for (const [kind, make] of Object.entries({
  text: () => 'x'.repeat(30_000),
  bytes: () => ({ nested: [new Uint8Array(30_000)] }),
  'a Map': () => new Map([[1, new Set(['x'.repeat(30_000)])]]),
  'a long key': () => 1,
})) {
  test(`${kind} counts towards the bound on bytes`, async (t) => {
    const { coord, read } = openScene(t, { cache: { maxBytes: 100_000 } })
    for (const index of range(10)) await read([index, kind === 'a long key' && 'x'.repeat(30_000)], make())
    const { entries, bytes } = coord.stats().cache
    assert.ok(entries >= 1 && entries <= 3 && bytes <= 100_000, `${entries} entries, ${bytes} bytes`)
  })
}

test('a value too large for the cache still reaches all its callers, and evicts nothing', async (t) => {
  const { read } = openScene(t, { cache: { maxBytes: 10_000 } })
  const large = 'x'.repeat(20_000)
  await read('small', 'kept')
  assert.deepEqual(await Promise.all([read('k', large), read('k')]), [large, large])
  assert.deepEqual([await read('k', 'new'), await read('small')], ['new', 'kept'])
})

test('the cache holds 10,000 entries unless told otherwise', async (t) => {
  const { coord, read } = openScene(t)
  await Promise.all(range(10_010).map((index) => read([index], index)))
  assert.equal(coord.stats().cache.entries, 10_000)
})

test('the cache holds 64 MiB unless told otherwise', async (t) => {
  const { coord, read } = openScene(t)
  const megabyte = new Uint8Array((1 << 20) - 1_000)
  await Promise.all(range(70).map((index) => read([index], megabyte, { copy: false })))
  assert.equal(coord.stats().cache.entries, 64)
})

test('an expired value is freed with no further call', async (t) => {
  const { read, advance } = openScene(t)
  const value = new WeakRef(await read('k', {}, { ttl: 10, copy: false }))
  await advance(60_000)
  await until(async () => {
    await settle()
    collectGarbage()
    return value.deref() === undefined
  })
})

test('running every fake timer leaves the cache as it is', async (t) => {
  const { read, timers } = openScene(t)
  await read('k', 'first', { ttl: 5_000, timeout: 100 })
  assert.equal(timers.countTimers(), 0)
  await timers.runAllAsync()
  assert.equal(await read('k', 'second', { ttl: 5_000 }), 'first')
})

test('paging through keys with a 1 ms ttl leaves nothing behind', async (t) => {
  const { coord, read, timers } = openScene(t, { cache: { maxEntries: Infinity } })
  const heapAfterPaging = async (from) => {
    for (let page = from; page < from + 40; page++) {
      await Promise.all(
        range(500).map((row) => read(['cursor', page, row], { text: Array(100).fill(row) }, { ttl: 1 })),
      )
      timers.tick(1)
    }
    collectGarbage()
    return process.memoryUsage().heapUsed
  }
  const before = await heapAfterPaging(0)
  assert.ok((await heapAfterPaging(40)) - before < 4 << 20)
  assert.deepEqual(coord.stats().cache, { entries: 0, bytes: 0 })
})

test('a cooldown gives the same error, with no start, for 90 to 100% of its time', async (t) => {
  const { coord, call, advance } = openScene(t)
  const error = new Error('down')
  const ask = (outcome) =>
    Promise.all(range(50).map((key) => call('a', { key: [key], cooldown: 1_000, operation: outcome }).done))
  await ask(() => Promise.reject(error))
  await advance(899)
  assert.ok((await ask(() => 'up')).every((each) => each.error === error))
  assert.equal(total(coord, 'started'), 50)
  await advance(101)
  assert.ok((await ask(() => 'up')).every(({ value }) => value === 'up'))
})

test('fresh makes a new start during a cooldown, and its success ends that', async (t) => {
  const { call, fail, read } = openScene(t)
  const cooled = { cooldown: 1_000, ttl: undefined }
  call('failing', { key: 'k', ...cooled })
  await fail('failing')
  assert.equal(await read('k', 1, { ...cooled, fresh: true }), 1)
  assert.equal(await read('k', 2, cooled), 2)
})

for (const [cause, bringAbout] of Object.entries({
  async 'an abort'({ call, fail }, cooled) {
    const { signal, abort } = aborter()
    call('a', { ...cooled, signal })
    await settle()
    abort()
    await fail('a')
  },
  async 'a full queue'({ call, finish }, cooled) {
    call('a')
    assert.equal((await call('refused', cooled).done).error.code, 'ERR_QUEUE_FULL')
    await finish('a')
  },
  async 'an ended account'({ coord, call, fail }, cooled) {
    call('a', cooled)
    await settle()
    coord.logout()
    await fail('a')
  },
  async 'a verdict not to remember'({ call, fail }, cooled) {
    call('a', { ...cooled, classify: () => ({ remember: false }) })
    await fail('a')
  },
  async 'a verdict of unauthorized'({ call, fail }, cooled) {
    call('a', { ...cooled, classify: () => ({ unauthorized: true }) })
    await fail('a')
  },
})) {
  test(`${cause} starts no cooldown`, async (t) => {
    const scene = openScene(t, { lanes: { open: { concurrency: 1, maxQueued: 0 } } })
    await bringAbout(scene, { key: 'k', cooldown: 1_000 })
    assert.equal(await scene.read('k', 'tried', { cooldown: 1_000 }), 'tried')
  })
}
