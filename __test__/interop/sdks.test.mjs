import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import OpenAI, { toFile } from 'openai'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { SDKS } from '../support/sdks.mjs'
import { serve } from '../support/server.mjs'

const EVENTS = { 'content-type': 'text/event-stream' }
const dropFirst = (hit, index) => (index === 0 ? hit.req.socket.destroy() : hit.reply({ id: 'm' }))

for (const [name, { connect, event, retriesDrops }] of Object.entries(SDKS)) {
  async function open(t, handle, { retries = 0, ...options } = {}) {
    const [server, coord] = [await serve(t, handle), openCoordinator(t)]
    const fetch = coord.asFetch({ lane: 'open', key: 'sdk', ttl: 60_000, ...options })
    return { server, coord, client: connect(server.url, fetch, retries) }
  }

  describe(name, () => {
    test('reads a stream piece by piece', async (t) => {
      const { server, client } = await open(t, ({ res }) => res.writeHead(200, EVENTS).write(event('one')))
      const pieces = client.stream()
      assert.equal((await pieces.next()).value, 'one')
      server.hits[0].res.end(event('two'))
      assert.equal((await pieces.next()).value, 'two')
      assert.ok((await pieces.next()).done)
      assert.match(String(server.hits[0].body), /hello/)
    })

    test('aborts before the reply and within it, which closes the connection and frees the slot', async (t) => {
      const { server, coord, client } = await open(t)
      const [early, late] = [new AbortController(), new AbortController()]
      const call = client.post(early.signal)
      const refused = assert.rejects(call, /abort|cancel/i)
      await server.hit(0)
      early.abort()
      await refused

      const pieces = client.stream(late.signal)
      const first = pieces.next()
      ;(await server.hit(1)).res.writeHead(200, EVENTS).write(event('one'))
      await first
      late.abort()
      // Some end an aborted stream quietly.
      assert.equal((await pieces.next().catch(() => ({}))).value, undefined)
      await Promise.all(server.hits.map(({ closed }) => closed))
      assert.equal(coord.stats().lanes.open.running, 0)
    })

    test("reports a dropped connection as it does with Node's fetch", async (t) => {
      const { server, client } = await open(t, (hit) => hit.req.socket.destroy())
      const describeError = (error) => [error.constructor.name, error.name, error.status]
      const ours = await client.post().catch(describeError)
      assert.equal(server.hits.length, 1)
      assert.deepEqual(ours, await connect(server.url, fetch, 0).post().catch(describeError))
    })

    test('gets past a dropped connection, by its own retry if it has one', async (t) => {
      const { server, client } = await open(t, dropFirst, retriesDrops ? { retries: 1 } : { retry: 1 })
      assert.deepEqual([{ ...(await client.get()) }, server.hits.length], [{ id: 'm' }, 2])
    })

    test('fails when the connection drops within a stream', async (t) => {
      const { server, client } = await open(t, ({ res }) => res.writeHead(200, EVENTS).write(event('one')))
      const pieces = client.stream()
      await pieces.next()
      server.hits[0].req.socket.destroy()
      await assert.rejects(pieces.next(), /terminated|Connection error/)
    })

    test('shares and caches a GET under one constant key, and never a POST', async (t) => {
      const { server, coord, client } = await open(t, (hit, index) => index > 0 && hit.reply({}))
      const calls = [client.get(), client.get(), client.get()].map((call) => Promise.resolve(call))
      await until(() => coord.stats().traffic[0]?.joined === 2)
      ;(await server.hit(0)).reply({ id: 'm' })
      for (const data of [...(await Promise.all(calls)), await client.get()]) assert.equal(data.id, 'm')
      await Promise.all([client.post(), client.post()])
      assert.deepEqual(
        server.hits.map(({ method }) => method),
        ['GET', 'POST', 'POST'],
      )
    })
  })
}

test('openai uploads a file', async (t) => {
  const { url: baseURL, hits } = await serve(t, (hit) => hit.reply({ id: 'file' }))
  const client = new OpenAI({ baseURL, apiKey: 'key', fetch: openCoordinator(t).asFetch({ lane: 'open' }) })
  await client.files.create({ purpose: 'batch', file: await toFile(Buffer.from('lines'), 'a.jsonl') })
  const form = await new Response(hits[0].body, { headers: hits[0].headers }).formData()
  assert.equal(await form.get('file').text(), 'lines')
})
