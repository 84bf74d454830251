import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { brotliCompressSync, gzipSync } from 'node:zlib'
import { fakeTime, until } from '../support/coordinator.mjs'
import { builtIn, hurry, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const FILE = randomBytes(3_000)
const ARCHIVE = gzipSync(FILE)
const CUT = 1_000
const RANGE = `bytes=${CUT}-`
const etag = '"1"'

/** Downloads with retries, and cuts off the first reply, which `begin` starts, once `CUT` bytes are in. */
async function cutOnce(t, connect, begin, handle, { url = '/', ...options } = {}) {
  const { clock, advance } = fakeTime(t)
  let first
  const route = (hit) => {
    if (first === undefined) first = begin(hit) ? hit : undefined
    else handle(hit)
  }
  const { server, download } = await connect(t, route, { clock, ...options })
  const to = join(temporaryFolder(t), 'file')
  let received = 0
  const call = download(url, { to, retry: 2, timeout: Infinity, onProgress: (at) => ({ received } = at) })
  await until(() => received === CUT)
  first.req.socket.destroy()
  await hurry(advance, call)
  const later = server.hits.slice(server.hits.indexOf(first) + 1)
  return { saved: readFileSync(to), ranges: later.map(({ headers }) => headers.range) }
}

const startOf = (file, headers) => (hit) => {
  hit.res.writeHead(200, { etag, 'content-length': file.length, ...headers }).write(file.subarray(0, CUT))
  return true
}

overBothTransports((connect) => {
  const rest = FILE.subarray(CUT)
  for (const [name, body, status, headers, ranges] of [
    ['the rest under 200', rest, 200, { etag, 'content-range': 'bytes 1000-2999/3000' }, [RANGE]],
    ['the whole under 206', FILE, 206, { etag, 'content-range': 'bytes 0-2999/3000' }, [RANGE]],
    ['the whole with a malformed range', FILE, 200, { 'content-range': 'bytes 0-3000/3000' }, [RANGE]],
    ['the rest with a malformed range', rest, 200, { 'content-range': 'bytes 1000-3000/3000' }, [RANGE, undefined]],
    ['the rest of an unknown length', rest, 200, { etag, 'content-range': 'bytes 1000-2999/*' }, [RANGE, undefined]],
    ['the rest with no Content-Range', rest, 200, {}, [RANGE, undefined]],
    ['the rest in chunks, unmarked', rest, 200, { etag, 'transfer-encoding': 'chunked' }, [RANGE, undefined]],
    ['another part under 200', rest.subarray(1), 200, { 'content-range': 'bytes 1001-2999/3000' }, [RANGE, undefined]],
  ]) {
    test(`a resumed download that gets ${name} ends with the right bytes`, async (t) => {
      const handle = (hit) => (hit.headers.range ? hit.reply(body, { status, headers }) : hit.reply(FILE))
      assert.deepEqual(await cutOnce(t, connect, startOf(FILE), handle), { saved: FILE, ranges })
    })
  }

  test('a part that nobody asked for is refused under any status', async (t) => {
    for (const [status, range] of [
      [200, 'bytes 0-999/3000'],
      [203, 'bytes 2000-2999/3000'],
      [200, 'bytes 0-2999/3000'],
      [206, 'bytes 0-2999/3000'],
    ]) {
      const headers = { 'content-range': range }
      const { download } = await connect(t, (hit) => hit.reply(FILE.subarray(0, CUT), { status, headers }))
      const to = join(temporaryFolder(t), 'file')
      await assert.rejects(download('/', { to }), { code: 'ERR_NETWORK' })
      assert.ok(!existsSync(to))
    }
  })

  test('an archive or a text that was compressed on the way is unpacked once', async (t) => {
    for (const [url, type, file] of [
      ['/a.tar.gz', 'application/gzip', ARCHIVE],
      ['/a.tar', 'application/x-tar', FILE],
      ['/a.txt?from=a.gz', 'text/plain', FILE],
    ]) {
      const headers = { 'content-type': type, 'content-encoding': 'gzip' }
      const { download } = await connect(t, (hit) => hit.reply(gzipSync(file), { headers }))
      const { path } = await download(url, { to: join(temporaryFolder(t), 'file') })
      assert.deepEqual(readFileSync(path), file)
    }
  })
})

test('an archive labelled with its own coding is saved as published', async (t) => {
  for (const [url, headers, file = ARCHIVE] of [
    ['/a.TGZ?v=1', {}],
    ['/1', { 'content-type': 'application/x-gzip; a' }],
    ['/1', { 'content-disposition': 'attachment; filename="a.tar.gz"; size=1' }],
    ['/a.js.br', { 'content-encoding': 'br' }, brotliCompressSync(FILE)],
  ]) {
    const init = { headers: { 'content-encoding': 'gzip', ...headers } }
    const { download } = await builtIn(t, (hit) => hit.reply(file, init))
    const { path } = await download(url, { to: join(temporaryFolder(t), 'file') })
    assert.deepEqual(readFileSync(path), file)
  }
})

test('such an archive is resumed', async (t) => {
  const labelled = { etag, 'content-encoding': 'gzip' }
  const headers = { ...labelled, 'content-range': `bytes ${CUT}-${ARCHIVE.length - 1}/${ARCHIVE.length}` }
  const handle = (hit) => hit.reply(ARCHIVE.subarray(CUT), { status: 206, headers })
  const outcome = await cutOnce(t, builtIn, startOf(ARCHIVE, labelled), handle, { url: '/a.gz' })
  assert.deepEqual(outcome, { saved: ARCHIVE, ranges: [RANGE] })
})

test("an archive that a service's fetch has unpacked is an error", async (t) => {
  const handle = (hit) => hit.reply(ARCHIVE, { headers: { 'content-encoding': 'gzip' } })
  const { download } = await builtIn(t, handle, { service: { fetch } })
  const to = join(temporaryFolder(t), 'file')
  await assert.rejects(download('/a.tar.gz', { to }), { code: 'ERR_DECODE', message: /unpacked/ })
  assert.ok(!existsSync(to))
})

/** As Electron's `net.fetch` does, it follows redirects and does not say so. */
async function silentFetch(url, init) {
  const response = await fetch(url, init)
  return new Response(response.body, response)
}

test('no range is asked for through a fetch that hides its redirects', async (t) => {
  const options = { service: { fetch: silentFetch } }
  const { ranges } = await cutOnce(t, builtIn, startOf(FILE), (hit) => hit.reply(FILE), options)
  assert.deepEqual(ranges, [undefined])
})

test('an ETag goes through such a fetch only when it may follow no redirect', async (t) => {
  const { clock, advance } = fakeTime(t)
  const options = { clock, service: { fetch: silentFetch } }
  const { server, request } = await builtIn(t, (hit) => hit.reply([1], { headers: { etag } }), options)
  for (const redirect of ['follow', 'follow', 'error', 'error']) {
    await request('/', { key: redirect, ttl: 10, redirect })
    await advance(10)
  }
  const sent = server.hits.map(({ headers }) => headers['if-none-match'])
  assert.deepEqual(sent, [undefined, undefined, undefined, etag])
})

test('a 304 from a resource that has begun to be redirected to is not taken for the reply', async (t) => {
  const { clock, advance } = fakeTime(t)
  const handle = ({ url, headers, reply }, index) => {
    if (url === '/' && index > 0) return reply('', { status: 302, headers: { location: '/new' } })
    reply([url], { status: headers['if-none-match'] ? 304 : 200, headers: { etag } })
  }
  const { request } = await builtIn(t, handle, { clock, service: { fetch } })
  await request('/', { key: 'k', ttl: 10 })
  await advance(10)
  assert.deepEqual((await request('/', { key: 'k', ttl: 10 })).data, ['/new'])
})
