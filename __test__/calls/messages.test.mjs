import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator, track } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const url = 'http://127.0.0.1:9/'

test('a full queue names the option to raise', async (t) => {
  const full = { concurrency: 1, maxQueued: 0 }
  const { calls } = openScene(t, { lanes: { narrow: full }, services: { chat: full } })
  const refusal = async (where) => (await calls(2, 'a', where)[1].done).error.message
  assert.match(await refusal({ lane: 'narrow' }), /lanes\['narrow']\.maxQueued/)
  assert.match(await refusal({ service: 'chat' }), /services\['chat']\.maxQueued/)
})

test('a call with positional arguments is shown the right form', async (t) => {
  const coord = openCoordinator(t)
  for (const given of [url, new URL(url), new Request(url)]) {
    await assert.rejects(coord.request(given, { lane: 'open' }), /request\(\{ lane, url \}\)/)
    await assert.rejects(coord.stream(given), /stream\(\{ lane, url \}\)/)
    await assert.rejects(coord.download(given, 'file'), /download\(\{ lane, url, to \}\)/)
  }
  await assert.rejects(coord.run(Math.random), /run\(\{ lane, operation \}\)/)
  assert.throws(() => coord.batch(Math.random), /batch\(\{ key, load \}\)/)
})

test('a stream that times out says that it was idle', async (t) => {
  const fetch = async () => new Response(new ReadableStream())
  const { coord, advance } = openScene(t, { services: { api: { baseUrl: url, fetch } } })
  const read = track((await coord.stream({ lane: 'open', url })).body.getReader().read())
  await advance(30_000)
  assert.match(read.error.message, /idle/)
})

test("a message calls the package's own objects by their public names", async (t) => {
  const coord = openCoordinator(t)
  const context = await coord.run({ operation: (context) => context })
  for (const [name, value] of Object.entries({ Account: coord.login('me'), Coordinator: coord, Context: context })) {
    await assert.rejects(coord.run({ lane: value, operation() {} }), { message: new RegExp(`an instance of ${name}$`) })
  }
})
