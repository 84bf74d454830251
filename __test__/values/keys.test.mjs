import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { openCoordinator } from '../support/coordinator.mjs'

const SEEDED = { seed: 20_270_102, numRuns: 400 }

// Few and awkward, so that near misses are common.
const UNITS = ['a', ':', '\0', '\x01', '\x02', '\x07', '\x80', 'é', '\u0800', '\ud83d', '\ude00', '\ufffd', '\uffff']
const text = fc.string({ unit: fc.constantFrom(...UNITS), maxLength: 3 })
const number = fc.oneof(fc.constantFrom(0, -0, 1, -1, 12, Infinity, -Infinity), fc.double({ noNaN: true }))
const bigint = fc.oneof(fc.bigInt(-17n, 17n), fc.bigInt())
const { part } = fc.letrec((tie) => ({
  part: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, number, bigint, fc.constantFrom(null, true, false, '1', 'null')),
    fc.array(tie('part'), { maxLength: 3 }),
    fc.array(tie('part'), { maxLength: 3 }).map((members) => new Set(members)),
    fc.dictionary(fc.oneof(text, fc.constant('__proto__')), fc.option(tie('part'), { nil: undefined }), { maxKeys: 3 }),
  ),
}))
const key = fc.array(part, { minLength: 1, maxLength: 3 }).filter((parts) => parts.length > 1 || parts[0] !== '')

/** Text that is the same for equal parts and for no others. */
function spell(part) {
  if (typeof part === 'string') return JSON.stringify(part)
  if (typeof part !== 'object' || part === null) return `${typeof part} ${part}`
  if (Array.isArray(part)) return `[${part.map(spell)}]`
  if (part instanceof Set) return `<${[...new Set([...part].map(spell))].sort()}>`
  return `{${Object.entries(part)
    .filter(([, value]) => value !== undefined)
    .map(spell)
    .sort()}}`
}

/** An equal part, written another way. */
function rephrase(part) {
  if (part === 0) return -part
  if (typeof part !== 'object' || part === null) return part
  if (Array.isArray(part)) return part.map(rephrase)
  if (part instanceof Set) return new Set([...[...part].reverse().map(rephrase), ...part])
  return Object.fromEntries([['absent', undefined], ...Object.entries(part).reverse().map(rephrase)])
}

function cache(t) {
  const coord = openCoordinator(t)
  return { coord, read: (key, value) => coord.run({ key, ttl: Infinity, operation: () => value }) }
}

/** Checks a property against a cache that is empty at each run. */
function check(t, arbitrary, holds) {
  const { coord, read } = cache(t)
  return fc.assert(
    fc.asyncProperty(arbitrary, (value) => holds(value, read, coord)).afterEach(() => coord.logout()),
    SEEDED,
  )
}

test('equal keys share, however they are written', (t) =>
  check(t, key, async (key, read) => {
    await read(key, 'first')
    assert.equal(await read(rephrase(key), 'second'), 'first')
  }))

test('unequal keys never share', async (t) => {
  const { read } = cache(t)
  for (const each of fc.sample(key, { ...SEEDED, numRuns: 5_000 }))
    assert.equal(await read(each, spell(each)), spell(each))
})

test('keys that look alike are kept apart', async (t) => {
  const { read } = cache(t)
  const parts = [1, '1', 1n, [1], new Set([1]), { 1: 1 }, [], {}, new Set(), null, 'null', { a: null }, [1, 2], [2, 1]]
  const keys = [
    ['a:b', 'c'],
    ['a', 'b:c'],
    ['a', 'b'],
    ['a\0\x07b'],
    '\ud800',
    '\udc00',
    '\ufffd',
    ...parts.map((part) => [part]),
  ]
  for (const [index, key] of keys.entries()) assert.equal(await read(key, index), index, inspect(key))
  assert.equal(await read(['\ud800']), 4)
})

test('an invalidation covers exactly the keys that begin with its whole parts', (t) => {
  const keys = fc.array(part, { minLength: 2, maxLength: 3 }).chain((parts) => {
    const key = fc.array(fc.constantFrom('a', 'aa', ...parts.filter((part) => part !== '')), {
      minLength: 1,
      maxLength: 3,
    })
    return fc.array(key, { minLength: 8, maxLength: 12 })
  })
  return check(t, keys, async ([prefix, ...keys], read, coord) => {
    for (const key of keys) await read(key, false)
    coord.invalidate(prefix)
    for (const key of keys) assert.equal(await read(key, true), spell(key.slice(0, prefix.length)) === spell(prefix))
  })
})

test('startsWith covers exactly the texts that String.prototype.startsWith does', (t) => {
  const texts = fc.tuple(text, fc.array(text, { minLength: 5 }))
  return check(t, texts, async ([startsWith, others], read, coord) => {
    const texts = [...others, ...others.map((other) => startsWith + other)]
    for (const text of texts) await read([text, 1], false)
    coord.invalidate({ startsWith })
    for (const text of texts) assert.equal(await read([text, 1], true), text.startsWith(startsWith))
  })
})

for (const [kind, id] of Object.entries({ text, number, bigint })) {
  test(`${kind} ids reach load distinct and in the order of <`, (t) =>
    check(t, fc.array(id, { minLength: 1, maxLength: 20 }), async (ids, _, coord) => {
      const loaded = []
      await coord.batch({ key: 'k', maxSize: 7, load: (ids) => (loaded.push(...ids), new Map()) }).getMany(ids)
      assert.deepEqual(loaded.map(spell), [...new Set(ids)].sort((a, b) => (a < b ? -1 : 1)).map(spell))
    }))
}

test('a key made in another realm equals one made here', async (t) => {
  const { read } = cache(t)
  await read([{ ids: new Set([1, 2]) }], 'first')
  assert.equal(await read(runInNewContext('[{ ids: new Set([2, 1]) }]')), 'first')
})

test('a key that is empty or holds anything else is a TypeError', async (t) => {
  const { read } = cache(t)
  const parts = [() => {}, NaN, undefined, Symbol('s'), new Date(), new Map(), new Uint8Array(1), new (class Id {})()]
  for (const key of ['', [], [''], null, 1, {}, ...parts.flatMap((part) => [[part], [{ in: new Set([[part]]) }]])]) {
    await assert.rejects(read(key), { name: 'TypeError', message: /^key / }, inspect(key))
  }
})

test('a key may nest 256 deep, and no deeper', async (t) => {
  const { read } = cache(t)
  const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)])
  const cycle = []
  cycle.push(cycle)
  assert.equal(await read(nested(256), 'fine'), 'fine')
  for (const key of [nested(257), cycle]) await assert.rejects(read(key), { name: 'RangeError', message: /^key .*256/ })
})

test('a key may take 16 MiB, every byte of which counts, and no more', async (t) => {
  const { read } = cache(t)
  const long = 'x'.repeat((16 << 20) - 16)
  assert.deepEqual(await Promise.all([read(`${long}a`, 1), read(`${long}b`, 2), read(`${long}a`, 3)]), [1, 2, 1])
  await assert.rejects(read([long, 'x'.repeat(16)]), { name: 'RangeError', message: /^key .*16 MiB/ })
  assert.equal(await read('short', 'fine'), 'fine')
})
