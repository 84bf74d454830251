import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { until } from '../support/coordinator.mjs'
import { ca } from '../support/server.mjs'
import { builtIn, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const SIZE = 1 << 20
const ok = (hit) => hit.reply([hit.body.length])

overBothTransports((connect) => {
  test('every method that sends reports the end of any body, once', async (t) => {
    const { coord, request, stream, download } = await connect(t, ok)
    const to = join(temporaryFolder(t), 'file')
    for (const send of [
      (call) => request('/', call),
      (call) => request('/', { ...call, key: 'k' }),
      (call) => stream('/', call),
      (call) => download('/', { ...call, to }),
      ({ body, ...options }) => coord.asFetch({ service: 'api', ...options })('/', { method: 'POST', body }),
    ]) {
      for (const [body, total] of [
        ['é', 2],
        [Buffer.alloc(SIZE), SIZE],
        [new Blob([Buffer.alloc(SIZE)]), SIZE],
      ]) {
        const reports = []
        await send({ body, onUploadProgress: (progress) => reports.push(progress) })
        assert.deepEqual(reports.pop(), { sent: total, total })
        assert.ok(reports.every((progress) => progress.sent < total && progress.total === total))
      }
    }
  })
})

test('progress keeps to what the server has taken', async (t) => {
  const body = Buffer.alloc(64 << 20)
  const { server, request } = await builtIn(t, (socket) => socket.pause(), { isRaw: true })
  const reports = []
  const call = request('/', { body, onUploadProgress: ({ sent }) => reports.push(sent) })
  await until(() => reports.length > 0 && server.sockets.length > 0)
  assert.ok(reports.at(-1) < body.length / 2)
  const [socket] = server.sockets
  socket.resume()
  await until(() => socket.bytesRead > body.length && reports.at(-1) === body.length)
  socket.end('HTTP/1.1 204 Done\r\n\r\n')
  await call
  assert.deepEqual(
    reports,
    [...new Set(reports)].toSorted((a, b) => a - b),
  )
})

test('over HTTP/2 too, and it counts again for a retry', async (t) => {
  const handle = (hit, index) => hit.reply([hit.body.length], { status: index === 0 ? 500 : 200 })
  const { request } = await builtIn(t, handle, { protocol: 'h2', network: { ca } })
  const reports = []
  const { data } = await request('/', {
    body: Buffer.alloc(SIZE),
    retry: 1,
    onUploadProgress: ({ sent }) => reports.push(sent),
  })
  assert.deepEqual([data, reports.filter((sent) => sent === SIZE).length], [[SIZE], 2])
})

test('a stream of unknown length has no total, and a call with no body reports nothing', async (t) => {
  const { server, coord } = await builtIn(t, ok)
  const reports = []
  const fetch = coord.asFetch({ onUploadProgress: (progress) => reports.push(progress) })
  await fetch(server.url)
  assert.deepEqual(reports, [])
  await fetch(server.url, { method: 'POST', body: new Blob([Buffer.alloc(SIZE)]).stream() })
  assert.deepEqual(reports.at(-1), { sent: SIZE })
})

test('a listener that throws fails its call', async (t) => {
  const { request } = await builtIn(t)
  const onUploadProgress = () => assert.fail('mine')
  await assert.rejects(request('/', { json: 1, onUploadProgress }), /onUploadProgress threw/)
  await assert.rejects(request('/', { json: 1, onUploadProgress: 1 }), /onUploadProgress must be a function/)
})
