// Sending a view to another window sends its whole buffer, so a buffer must hold nothing else.

import assert from 'node:assert/strict'
import { test } from 'node:test'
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
