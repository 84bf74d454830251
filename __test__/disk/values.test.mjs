// The values of `run` and of batches on disk, and the options.

import assert from 'node:assert/strict'
import { existsSync, statSync } from 'node:fs'
import { test } from 'node:test'
import { Coordinator } from 'arkme-coordinator'
import { needsLinux } from '../support/child.mjs'
import { openCoordinator } from '../support/coordinator.mjs'
import { DAY, filesIn, KEPT, KEY, onDisk } from '../support/disk.mjs'
import { range } from '../support/scene.mjs'

test('plain data comes back the same', async (t) => {
  const { restart, read } = onDisk(t)
  const circle = { name: 'circle' }
  circle.self = circle
  const holey = Object.assign(Array(3), { 1: 'one', extra: true })
  const values = [
    undefined,
    null,
    [-0, NaN, 1n << 70n, 'lone \ud800', holey, circle],
    { at: new Date(5), pattern: /a/gi, map: new Map([[{ a: 1 }, new Set([2])]]) },
    [Buffer.from('abc'), new Float32Array([1.5]), new ArrayBuffer(2), new DataView(new ArrayBuffer(3))],
  ]
  restart()
  for (const [index, value] of values.entries()) await read([index], value)
  restart()
  for (const [index, value] of values.entries()) assert.deepEqual(await read([index], 'a miss'), value)
  assert.equal((await read([4]))[0].buffer.byteLength, 3)
})

test('a value that would not come back the same is a TypeError for those who persist, and for no one else', async (t) => {
  const { restart, read } = onDisk(t)
  const deep = range(600).reduce((inner) => [inner], [])
  const linked = range(20_000).map(() => ({}))
  linked.forEach((each, index) => (each.next = linked[index + 1]))
  const unstorable = [
    [new (class User {})(), /an instance of User/],
    [{ list: [() => {}] }, /a function/],
    [new Map([[1, Symbol()]]), /a symbol/],
    [Object.defineProperty({}, 'a', { get: () => 1, enumerable: true }), /a getter/],
    [{ [Symbol()]: 1 }, /symbol for its name/],
    [Object.create(null), /no prototype/],
    [Object.assign(new Date(), { zone: 'UTC' }), /added properties/],
    [new URL('http://127.0.0.1/'), /an instance of URL/],
    [new Error('failed'), /an instance of Error/],
    [deep, /levels of nesting/],
    [linked, /levels of nesting/],
    [Object.assign(Buffer.alloc(1_000), { width: 10 }), /added properties/],
    [Object.assign(new DataView(new ArrayBuffer(1)), { width: 10 }), /added properties/],
    [Object.assign(new Map(), { [Symbol()]: 1 }), /added properties/],
    [Object.assign(/a/g, { lastIndex: 1 }), /lastIndex/],
    [Object.create(Object.assign(Object.create(null), { inherited: 1 })), /inherits/],
  ]
  restart()
  for (const [index, [value, message]] of unstorable.entries()) {
    const [persisting, plain] = [
      read([index], value, { copy: false }),
      read([index], 0, { persist: false, copy: false }),
    ]
    await assert.rejects(persisting, { name: 'TypeError', message })
    assert.equal(await plain, value)
    await assert.rejects(read([index]), { name: 'TypeError', message })
  }
  restart()
  for (const index of unstorable.keys()) assert.equal(await read([index], 'a miss'), 'a miss')
})

test('only calls that say persist write to the disk and look there', async (t) => {
  const { restart, read } = onDisk(t)
  const plain = { persist: false }
  restart()
  await Promise.all([read('plain', 'old', plain), read('kept', 'old'), read('joined', 'old', plain), read('joined')])
  await read('hit', 'old', plain)
  await read('hit')
  restart()
  assert.equal(await read('kept', 'new', plain), 'new')
  assert.deepEqual(await Promise.all(['plain', 'joined', 'hit'].map((key) => read(key, 'new'))), ['new', 'old', 'old'])
})

test('a fresh call that does not persist leaves no older value on disk', async (t) => {
  const { restart, read } = onDisk(t)
  restart()
  await read('k', 'oldest')
  restart()
  await read('k', 'newer', { persist: false, fresh: true })
  restart()
  assert.equal(await read('k', 'newest'), 'newest')
})

test('a batch loads, together, only the ids that the disk lacks', async (t) => {
  const { restart } = onDisk(t)
  const loads = []
  const load = (ids) => (loads.push(ids), new Map(ids.filter((id) => id !== 2).map((id) => [id, { id }])))
  const users = () => restart().batch({ key: 'user', ttl: DAY, persist: true, maxSize: 5_000, load })
  const first = users()
  await first.getMany([1, 2, 3])
  first.prime(4, { id: 'primed' })
  assert.throws(() => first.prime(5, () => {}), /a function/)
  const found = await users().getMany(range(2_000))
  assert.deepEqual(loads, [
    [1, 2, 3],
    [0, ...range(2_000).slice(5)],
  ])
  assert.deepEqual([found.size, found.get(1), found.has(2), found.get(4)], [1_999, { id: 1 }, false, { id: 'primed' }])
})

test('a batch still loads when the id that it last asked the disk for is given up', async (t) => {
  const users = onDisk(t)
    .restart()
    .batch({ key: 'user', persist: true, load: (ids) => new Map([[1, ids]]) })
  const controller = new AbortController()
  const [kept, left] = [users.get(1), users.get(2, { signal: controller.signal })]
  await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)))
  controller.abort()
  await assert.rejects(left, { name: 'AbortError' })
  assert.deepEqual(await kept, [1])
})

test('a bad disk option is a TypeError that names it, and shows no key', () => {
  const good = { path: 'never-made', key: KEY }
  for (const [disk, message] of [
    ['folder', /^disk must be an object/],
    [{ key: KEY }, /^disk.path/],
    [{ ...good, path: 'a\0' }, /^disk.path/],
    [{ path: 'never-made' }, /^disk.key .* got undefined$/],
    [{ ...good, key: 'a'.repeat(32) }, /^disk.key .* got a string$/],
    [{ ...good, key: KEY.subarray(1) }, /^disk.key .* got 31 bytes$/],
    [{ ...good, key: true }, /^disk.key/],
    ...[0, 1.5, NaN, '1'].map((maxBytes) => [{ ...good, maxBytes }, /^disk.maxBytes/]),
    [{ ...good, size: 1 }, /unknown option 'size' in disk/],
  ]) {
    assert.throws(() => new Coordinator({ disk }), { name: 'TypeError', message })
  }
  assert.equal(existsSync('never-made'), false)
})

test('persist needs a disk and a key, and flush needs neither', async (t) => {
  const [bare, coord] = [openCoordinator(t), onDisk(t).restart()]
  const needsDisk = { name: 'TypeError', message: /persist needs the option disk/ }
  await assert.rejects(bare.run({ ...KEPT, key: 'k', operation() {} }), needsDisk)
  assert.throws(() => bare.batch({ key: 'k', persist: true, load() {} }), needsDisk)
  assert.throws(() => bare.asFetch({ key: 'k', persist: true }), needsDisk)
  await assert.rejects(coord.run({ persist: true, operation() {} }), /persist needs a key/)
  await assert.rejects(coord.run({ key: 'k', persist: 1, operation() {} }), /persist must be true or false/)
  coord.close()
  assert.deepEqual(await Promise.all([bare.flush(), coord.flush()]), [undefined, undefined])
})

test('the folder is made, and is private to the user', needsLinux('file modes'), async (t) => {
  const { restart, read, path } = onDisk(t)
  const coord = restart()
  await read('k', 1)
  await coord.flush()
  for (const each of [path, ...filesIn(path)]) assert.equal(statSync(each).mode & 0o077, 0, each)
})

test('past maxBytes the least recently used goes first, across restarts', async (t) => {
  const { restart, read, path } = onDisk(t)
  const options = { disk: { maxBytes: 8e6 }, cache: { maxEntries: 0 } }
  const photo = Buffer.alloc(100_000)
  restart(options)
  await read('used', photo)
  for (const round of range(10)) {
    for (const index of range(20)) await read([round, index], photo)
    restart(options)
    assert.ok(Buffer.isBuffer(await read('used', 'gone')))
  }
  assert.deepEqual([await read([0, 0], 'gone'), await read([9, 19], 'gone')], ['gone', photo])
  restart(options)
  assert.ok(filesIn(path).reduce((sum, file) => sum + statSync(file).size, 0) < 12e6)
})
