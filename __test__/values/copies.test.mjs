import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { runInNewContext } from 'node:vm'
import FakeTimers from '@sinonjs/fake-timers'
import fc from 'fast-check'
import { openCoordinator } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'

function reader(t) {
  const coord = openCoordinator(t)
  return (key, value, call) => coord.run({ key, ttl: Infinity, operation: () => value, ...call })
}

/** Every object that can be reached from a value. */
function objectsIn(root) {
  const found = new Set([root])
  for (const value of found) {
    if (typeof value !== 'object' || value === null) found.delete(value)
    else if (ArrayBuffer.isView(value)) found.add(value.buffer)
    else for (const inner of Symbol.iterator in value ? value : Object.values(value)) found.add(inner)
  }
  return found
}

test('the first caller, a joiner and a hit get equal values that have no object in common', async (t) => {
  const read = reader(t)
  const data = fc.anything({
    key: fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor')),
    maxDepth: 3,
    withBigInt: true,
    withMap: true,
    withSet: true,
    withNullPrototype: true,
    withSparseArray: true,
    withTypedArray: true,
  })
  let runs = 0
  const property = fc.asyncProperty(data, fc.date({ noInvalidDate: true }), async (data, date) => {
    const [key, original] = [[runs++], { data, date }]
    const copies = [...(await Promise.all([read(key, original), read(key)])), await read(key)]
    for (const copy of copies) assert.deepEqual(copy, original)
    const objects = [original, ...copies].flatMap((value) => [...objectsIn(value)])
    assert.equal(new Set(objects).size, objects.length)
  })
  await fc.assert(property, { seed: 20_270_102, numRuns: 300 })
})

test('a copy keeps its cycles, and what was one object stays one', async (t) => {
  const read = reader(t)
  const shared = new Date(0)
  const original = { twice: [shared, shared], map: new Map(), set: new Set() }
  original.map.set(original, original.set.add(original.map))
  for (const copy of [await read('k', original), await read('k')]) {
    assert.ok(copy !== original && copy.twice[0] !== shared)
    assert.equal(copy.twice[0], copy.twice[1])
    assert.equal(copy.map.get(copy), copy.set)
    assert.ok(copy.set.has(copy.map))
  }
})

test('a field named __proto__ stays a field', async (t) => {
  const read = reader(t)
  const original = JSON.parse('{ "__proto__": { "isAdmin": true } }')
  const copy = await read('k', original)
  assert.deepEqual([copy.isAdmin, Object.keys(copy)], [undefined, ['__proto__']])
  assert.notEqual(Object.values(copy)[0], Object.values(original)[0])
})

test('data nested 100,000 deep is copied', async (t) => {
  let original = null
  for (let depth = 0; depth < 100_000; depth++) original = depth % 2 ? [original] : { 0: original }
  let copy = await reader(t)('k', original)
  for (; original !== null; [original, copy] = [original[0], copy[0]]) assert.ok(original !== copy)
  assert.equal(copy, null)
})

test('a Buffer is copied as a Buffer', async (t) => {
  const read = reader(t)
  const first = await read('k', Buffer.from('abc'))
  first.fill(0)
  assert.deepEqual(await read('k'), Buffer.from('abc'))
})

test('data made in another realm is copied too', async (t) => {
  const original = runInNewContext('[{}, [], new Map(), new Set(), new Date(), new ArrayBuffer(1), new Uint8Array(1)]')
  const copy = await reader(t)('k', original)
  for (const [index, each] of original.entries()) assert.notEqual(copy[index], each)
})

test('dates from before and after fake timers went in are copied', async (t) => {
  const real = new Date(5)
  const timers = FakeTimers.install({ toFake: ['Date'] })
  t.after(() => timers.uninstall())
  const original = [real, new Date(5)]
  const copy = await reader(t)('k', original)
  for (const [index, date] of copy.entries()) assert.ok(date !== original[index] && date.getTime() === 5)
})

test('functions, instances and subclasses pass as they are', async (t) => {
  const subclassed = [Array, Map, Set, Date].map((Base) => new (class extends Base {})())
  const original = [() => {}, new (class User {})(), new Error('e'), ...subclassed]
  const copy = await reader(t)('k', original)
  for (const [index, each] of original.entries()) assert.equal(copy[index], each)
})

test('neither a caller nor the operation can change the cache', async (t) => {
  const read = reader(t)
  const kept = [3, 1, 2]
  const first = await read('k', kept)
  first.sort()
  kept.pop()
  assert.deepEqual(await read('k'), [3, 1, 2])
})

test('a reply that one caller sorts in place is unsorted for the next', async (t) => {
  const server = await serve(t, (hit) => hit.reply([3, 1, 2]))
  const coord = openCoordinator(t)
  const read = async () => (await coord.request({ lane: 'open', url: server.url, key: 'k', ttl: Infinity })).data
  const [first, joined] = await Promise.all([read(), read()])
  first.sort()
  assert.deepEqual(joined, [3, 1, 2])
  joined.sort()
  assert.deepEqual(await read(), [3, 1, 2])
})

test('an unkeyed run gives the very value', async (t) => {
  const value = {}
  assert.equal(await openCoordinator(t).run({ operation: () => value }), value)
})

test("with copy: false callers share one value, which a hit does not read, and copying stays each caller's own", async (t) => {
  const read = reader(t)
  const field = t.mock.fn(() => 1)
  const value = Object.defineProperty({}, 'field', { get: field, enumerable: true })
  const [first, copied] = await Promise.all([read('k', value, { copy: false }), read('k')])
  assert.ok(first === value && copied !== value)
  field.mock.resetCalls()
  assert.equal(await read('k', null, { copy: false }), value)
  assert.equal(field.mock.callCount(), 0)
})

/** What the first caller and a later one get. */
async function copiesOf(t, original) {
  const read = reader(t)
  return [await read('k', original), await read('k')]
}

const CARRIERS = {
  'an object': () => ({ a: 1 }),
  'an object with no prototype': () => Object.create(null),
  'an array': () => [1, {}],
  'a long array': () => Array(1_000).fill(1),
  'a sparse array': () => Object.assign([], { 7: {} }),
  'a Map': () => new Map([[1, {}]]),
  'a Set': () => new Set([1]),
  'a Date': () => new Date(5),
  'a RegExp': () => Object.assign(/a/gu, { lastIndex: 3 }),
  'a typed array': () => Float64Array.of(1, 2),
  'a long Buffer': () => Buffer.alloc(1_000, 'ab'),
  'an ArrayBuffer': () => Uint8Array.of(1, 2).buffer,
  'a DataView': () => new DataView(Uint8Array.of(1, 2).buffer),
  'a URL': () => new URL('https://example.com/a?b=c'),
  URLSearchParams: () => new URLSearchParams('a=1&a=2'),
  Headers: () => new Headers({ a: '1' }),
}

for (const [carrier, make] of Object.entries(CARRIERS)) {
  test(`a copy of ${carrier} keeps every property that was added to it`, async (t) => {
    for (const key of ['cursor', 'two\nlines', '__proto__', 'constructor', 'slice', Symbol('cursor')]) {
      for (const enumerable of [true, false]) {
        const original = Object.defineProperty(make(), key, { value: { page: 2 }, enumerable })
        for (const copy of await copiesOf(t, original)) {
          const found = Object.getOwnPropertyDescriptor(copy, key)
          assert.deepEqual(found, { value: { page: 2 }, enumerable, writable: true, configurable: true })
          assert.ok(copy !== original && found.value !== original[key])
          delete copy[key]
          assert.equal(inspect(copy), inspect(make()))
        }
      }
    }
  })
}

test('a regexp match keeps its index, input and groups', async (t) => {
  const match = /(?<digit>\d)/d.exec('a1')
  for (const copy of await copiesOf(t, match)) {
    assert.deepEqual(copy, match)
    assert.notEqual(copy.groups, match.groups)
  }
})

test("an accessor stays one, and works on the caller's own copy", async (t) => {
  const original = {
    items: [1],
    get count() {
      return this.items.length
    },
    set last(item) {
      this.items.push(item)
    },
  }
  for (const copy of await copiesOf(t, original)) {
    copy.last = 2
    assert.deepEqual([copy.count, original.count, Object.keys(copy)], [2, 1, ['items', 'count', 'last']])
  }
})

test('cycles and shared references survive through symbols, extras and buffers', async (t) => {
  const owner = Symbol('owner')
  const bytes = new Uint8Array(8)
  const original = { list: [], bytes, numbers: new Uint32Array(bytes.buffer) }
  Object.assign(original.list, { [owner]: original, self: original.list })
  for (const copy of await copiesOf(t, original)) {
    assert.ok(copy !== original && copy.list[owner] === copy && copy.list.self === copy.list)
    assert.ok(copy.bytes.buffer === copy.numbers.buffer && copy.bytes.buffer !== bytes.buffer)
  }
})

test('a sparse array keeps its holes, and costs only what it holds', async (t) => {
  const original = Object.assign([], { 5: { id: 5 }, length: 2 ** 31 })
  for (const copy of await copiesOf(t, original)) {
    assert.deepEqual([copy.length, Object.entries(copy)], [2 ** 31, [['5', { id: 5 }]]])
    assert.notEqual(copy[5], original[5])
  }
})

test('a huge Buffer with a property is copied without listing its indexes', async (t) => {
  for (const copy of await copiesOf(t, Object.assign(Buffer.alloc(50e6), { type: 'video/mp4' }))) {
    assert.deepEqual([copy.length, copy.type], [50e6, 'video/mp4'])
  }
})

test("a copy of frozen data is the caller's to change", async (t) => {
  for (const copy of await copiesOf(t, Object.freeze({ list: Object.freeze([1]), [Symbol.toStringTag]: 'Page' }))) {
    copy.list = copy.list.push(2)
  }
})

test('a value that a copy: false caller has changed is still copied whole', async (t) => {
  const read = reader(t)
  await read('k', { list: [] })
  const shared = await read('k', null, { copy: false })
  shared.list.owner = shared
  const copy = await read('k')
  assert.ok(copy !== shared && copy.list.owner === copy)
})

test('long strings that differ in one character each come back as they were', async (t) => {
  const coord = openCoordinator(t)
  const texts = Array.from({ length: 100 }, (_, at) => `${'é'.repeat(9_000 + at)}世${'é'.repeat(9_000 - at)}`)
  const value = { texts, byText: new Map([[texts[99], new Set([texts[98]])]]), last: texts[99] }
  const read = (key, result) => coord.run({ key, ttl: 60_000, operation: () => result })
  assert.deepEqual([await read('all', value), await read('all'), await read('one', texts[0])], [value, value, texts[0]])
})
