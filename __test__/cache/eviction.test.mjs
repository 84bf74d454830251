import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, UNLIMITED } from '../support/coordinator.mjs'
import { openScene, range } from '../support/scene.mjs'

const IMAGE = { lane: 'image' }
const withCache = (t, cache) => openScene(t, { lanes: { image: UNLIMITED }, cache })

for (const [which, lane] of Object.entries({ 'another lane': 'open', 'no lane': undefined })) {
  test(`a flood of images leaves the entries of ${which}, and drops the least recently used image`, async (t) => {
    const { read } = withCache(t, { maxEntries: 10 })
    await read('list', 'kept', { lane })
    for (const id of range(100)) {
      await read([id], 'kept', IMAGE)
      await read([0], 'lost', IMAGE)
    }
    const now = [read('list', 'lost', { lane }), ...[0, 99, 1].map((id) => read([id], 'lost', IMAGE))]
    assert.deepEqual(await Promise.all(now), ['kept', 'kept', 'kept', 'lost'])
  })
}

test('past the bound on bytes, the lane with most bytes gives way, however few its entries', async (t) => {
  const { coord, read } = withCache(t, { maxBytes: 1 << 20 })
  for (const id of range(50)) await read([id], 'kept')
  for (const id of range(10)) await read([id], Buffer.alloc(300_000), IMAGE)
  assert.deepEqual([coord.stats().cache.entries, await read([0], 'lost')], [53, 'kept'])
})

test('a lane that comes late wins its share of a full cache', async (t) => {
  const { read } = withCache(t, { maxEntries: 10 })
  for (const id of range(10)) await read([id], 'kept', IMAGE)
  for (const id of range(4)) await read([id], 'kept')
  assert.deepEqual(await Promise.all(range(4).map((id) => read([id], 'lost'))), Array(4).fill('kept'))
})

/** Its replies take several times more memory parsed than as text. */
function readerOfPairs(t, cache) {
  const fetch = async () => Response.json(range(2_000).map(() => [1, 2]))
  const coord = openCoordinator(t, { defaultService: { ...UNLIMITED, fetch }, cache })
  const read = (id, call) => coord.request({ lane: 'open', url: 'http://127.0.0.1:9', key: [id], ttl: 60_000, ...call })
  return { read, size: () => coord.stats().cache }
}

for (const [how, readTwice] of Object.entries({
  'a hit': (read) => read(0).then(() => read(0)),
  'a joiner': (read) => Promise.all([read(0), read(0)]),
  "a joiner's decode": (read) => Promise.all([read(0), read(0, { decode: async ({ data }) => data })]),
  'a caller with copy: false': (read) => read(0, { copy: false }),
})) {
  test(`a reply counts as its parsed tree once ${how} has made it keep one`, async (t) => {
    const { read, size } = readerOfPairs(t)
    await read(1)
    const asText = size().bytes
    await readTwice(read)
    assert.ok(size().bytes > 5 * asText, `${asText} bytes, then ${size().bytes}`)
  })
}

test('entries that grow as they are read keep within the bound', async (t) => {
  const { read, size } = readerOfPairs(t, { maxBytes: 500_000 })
  for (const id of range(20)) await read(id)
  assert.equal(size().entries, 20)
  for (const id of range(20).reverse()) assert.equal((await read(id)).data.length, 2_000)
  assert.ok(size().bytes <= 500_000 && size().entries < 20, JSON.stringify(size()))
})
