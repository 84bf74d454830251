// What the cache reports, against what the heap really holds.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inChild } from '../support/child.mjs'
import { openCoordinator } from '../support/coordinator.mjs'
import { range } from '../support/scene.mjs'
import { serve } from '../support/server.mjs'

/** Runs in the child. Fills a cache with each shape in turn, and gives the bytes held for each byte reported. */
async function heldPerReported({ Coordinator, copy, url, paths }) {
  const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
  const text = (length, seed) => Buffer.alloc(length, `${seed} `).toString()
  const row = (id) => ({ id, name: `user${id}`, about: text(60, id), score: id + 0.5, tags: ['a', 'b'] })
  const pushed = (...items) => items.reduce((array, item) => (array.push(item), array), [])
  class Holder {
    constructor(held) {
      this.held = held
    }
  }
  const SHAPES = {
    rows: (id) => times(200, (index) => row(id + index)),
    'one small object': (id) => ({ id, name: `user${id}`, about: text(60, id) }),
    'number pairs': () => times(500, (index) => [index + 0.5, index + 0.25]),
    'many fractions': () => times(5_000, (index) => index + 0.5),
    'pairs that grew': () => times(500, (index) => pushed(index, index)),
    'boxed numbers': () => times(500, (index) => ({ x: index + 0.5, y: index + 0.25 })),
    'empty objects': () => times(1_000, () => ({})),
    'repeated strings': (id) => times(1_000, (index) => ({ kind: `kind${(id + index) % 3}` })),
    'one long string, many times': (id) => Array(100).fill(text(10_000, id)),
    'a slice of a huge string': (id) => ({ title: text(100_000, id).slice(0, 2_000) }),
    'a long slice': (id) => text(400_000, id).slice(0, 20_000),
    ...(copy && {
      'long slices that begin alike': (id) => [{ page: (text(19_000, 'header') + text(400_000, id)).slice(0, 20_000) }],
    }),
    'one very long string, many times': (id) => Array(100).fill(text(19_000, 'same') + text(1_000, id)),
    'a string built by adding': (id) => times(3_000, (index) => index).reduce((all, part) => all + part, `${id}`),
    'a regexp match': (id) => /\d+ \d+/.exec(text(20_000, id)),
    'two-byte strings': (id) => times(20, (index) => text(1_600, `世界世界世界${id + index}`)),
    'a view of a large buffer': () => new Uint8Array(100_000).subarray(0, 5_000),
    'small typed arrays': () => times(100, () => new Float32Array(3)),
    maps: (id) => new Map(times(600, (index) => [id + index, index])),
    'small sets': () => times(200, (index) => new Set([index])),
    bigints: (id) => times(1_000, (index) => 2n ** 62n + BigInt(id + index)),
    'a huge bigint': (id) => 2n ** 200_000n + BigInt(id),
    dates: () => times(300, (index) => new Date(1e12 + index)),
    urls: (id) => times(50, (index) => new URL(`https://example.com/photos/${id + index}`)),
    'a dictionary': (id) => Object.fromEntries(times(500, (index) => [`id${id + index}`, index])),
    'a few ids as names': (id) => Object.fromEntries(times(40, (index) => [`id${id + index}`, index])),
    'numbers as names': (id) => Object.fromEntries(times(300, (index) => [(id + index) * 1e4, index])),
    'null prototypes': () => times(200, (index) => Object.assign(Object.create(null), { index })),
    'a sparse array': () => Object.assign([], Object.fromEntries(times(300, (index) => [index * 1e5, index]))),
    'an instance with numbers': () => new Holder(Array(5_000).fill(0.5)),
    'an instance with rows': (id) => new Holder(times(200, (index) => row(id + index))),
    'an instance with a slice': (id) => new Holder(text(100_000, id).slice(0, 2_000)),
    'an instance with very many rows': (id) => new Holder(times(40_000, (index) => ({ id, at: { index } }))),
    'many instances': () => times(500, (index) => new Holder(index)),
  }

  const held = () => {
    for (let pass = 0; pass < 3; pass++) globalThis.gc()
    const { heapUsed, arrayBuffers } = process.memoryUsage()
    return heapUsed + arrayBuffers
  }
  let nextId = 0
  const measure = async (store) => {
    const unlimited = { concurrency: Infinity, startsPerSecond: Infinity, burst: Infinity }
    const coord = new Coordinator({ lanes: { open: {} }, defaultService: unlimited, cache: { maxEntries: Infinity } })
    while (coord.stats().cache.bytes < 4e6) await store(coord, { key: [(nextId += 1_000)], ttl: 1e9, copy })
    const [{ bytes }, full] = [coord.stats().cache, held()]
    coord.logout()
    await new Promise(setImmediate)
    return (full - held()) / bytes
  }
  const ratios = {}
  for (const [name, make] of Object.entries(url === undefined ? SHAPES : {})) {
    ratios[name] = await measure((coord, call) => coord.run({ ...call, operation: () => make(nextId) }).then(() => {}))
  }
  for (const path of paths ?? []) {
    ratios[path] = await measure((coord, call) => coord.request({ ...call, lane: 'open', url: url + path }))
  }
  return ratios
}

function assertWithinTwice(t, ratios) {
  const entries = Object.entries(ratios)
  t.diagnostic(entries.map(([name, ratio]) => `${name} ${ratio.toFixed(2)}`).join('; '))
  assert.deepEqual(
    entries.filter(([, ratio]) => !(ratio >= 0.5 && ratio <= 2)),
    [],
  )
}

for (const copy of [true, false]) {
  test(`the bytes counted for a value are within twice those held, with copy: ${copy}`, async (t) => {
    assertWithinTwice(t, await inChild(heldPerReported, { copy }))
  })
}

test('the bytes counted for a reply are within twice those held', async (t) => {
  const bodies = {
    '/rows': (hit) => range(400).map((id) => ({ id, name: `user${hit}-${id}`, kind: 'member', tags: [] })),
    '/pairs': () => range(2_000).map((index) => [index % 10, 1]),
    '/wide': (hit) => [`世${'a'.repeat(30_000)}${hit}`],
    '/bytes': () => Buffer.alloc(8_000),
  }
  const server = await serve(t, (hit, index) => hit.reply(bodies[hit.url](index)))
  assertWithinTwice(t, await inChild(heldPerReported, { url: server.url, paths: Object.keys(bodies) }))
})

test('large bodies, which stay in Rust, are counted by their length and are freed once they are pushed out', async (t) => {
  const image = Buffer.alloc(200_000, 1)
  const { url } = await serve(t, (hit) => hit.reply(image))
  const flood = async ({ Coordinator, mediaPools, url }) => {
    const coord = new Coordinator(mediaPools())
    const read = async (id) => void (await coord.request({ lane: 'thumbnails', key: [id], ttl: 1e9, url }))
    await read(-1)
    let [next, most, before] = [0, 0, process.memoryUsage.rss()]
    const reader = async () => {
      while (next < 5_000) most = (await read(next++), Math.max(most, process.memoryUsage.rss() - before))
    }
    await Promise.all(Array.from({ length: 10 }, reader))
    return { most, ...coord.stats().cache }
  }
  const { most, entries, bytes } = await inChild(flood, { url })
  t.diagnostic(`${most >> 20} MiB for 1 GB of replies`)
  assert.ok(bytes / entries > image.length && bytes / entries < image.length * 1.01)
  assert.ok(most < 400e6, `${most} bytes`)
})

class Row {
  constructor(client) {
    this.client = client
  }
}

test('instances that point at one large client are not each charged for it', async (t) => {
  const coord = openCoordinator(t)
  const client = { sessions: range(20_000).map((id) => ({ id })) }
  for (const id of range(100)) await coord.run({ key: [id], ttl: 1e9, operation: () => new Row(client) })
  const { entries, bytes } = coord.stats().cache
  assert.ok(entries === 100 && bytes < 3e6, `${entries} entries, ${bytes} bytes`)
})

test('an instance that leads to no end of objects is still measured and cached', async (t) => {
  const coord = openCoordinator(t)
  const endless = () =>
    new Proxy({ a: 0, b: 0 }, { getOwnPropertyDescriptor: () => ({ value: endless(), configurable: true }) })
  await coord.run({ key: 'k', ttl: 1e9, operation: () => new Row(endless()) })
  assert.equal(coord.stats().cache.entries, 1)
})

test('measuring an instance runs none of its getters, and survives what it cannot read', async (t) => {
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const get = t.mock.fn()
  const row = Object.defineProperty(new Row(proxy), 'lazy', { get, enumerable: true })
  assert.equal(await openCoordinator(t).run({ key: 'k', operation: () => row }), row)
  assert.equal(get.mock.callCount(), 0)
})
