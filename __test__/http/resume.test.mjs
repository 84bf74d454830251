import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { until } from '../support/coordinator.mjs'
import { MEBIBYTE, resumable, sendCopy } from '../support/downloads.mjs'

const CUT = 1_000
const DATES = { 'last-modified': 'Sun, 06 Nov 1994 08:49:30 GMT' }

for (const [way, stop] of [
  ['a kill', ({ killAt }) => killAt(CUT)],
  ['process.exit', async ({ holdInChild }) => (await holdInChild(CUT)).exit()],
  ['an abort', ({ abortAt }) => abortAt(CUT)],
  [
    'a cut',
    async ({ hold }) => {
      const { res, done } = await hold(CUT)
      res.destroy()
      await assert.rejects(done, { code: 'ERR_NETWORK' })
    },
  ],
]) {
  test(`after ${way}, the next call goes on from the last progress`, async (t) => {
    const scene = await resumable(t)
    await stop(scene)
    assert.equal(scene.files().length, 2)
    assert.equal(await scene.complete(), CUT)
  })
}

test('a large file survives several kills, and progress counts all of it', async (t) => {
  const size = 6 * MEBIBYTE
  const { killAt, complete } = await resumable(t, { size })
  for (const count of [MEBIBYTE, 2.5 * MEBIBYTE, 4 * MEBIBYTE + 1]) await killAt(count)
  const progress = []
  assert.equal(await complete({ onProgress: (event) => progress.push(event) }), 4 * MEBIBYTE + 1)
  assert.ok(progress.every(({ received, total }) => received > 4 * MEBIBYTE && total === size))
  assert.equal(progress.at(-1).received, size)
})

test('a restart in the same turn as an abort goes on', async (t) => {
  const { hold, complete } = await resumable(t)
  for (let round = 0; round < 5; round++) {
    const { abort } = await hold(CUT)
    assert.equal((await Promise.all([abort(), complete()]))[1], CUT)
  }
})

test('an old Last-Modified and a body of unknown length are continued', async (t) => {
  const { copy, abortAt, complete } = await resumable(t)
  Object.assign(copy, { validators: DATES, isChunked: true })
  await abortAt(CUT)
  assert.equal(await complete(), CUT)
})

test("a service's own fetch continues too", async (t) => {
  const { abortAt, complete } = await resumable(t, { services: { api: { fetch } } })
  await abortAt(CUT, { service: 'api' })
  assert.equal(await complete({ service: 'api' }), CUT)
})

for (const [name, handle] of [
  ['honours If-Range', undefined],
  ['ignores If-Range', (hit, copy) => sendCopy({ ...hit, headers: { ...hit.headers, 'if-range': '"2"' } }, copy)],
  ['refuses the range', (hit) => hit.reply('', { status: 416 })],
]) {
  test(`a changed copy is fetched whole, with no retry, from a server that ${name}`, async (t) => {
    const { copy, abortAt, complete } = await resumable(t)
    await abortAt(CUT)
    Object.assign(copy, { body: randomBytes(copy.body.length), validators: { etag: '"2"' } })
    copy.handle = (hit) => handle && hit.headers.range && (handle(hit, copy), true)
    await complete({ retry: 0 })
  })
}

test('another scope, URL or key begins again, even with an equal ETag', async (t) => {
  const { copy, server, abortAt, complete } = await resumable(t)
  for (const [first, second] of [
    [{ scope: 'a' }, { scope: 'b' }],
    [{ query: { id: 1 } }, { query: { id: 2 } }],
    [{ key: 'k' }, { key: 'k', url: `${server.url}/other` }],
    [
      { key: 'a', match: 'key' },
      { key: 'b', match: 'key' },
    ],
  ]) {
    await abortAt(CUT, first)
    copy.body = randomBytes(copy.body.length)
    assert.equal(await complete(second), 0)
  }
})

test("with match: 'key', the URL may differ each time", async (t) => {
  const { server, killAt, complete } = await resumable(t)
  const call = (token) => ({ key: ['photo', 1], match: 'key', url: `${server.url}/${token}/photo?sign=${token}` })
  await killAt(CUT, call('a'))
  assert.equal(await complete(call('b')), CUT)
})

test('a redirect may change its query, and one to another file begins again', async (t) => {
  const { copy, abortAt, complete } = await resumable(t)
  let location
  copy.handle = (hit) => hit.url === '/file' && (hit.reply('', { status: 302, headers: { location } }), true)
  for (const [next, offset] of [
    ['/one?sign=b', CUT],
    ['/two?sign=b', 0],
  ]) {
    location = '/one?sign=a'
    await abortAt(CUT)
    location = next
    assert.equal(await complete(), offset)
  }
})

test('a partial file that is complete is checked with a request for its last byte', async (t) => {
  const { copy, save, complete } = await resumable(t)
  const controller = new AbortController()
  const onProgress = ({ received, total }) => received === total && controller.abort()
  await assert.rejects(save({ signal: controller.signal, onProgress }), { name: 'AbortError' })
  assert.equal(await complete(), copy.body.length - 1)
})

test('a complete partial file of unknown length begins again after a 416', async (t) => {
  const { copy, server, abortAt, complete } = await resumable(t)
  copy.isChunked = true
  await abortAt(copy.body.length)
  assert.equal(await complete({ retry: 0 }), 0)
  assert.equal(server.hits[1].headers.range, `bytes=${copy.body.length}-`)
})

test('a passing failure keeps the partial file, and a 404 or maxBytes removes it', async (t) => {
  const { copy, save, abortAt, files } = await resumable(t)
  const answer = (status) => (copy.handle = status && ((hit) => (hit.reply('', { status }), true)))
  await abortAt(CUT)
  for (const [status, left] of [
    [500, 2],
    [403, 2],
    [404, 0],
  ]) {
    answer(status)
    await assert.rejects(save(), { status })
    assert.equal(files().length, left, `${status}`)
  }
  answer(undefined)
  await abortAt(CUT)
  await assert.rejects(save({ maxBytes: copy.body.length - 1 }), { code: 'ERR_BODY_TOO_LARGE' })
  assert.deepEqual(files(), [])
})

test('with no bytes or no strong validator, no file is left', async (t) => {
  const { copy, abortAt, files } = await resumable(t)
  for (const [validators, count] of [
    [undefined, 0],
    [{}, CUT],
    [{ etag: 'W/"1"' }, CUT],
  ]) {
    copy.validators = validators
    await abortAt(count)
    assert.deepEqual(files(), [])
  }
})

test('a caller with resume who joins late makes the shared download keep all that it has', async (t) => {
  const { server, save, hold, files, complete } = await resumable(t, { size: 3 * MEBIBYTE })
  const leader = await hold(1.5 * MEBIBYTE, { key: 'k', resume: false })
  const joiner = save({ key: 'k' })
  await until(() => files().length === 2)
  leader.res.destroy()
  await Promise.all([leader.done, joiner].map((call) => assert.rejects(call, { code: 'ERR_NETWORK' })))
  assert.equal(server.hits.length, 1)
  assert.equal(await complete(), 1.5 * MEBIBYTE)
})

for (const resume of [true, false]) {
  test(`a download without resume removes what a killed one ${resume ? 'with' : 'without'} it left`, async (t) => {
    const { killAt, files, complete } = await resumable(t)
    await killAt(CUT, { resume })
    assert.equal(files().length, resume ? 2 : 1)
    assert.equal(await complete({ resume: false }), 0)
  })

  test(`a file in use in another process is left alone by a download with resume: ${resume}`, async (t) => {
    const { copy, server, to, save, holdInChild, files } = await resumable(t)
    const child = await holdInChild(CUT)
    const inUse = files()
    await save({ resume })
    assert.deepEqual([server.hits[1].headers.range, files()], [undefined, [...inUse, 'file']])
    assert.deepEqual(await child.finish(), [0, null])
    assert.deepEqual([readFileSync(to), files()], [copy.body, ['file']])
  })
}

test('many downloads at once to one path all end right and leave nothing', async (t) => {
  const { copy, server, to, save, files } = await resumable(t)
  copy.holdAt = CUT
  const calls = Array.from({ length: 12 }, (_, index) => save({ resume: index % 2 === 0 }))
  await server.hit(calls.length - 1)
  for (const { res } of server.hits) res.end(copy.body.subarray(CUT))
  await Promise.all(calls)
  assert.deepEqual([readFileSync(to), files()], [copy.body, ['file']])
})

test('a resume that is not a boolean is a TypeError', async (t) => {
  const { save } = await resumable(t)
  for (const resume of ['yes', 1, null]) {
    await assert.rejects(async () => save({ resume }), { name: 'TypeError', message: /^resume must be/ })
  }
})
