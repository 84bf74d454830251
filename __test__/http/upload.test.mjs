import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { openAsBlob, truncateSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { test } from 'node:test'
import { inChild } from '../support/child.mjs'
import { fakeTime } from '../support/coordinator.mjs'
import { ca } from '../support/server.mjs'
import { builtIn, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const DATA = randomBytes(1 << 20)

async function fileBlob(t) {
  const path = join(temporaryFolder(t), 'file')
  writeFileSync(path, DATA)
  return { path, blob: await openAsBlob(path, { type: 'audio/ogg' }) }
}

overBothTransports((connect) => {
  test('a Blob is sent with its type and length, and whole again after a refresh and a retry', async (t) => {
    const { server, coord, request } = await connect(t, (hit, index) =>
      hit.reply({}, { status: [401, 500, 200][index] }),
    )
    coord.login('a', { services: ['api'], headers: { token: 'old' }, refresh: () => ({ token: 'new' }) })
    await request('/', { body: (await fileBlob(t)).blob, retry: 1 })
    assert.equal(server.hits.length, 3)
    for (const { headers, body } of server.hits) {
      assert.deepEqual([headers['content-type'], headers['content-length']], ['audio/ogg', String(DATA.length)])
      assert.ok(body.equals(DATA))
    }
  })

  test('FormData arrives as fetch would read it', async (t) => {
    const { server, request } = await connect(t, (hit) => hit.reply({}))
    const body = new FormData()
    body.append('note', 'é\nb')
    body.append('note', '')
    body.append('file', (await fileBlob(t)).blob, 'a"b é.ogg')
    await request('/', { body })
    const [hit] = server.hits
    const form = await new Response(hit.body, { headers: hit.headers }).formData()
    assert.deepEqual(form.getAll('note'), ['é\r\nb', ''])
    assert.deepEqual([form.get('file').name, form.get('file').type], ['a"b é.ogg', 'audio/ogg'])
    assert.ok(DATA.equals(Buffer.from(await form.get('file').arrayBuffer())))
  })

  test('an empty Blob is an empty body', async (t) => {
    const { server, request } = await connect(t, (hit) => hit.reply({}))
    await request('/', { body: new Blob([]) })
    assert.deepEqual([server.hits[0].method, server.hits[0].body.length], ['POST', 0])
  })
})

test('a Blob is sent over HTTP/2', async (t) => {
  const { request } = await builtIn(t, (hit) => hit.reply(hit.body), { protocol: 'h2', network: { ca } })
  assert.ok((await request('/', { body: (await fileBlob(t)).blob })).data.equals(DATA))
})

test('a file that changed under its Blob is ERR_FILE, and no request arrives whole', async (t) => {
  const { server, request } = await builtIn(t, (hit) => hit.reply({}))
  const { path, blob } = await fileBlob(t)
  writeFileSync(path, 'changed')
  await assert.rejects(request('/', { body: blob, retry: 1 }), { code: 'ERR_FILE' })
  assert.equal(server.hits.length, 0)
})

test("sending a large body counts as a transfer's progress", async (t) => {
  const { clock, timers } = fakeTime(t)
  const body = Buffer.alloc(64 << 20)
  const takeSlowly = (socket) => {
    // Further apart than sockets buffer, so that the client has had to send more in between.
    const marks = [0, 48 << 20]
    socket.on('data', () => {
      if (socket.bytesRead > marks[0]) {
        marks.shift()
        timers.tick(20_000)
      }
      if (socket.bytesRead > body.length && socket.writable) socket.end('HTTP/1.1 204 Done\r\n\r\n')
    })
  }
  const { stream } = await builtIn(t, takeSlowly, { isRaw: true, clock })
  assert.equal((await stream('/', { body })).status, 204)
  assert.equal(timers.now, 40_000)
})

test('a file larger than the memory in use goes up in a form, and comes down again', async (t) => {
  const size = 256 << 20
  const chunk = Buffer.alloc(1 << 20)
  const server = createServer(async (req, res) => {
    await once(req.resume(), 'end')
    Readable.from(Array(size / chunk.length).fill(chunk)).pipe(res)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  const { path } = await fileBlob(t)
  truncateSync(path, size)
  const script = async ({ Coordinator, url, path, require }) => {
    const body = new FormData()
    body.append('file', await require('node:fs').openAsBlob(path))
    const before = process.resourceUsage().maxRSS
    const { bytes } = await new Coordinator().download({ lane: 'write', url, body, to: `${path}2` })
    return { bytes, growth: (process.resourceUsage().maxRSS - before) * 1024 }
  }
  const { bytes, growth } = await inChild(script, { url: `http://127.0.0.1:${server.address().port}`, path })
  assert.equal(bytes, size)
  assert.ok(growth < size / 2, `grew by ${growth >> 20} MiB`)
})
