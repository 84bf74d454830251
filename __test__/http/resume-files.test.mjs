import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { chmodSync, cpSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { needsLinux } from '../support/child.mjs'
import { dump } from '../support/disk.mjs'
import { MEBIBYTE, resumable } from '../support/downloads.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const CUT = 1_000
const KEPT = 2.5 * MEBIBYTE

for (const [damage, extension, change, offset] of [
  ['a zeroed tail', '.download', (bytes) => bytes.fill(0, KEPT - 10), 2 * MEBIBYTE],
  ['a lost tail', '.download', (bytes) => bytes.subarray(0, 1.5 * MEBIBYTE), MEBIBYTE],
  ['a zeroed middle', '.download', (bytes) => bytes.fill(0, MEBIBYTE, MEBIBYTE + 4_096), MEBIBYTE],
  ['a tail that was never noted', '.download', (bytes) => Buffer.concat([bytes, Buffer.alloc(MEBIBYTE)]), KEPT],
  ['the bytes of another file', '.download', (bytes) => randomBytes(bytes.length), 0],
  ['a torn last mark', '.resume', (bytes) => bytes.subarray(0, -3), 2 * MEBIBYTE],
  ['an empty validator file', '.resume', () => '', 0],
  ['a foreign validator file', '.resume', () => randomBytes(500), 0],
  ['a newer validator file', '.resume', (bytes) => bytes.fill(2, 7, 8), 0],
]) {
  test(`after ${damage}, only what is right is kept`, async (t) => {
    const { killAt, kept, complete } = await resumable(t, { size: 3 * MEBIBYTE })
    await killAt(KEPT)
    writeFileSync(kept(extension), change(readFileSync(kept(extension))))
    assert.equal(await complete(), offset)
  })
}

test('a change to any byte of the validator file makes the download begin again', async (t) => {
  const { killAt, kept, complete } = await resumable(t)
  await killAt(CUT)
  const paths = [kept('.download'), kept('.resume')]
  const [partial, validator] = paths.map((path) => readFileSync(path))
  for (let place = 0; place < validator.length; place++) {
    writeFileSync(paths[0], partial)
    writeFileSync(
      paths[1],
      validator.map((byte, index) => (index === place ? byte ^ 1 : byte)),
    )
    assert.equal(await complete(), 0, `byte ${place}`)
  }
})

test('with either file missing, the download begins again', async (t) => {
  const { killAt, kept, complete } = await resumable(t)
  for (const extension of ['.download', '.resume']) {
    await killAt(CUT)
    rmSync(kept(extension))
    assert.equal(await complete(), 0)
  }
})

test('the files of format 1 are continued', async (t) => {
  const { copy, folder, complete } = await resumable(t)
  copy.body = Buffer.from(Array.from({ length: 3_000 }, (_, index) => index % 251))
  cpSync(new URL('fixtures/resume-1', import.meta.url), folder, { recursive: true })
  assert.equal(await complete({ scope: 'fixture', key: ['file', 1], match: 'key' }), CUT)
})

test('the files show no URL, key, credentials or account', async (t) => {
  const { server, folder, coord, abortAt } = await resumable(t)
  coord.login('secret-account')
  const call = { url: `${server.url}/secret-path?secret-query`, key: 'secret-key', headers: { cookie: 'secret' } }
  for (const match of ['request', 'key']) {
    await abortAt(CUT, { ...call, match })
    assert.match(dump(folder).toString('latin1'), /arkmedl/)
    assert.doesNotMatch(dump(folder).toString('latin1'), /secret|127\.0\.0\.1/)
  }
})

test('a name of 255 bytes works', async (t) => {
  const { killAt, complete } = await resumable(t, { name: 'n'.repeat(255) })
  await killAt(CUT)
  assert.equal(await complete(), CUT)
})

test(
  'the files are as private as the one that they replace, also if that changes',
  needsLinux('file modes'),
  async (t) => {
    const { to, killAt, kept, complete } = await resumable(t)
    const modes = (...paths) => paths.map((path) => statSync(path).mode & 0o777)
    writeFileSync(to, 'old')
    chmodSync(to, 0o640)
    await killAt(CUT)
    assert.ok(modes(kept('.download'), kept('.resume')).every((mode) => (mode & ~0o640) === 0))
    chmodSync(to, 0o400)
    await killAt(2 * CUT)
    assert.deepEqual(modes(kept('.download'), kept('.resume')), [0o600, 0o600])
    assert.deepEqual([await complete(), ...modes(to)], [2 * CUT, 0o400])
  },
)

test('a link under the name of a partial file is not followed', needsLinux('symbolic links'), async (t) => {
  const { copy, to, save, killAt, kept } = await resumable(t)
  await killAt(CUT)
  const [partial, target] = [kept('.download'), join(temporaryFolder(t), 'target')]
  cpSync(partial, target)
  rmSync(partial)
  symlinkSync(target, partial)
  await save()
  assert.deepEqual([readFileSync(to), statSync(target).size], [copy.body, CUT])
})

test(
  "a download whose partial file was replaced fails, and does not save the other's",
  needsLinux('reusing the name of an open file'),
  async (t) => {
    const { hold, kept, files } = await resumable(t)
    const first = await hold(CUT)
    rmSync(kept('.download'))
    const second = await hold(CUT)
    await assert.rejects(first.finish(), { code: 'ERR_FILE' })
    assert.ok(!files().includes('file'))
    await second.finish()
    assert.deepEqual(files(), ['file'])
  },
)
