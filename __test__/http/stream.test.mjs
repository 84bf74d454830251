import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { buffer, text } from 'node:stream/consumers'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { inChild } from '../support/child.mjs'
import { fakeTime, settle, track, until } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { flood, overBothTransports } from '../support/transports.mjs'

const open = ({ res }) => res.writeHead(200, { 'x-id': '7' }).flushHeaders()
const next = async (reader) => Buffer.from((await reader.read()).value).toString()
const running = (coord) => coord.stats().lanes.open.running

overBothTransports((connect) => {
  test('a stream resolves at the headers, and holds its slot until the body has arrived', async (t) => {
    const { server, coord, stream } = await connect(t, open)
    const { status, headers, body } = await stream('/')
    assert.deepEqual([status, headers.get('x-id'), running(coord)], [200, '7', 1])
    const reader = body.getReader()
    server.hits[0].res.write('a')
    assert.equal(await next(reader), 'a')
    server.hits[0].res.end('b')
    await until(() => running(coord) === 0)
    assert.equal(await next(reader), 'b')
    assert.ok((await reader.read()).done)
  })

  test('a large compressed body arrives exactly, with progress to its end', async (t) => {
    const data = randomBytes(6 << 20)
    const packed = gzipSync(data, { level: 0 })
    const { stream } = await connect(t, (hit) => hit.reply(packed, { headers: { 'content-encoding': 'gzip' } }))
    let last
    const { body } = await stream('/', { onProgress: (progress) => (last = progress) })
    assert.ok((await buffer(body)).equals(data))
    assert.deepEqual(last, { received: data.length })
  })

  test('a body is read 1 MiB ahead and no more, and cancelling it frees the slot and the socket', async (t) => {
    const { server, coord, stream, request } = await connect(t, (hit) =>
      hit.url === '/' ? flood(hit.res) : hit.reply({}),
    )
    let received = 0
    const { body } = await stream('/', { onProgress: (progress) => (received = progress.received) })
    await until(() => received >= 1 << 20)
    for (let count = 0; count < 20; count++) await request('/other')
    const reader = body.getReader()
    assert.ok((await reader.read()).value.length < 2 << 20)
    await reader.cancel()
    assert.equal(running(coord), 0)
    await server.hits[0].closed
  })

  test('the timeout runs only while the reader is waiting', async (t) => {
    const { clock, advance } = fakeTime(t)
    const { coord, stream } = await connect(t, open, { clock })
    const { body } = await stream('/')
    await advance(100_000)
    const read = track(body.getReader().read())
    await settle()
    await advance(29_999)
    assert.equal(read.state, 'pending')
    await advance(1)
    assert.deepEqual([(await read.done).error.code, running(coord)], ['ERR_TIMEOUT', 0])
  })

  test('with no lane it spends no slot or token, obeys no pause and has no timeout', async (t) => {
    const { clock, advance } = fakeTime(t)
    const service = { concurrency: 1, startsPerSecond: 0.001, burst: 1 }
    const { server, coord, stream } = await connect(t, open, { clock, service })
    coord.pause()
    const [first] = [await stream('/', { lane: undefined }), await stream('/', { lane: undefined })]
    coord.resume()
    await stream('/')
    const read = next(first.body.getReader())
    await settle()
    await advance(100_000)
    server.hits[0].res.write('late')
    assert.equal(await read, 'late')
  })

  test('an error status rejects, and pauses the service only with a lane', async (t) => {
    const { coord, stream } = await connect(t, (hit) => hit.reply({ why: 1 }, { status: 429 }))
    await assert.rejects(stream('/', { lane: undefined }), { status: 429, data: { why: 1 } })
    assert.equal(coord.stats().services.api?.pausedFor ?? 0, 0)
    await assert.rejects(stream('/'), { status: 429 })
    assert.ok(coord.stats().services.api.pausedFor > 0)
  })

  for (const [way, code, end] of [
    ['a logout', 'ERR_STALE_ACCOUNT', (coord) => coord.logout()],
    ['close', 'ERR_CLOSED', (coord) => coord.close()],
    ['an abort', 'mine', (_, controller) => controller.abort({ code: 'mine' })],
  ]) {
    test(`${way} ends a stream, also one whose body had arrived unread`, async (t) => {
      const { server, coord, stream } = await connect(t, (hit, index) =>
        index === 0 ? open(hit) : hit.reply('private'),
      )
      coord.login('a')
      const controller = new AbortController()
      const { signal } = controller
      const waiting = assert.rejects(text((await stream('/', { lane: undefined, signal })).body), { code })
      const arrived = await stream('/', { signal })
      await until(() => running(coord) === 0)
      end(coord, controller)
      await assert.rejects(arrived.body.getReader().read(), { code })
      await Promise.all([waiting, server.hits[0].closed])
    })
  }

  test('a body that breaks off is an error after what had arrived, and is not retried', async (t) => {
    const { server, stream } = await connect(t, ({ res }) => res.write('a'))
    const reader = (await stream('/', { retry: 3 })).body.getReader()
    assert.equal(await next(reader), 'a')
    server.hits[0].req.socket.destroy()
    await assert.rejects(reader.read(), { code: 'ERR_NETWORK' })
    assert.equal(server.hits.length, 1)
  })

  test('a body past maxBytes is an error', async (t) => {
    const { stream } = await connect(t, ({ res }) => flood(res))
    await assert.rejects(buffer((await stream('/', { maxBytes: 100_000 })).body), { code: 'ERR_BODY_TOO_LARGE' })
  })
})

test('a body that is dropped unread gives back its slot', async (t) => {
  const server = await serve(t, open)
  const script = async ({ Coordinator, url }) => {
    const coord = new Coordinator()
    const collecting = setInterval(globalThis.gc, 10)
    await coord.stream({ lane: 'auth', url }).then(() => {})
    await coord.run({ lane: 'auth', operation: () => clearInterval(collecting) })
    return 'started'
  }
  assert.equal(await inChild(script, { url: server.url }), 'started')
})
