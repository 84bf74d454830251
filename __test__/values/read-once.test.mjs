import assert from 'node:assert/strict'
import { Readable, Writable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { test } from 'node:test'
import { Response as OtherResponse } from 'undici'
import { openCoordinator } from '../support/coordinator.mjs'

const handWritten = {
  next: () => ({ done: true }),
  [Symbol.iterator]() {
    return this
  },
}

for (const [name, named, make] of [
  ['a Response', 'a Response', () => new Response('once')],
  ["another library's Response", 'a Response', () => new OtherResponse('once')],
  ['a web stream', 'a stream', () => new ReadableStream()],
  ["a web stream's reader", 'a stream', () => new ReadableStream().getReader()],
  ['a Node stream', 'a stream', () => Readable.from(['once'])],
  ['an iterator', 'an iterator', () => new Map().keys()],
  ['a hand-written iterator', 'an iterator', () => handWritten],
  ['a generator', 'an iterator', function* () {}],
  ['an async generator', 'an iterator', async function* () {}],
]) {
  test(`${name} is refused with a key, wherever in the value it is, and passes without one`, async (t) => {
    const coord = openCoordinator(t)
    const refusal = { name: 'TypeError', message: new RegExp(`${named}, which can be read only once; return its`) }
    for (const operation of [() => make(), () => ({ list: [new Map([[1, make()]])] })]) {
      for (const copy of [true, false])
        await assert.rejects(coord.run({ key: 'k', ttl: 1e9, copy, operation }), refusal)
      await assert.rejects(coord.batch({ key: 'b', load: () => new Map([[1, operation()]]) }).get(1), refusal)
      await coord.run({ operation })
    }
    assert.equal(coord.stats().cache.entries, 0)
  })
}

test('what only looks as if it could be read once is shared', async (t) => {
  const [response, stream] = [new Response('read'), Readable.from(['read'])]
  await Promise.all([response.text(), text(stream)])
  const page = { next() {}, *[Symbol.iterator]() {} }
  const value = { response, empty: new Response(null), stream, request: new Writable(), page, blob: new Blob(['a']) }
  assert.equal((await openCoordinator(t).run({ key: 'k', operation: () => value })).response, response)
})
