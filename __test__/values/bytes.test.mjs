// Sending a view to another window sends its whole buffer, so a buffer must hold nothing else.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { builtIn } from '../support/transports.mjs'
import { openCoordinator } from '../support/coordinator.mjs'
import { overBothTransports } from '../support/transports.mjs'

function assertOwnBytes(views, expected) {
  for (const view of views) assert.equal(Buffer.from(view.buffer).toString(), expected)
  assert.equal(new Set(views.map(({ buffer }) => buffer)).size, views.length)
}

const among = () => new TextEncoder().encode('secret..mine....secret..').buffer

for (const [name, make] of Object.entries({
  'a pooled Buffer': () => Buffer.from('mine....'),
  'part of a Buffer': () => Buffer.from(among(), 8, 8),
  'part of a typed array': () => new Uint16Array(among(), 8, 4),
  'a DataView': () => new DataView(among(), 8, 8),
})) {
  test(`a copy of ${name} has its own bytes and no others, from run and from a batch`, async (t) => {
    const coord = openCoordinator(t)
    const run = () => coord.run({ key: 'k', ttl: 1e9, operation: make })
    const nested = async () => (await coord.run({ key: 'n', ttl: 1e9, operation: () => ({ view: make() }) })).view
    const batch = coord.batch({ key: 'b', ttl: 1e9, load: () => new Map([[1, make()]]) })
    for (const read of [run, nested, () => batch.get(1)]) {
      const views = [...(await Promise.all([read(), read()])), await read()]
      assertOwnBytes(views, 'mine....')
      for (const view of views) assert.deepEqual(view, make())
    }
  })
}

overBothTransports((connect) => {
  test("a reply's bytes come with no others, whoever the caller", async (t) => {
    const { request } = await connect(t, (hit) => hit.reply(Buffer.from('mine')))
    const read = async (key) => (await request('/', { key, ttl: key && 1e9, as: 'bytes' })).data
    assertOwnBytes([...(await Promise.all([read('k'), read('k')])), await read('k'), await read()], 'mine')
  })
})

test('a large body is whole for every caller, however its entry is renewed, shared or dropped meanwhile', async (t) => {
  const image = Buffer.alloc(50_000, 'image')
  const { coord, request, server } = await builtIn(t, (hit) =>
    hit.reply(...(hit.headers['if-none-match'] ? [undefined, { status: 304 }] : [image, { headers: { etag: '"1"' } }])),
  )
  const read = async (call) => (await request('/', { key: 'k', ttl: 60_000, ...call })).data
  const decodes = [undefined, ({ data }) => data, async ({ data }) => data, ({ data }) => (coord.invalidate('k'), data)]
  for (const call of [{ ttl: 0 }, {}, {}, { fresh: true }, { fresh: true, copy: false }, {}]) {
    for (const count of [1, 3, 4]) {
      const reads = decodes.slice(0, count).map((decode) => read({ ...call, decode }))
      for (const data of await Promise.all(reads)) assert.deepEqual(data, image)
    }
  }
  assert.ok(server.hits.some(({ headers }) => headers['if-none-match']))
})
