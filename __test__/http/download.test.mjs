import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { inChild, needsLinux } from '../support/child.mjs'
import { fakeTime, track, until } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { hurry, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const FILE = randomBytes(3_000)
const OTHER = randomBytes(2_000)
const CUT = 1_000
const DATES = { 'last-modified': 'Sun, 06 Nov 1994 08:49:30 GMT', date: 'Sun, 06 Nov 1994 08:49:37 GMT' }

const part = (file, from, etag = '"1"', end = file.length) => [
  file.subarray(from, end),
  { status: 206, headers: { etag, 'content-range': `bytes ${from}-${end - 1}/${file.length}` } },
]

function begin({ res }, headers) {
  res.writeHead(200, { 'content-length': FILE.length, ...headers }).write(FILE.subarray(0, CUT))
}

overBothTransports((connectPlain) => {
  async function connect(t, handle) {
    const { clock, advance } = fakeTime(t)
    const folder = temporaryFolder(t)
    const to = join(folder, 'file')
    const connected = await connectPlain(t, handle, { clock })
    const progress = []
    const save = (call) => connected.download('/', { to, onProgress: (event) => progress.push(event), ...call })
    const received = (count) => until(() => progress.at(-1)?.received === count)
    return { ...connected, advance, to, save, progress, received, files: () => readdirSync(folder) }
  }

  test('the file appears whole when the call resolves, and progress ends with its size', async (t) => {
    const { server, to, save, progress, received, files } = await connect(t, (hit) => begin(hit))
    const call = save({ to: relative('.', to) })
    await received(CUT)
    assert.ok(!files().includes('file'))
    server.hits[0].res.end(FILE.subarray(CUT))
    assert.deepEqual(await call, { path: to, bytes: FILE.length })
    assert.deepEqual([readFileSync(to), files()], [FILE, ['file']])
    assert.deepEqual(progress.at(-1), { received: FILE.length, total: FILE.length })
  })

  test('empty, large and compressed bodies are saved as what they hold', async (t) => {
    const large = randomBytes(5 << 20)
    const replies = [[''], [large], [gzipSync(FILE), { headers: { 'content-encoding': 'gzip' } }]]
    const { to, save } = await connect(t, (hit, index) => hit.reply(...replies[index]))
    for (const expected of [Buffer.alloc(0), large, FILE]) {
      assert.equal((await save()).bytes, expected.length)
      assert.ok(readFileSync(to).equals(expected))
    }
  })

  for (const [way, code, end] of [
    ['a cut', 'ERR_NETWORK', ({ server }) => server.hits[0].req.socket.destroy()],
    ['a stall', 'ERR_TIMEOUT', ({ advance }) => advance(30_000)],
    ['an abort', 'mine', (_, controller) => controller.abort({ code: 'mine' })],
    ['a logout', 'ERR_STALE_ACCOUNT', ({ coord }) => coord.logout()],
    ['close', 'ERR_CLOSED', ({ coord }) => coord.close()],
  ]) {
    test(`after ${way} the old file is as it was, and no other is left`, async (t) => {
      const connected = await connect(t, (hit) => begin(hit))
      const { server, coord, to, save, received, files } = connected
      coord.login('a')
      writeFileSync(to, 'old')
      const controller = new AbortController()
      const failed = assert.rejects(save({ signal: controller.signal }), { code })
      await received(CUT)
      await end(connected, controller)
      await failed
      assert.deepEqual([readFileSync(to, 'utf8'), files()], ['old', ['file']])
      await server.hits[0].closed
    })
  }

  test('an error status, maxBytes, or an abort or a throw in the last onProgress leaves no file', async (t) => {
    const { save, files } = await connect(t, (hit, index) => hit.reply(FILE, { status: index === 0 ? 404 : 200 }))
    const controller = new AbortController()
    const atEnd = (act) => (progress) => progress.received === FILE.length && act()
    for (const [call, expected] of [
      [{}, { status: 404 }],
      [{ maxBytes: FILE.length - 1 }, { code: 'ERR_BODY_TOO_LARGE' }],
      [{ signal: controller.signal, onProgress: atEnd(() => controller.abort()) }, { name: 'AbortError' }],
      [{ onProgress: atEnd(assert.fail) }, { message: /onProgress/ }],
    ]) {
      await assert.rejects(save(call), expected)
      assert.deepEqual(files(), [])
    }
  })

  test('the timeout counts time without progress, not the whole', async (t) => {
    const { server, save, received, advance } = await connect(t, (hit) => begin(hit))
    const call = save()
    for (const count of [CUT, 2 * CUT]) {
      await received(count)
      await advance(29_999)
      server.hits[0].res.write(FILE.subarray(count, count + CUT))
    }
    await call
  })

  const RANGE = `bytes=${CUT}-`
  const strong = { etag: '"1"' }
  for (const [name, first, replies, ranges, expected] of [
    ['resumes when the ETag matches', strong, [part(FILE, CUT)], [RANGE], FILE],
    ['resumes by an old Last-Modified', DATES, [part(FILE, CUT)], [RANGE], FILE],
    ['resumes after an error status', strong, [['', { status: 500 }], part(FILE, CUT)], [RANGE, RANGE], FILE],
    ['takes a full 200 as the whole file', strong, [[OTHER.subarray(0, 10)]], [RANGE], OTHER.subarray(0, 10)],
    ['starts over after another ETag', strong, [part(FILE, CUT, '"2"'), [OTHER]], [RANGE, undefined], OTHER],
    ['starts over after another length', strong, [part(OTHER, CUT), [OTHER]], [RANGE, undefined], OTHER],
    ['starts over after the wrong range', strong, [part(FILE, CUT + 1), [FILE]], [RANGE, undefined], FILE],
    ['starts over after a short range', strong, [part(FILE, CUT, '"1"', 2_000), [FILE]], [RANGE, undefined], FILE],
    ['starts over after a 416', strong, [['', { status: 416 }], [FILE]], [RANGE, undefined], FILE],
    ['starts over with a weak ETag', { etag: 'W/"1"' }, [[OTHER]], [undefined], OTHER],
    ['starts over with no validator', {}, [[OTHER]], [undefined], OTHER],
  ]) {
    test(`the retry of a cut download ${name}`, async (t) => {
      const handle = (hit, index) => (index === 0 ? begin(hit, first) : hit.reply(...replies[index - 1]))
      const { server, to, save, received, files, advance } = await connect(t, handle)
      const call = save({ retry: replies.length, timeout: Infinity })
      await received(CUT)
      server.hits[0].req.socket.destroy()
      assert.equal((await hurry(advance, call)).bytes, expected.length)
      assert.deepEqual([readFileSync(to), files()], [expected, ['file']])
      assert.deepEqual(
        server.hits.slice(1).map(({ headers }) => headers.range),
        ranges,
      )
      if (ranges[0]) assert.equal(server.hits[1].headers['if-range'], first.etag ?? first['last-modified'])
    })
  }

  test('a part that nobody asked for is not taken for the file', async (t) => {
    const { save, files } = await connect(t, (hit) => hit.reply(...part(FILE, 0, '"1"', CUT)))
    await assert.rejects(save(), { code: 'ERR_NETWORK' })
    assert.deepEqual(files(), [])
  })

  test('downloads of one key to one path share a flight, and to another path do not', async (t) => {
    const { server, to, save, files } = await connect(t, (hit) => hit.reply(FILE))
    const small = track(save({ key: 'k', maxBytes: 1 }))
    await Promise.all([save({ key: 'k' }), save({ key: 'k' }), save({ key: 'k', to: `${to}2` })])
    assert.equal((await small.done).error.code, 'ERR_BODY_TOO_LARGE')
    assert.deepEqual([server.hits.length, files().sort()], [2, ['file', 'file2']])
  })

  test('no file is saved when only a caller whose maxBytes is too small still waits', async (t) => {
    const { server, save, files } = await connect(t)
    const leaver = new AbortController()
    const [small] = [save({ key: 'k', maxBytes: 1 }), save({ key: 'k', signal: leaver.signal })].map(track)
    leaver.abort()
    ;(await server.hit(0)).reply(FILE)
    assert.deepEqual([(await small.done).error.code, files()], ['ERR_BODY_TOO_LARGE', []])
  })

  test('a missing folder, a folder as to or too long a name is ERR_FILE with the cause, and nothing is sent', async (t) => {
    const { server, to, save, files } = await connect(t)
    for (const [path, code] of [
      [join(to, 'file'), 'ENOENT'],
      [join(to, '..'), 'EISDIR'],
      [`${to}/`, 'EISDIR'],
      [to + 'n'.repeat(255), 'ENAMETOOLONG'],
    ]) {
      const error = await save({ to: path, retry: 1 }).catch((error) => error)
      assert.deepEqual([error.code, error.cause.code, error.sent], ['ERR_FILE', code, false])
    }
    assert.deepEqual([server.hits, files()], [[], []])
  })

  test('the file is closed when the call resolves, so that it can be run', needsLinux('/proc'), async (t) => {
    const { to, save } = await connect(t, (hit) => hit.reply(FILE))
    const isOfFile = (descriptor) =>
      statSync(`/proc/self/fd/${descriptor}`, { throwIfNoEntry: false })?.ino === statSync(to).ino
    for (let round = 0; round < 30; round++) {
      await save()
      assert.deepEqual(readdirSync('/proc/self/fd').filter(isOfFile), [])
    }
  })

  test('a private file stays private, and a new one gets the usual mode', needsLinux('file modes'), async (t) => {
    const { to, save } = await connect(t, (hit) => hit.reply(FILE))
    writeFileSync(`${to}2`, '')
    await save()
    assert.equal(statSync(to).mode, statSync(`${to}2`).mode)
    chmodSync(to, 0o600)
    await save()
    assert.equal(statSync(to).mode & 0o777, 0o600)
  })
})

test('a disk that takes no more is ERR_FILE with the cause, and leaves no file', needsLinux('ulimit'), async (t) => {
  const server = await serve(t, (hit) => hit.reply(Buffer.alloc(Number(hit.url.slice(1)))))
  const folder = temporaryFolder(t)
  const script = ({ Coordinator, url, to }) =>
    new Coordinator().download({ lane: 'image', url, to }).catch((error) => [error.code, error.cause.code])
  // One fails while the body arrives, the other only when it is flushed.
  for (const size of [8 << 20, 100_000]) {
    const input = { url: `${server.url}/${size}`, to: join(folder, 'file') }
    assert.deepEqual(await inChild(script, input, { shell: 'ulimit -f 64' }), ['ERR_FILE', 'EFBIG'])
    assert.deepEqual(readdirSync(folder), [])
  }
})
