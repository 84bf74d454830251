// What only Windows does with files: it keeps an open one from being replaced, and has rules of its own for paths.

import assert from 'node:assert/strict'
import { chmodSync, closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { windowsOnly } from '../support/child.mjs'
import { track, until } from '../support/coordinator.mjs'
import { onDisk } from '../support/disk.mjs'
import { MEBIBYTE, resumable } from '../support/downloads.mjs'
import { listen } from '../support/events.mjs'
import { flood } from '../support/transports.mjs'

/** libuv's flag for sharing a file with nobody. Node does not export it. */
const EXCLUSIVE = 0x1000_0000
const LONG_FOLDER = join(...Array(8).fill('long name '.repeat(4) + 'é照'))

/** A download that has all its bytes, and whose rename has been refused because the old file is open. */
async function refusedRename(t) {
  const scene = await resumable(t)
  const { coord, to, hold, kept } = scene
  coord.login('ann')
  writeFileSync(to, 'old')
  const { finish, abort } = await hold(1_000)
  const [reader, validator] = [openSync(to, EXCLUSIVE), kept('.resume')]
  const call = track(finish())
  // It is removed just before the first try.
  await until(() => !existsSync(validator))
  return { ...scene, call, abort, closeReader: () => closeSync(reader) }
}

describe('on Windows', windowsOnly, () => {
  test('a file can be opened exclusively as soon as its download resolves', async (t) => {
    const { save, to } = await resumable(t)
    for (let round = 0; round < 30; round++) {
      await save({ resume: round % 2 === 0 })
      closeSync(openSync(to, EXCLUSIVE))
    }
  })

  test('a download that fails while it writes has left no file when it rejects', async (t) => {
    const { copy, save, files } = await resumable(t)
    copy.handle = ({ res }) => flood(res.writeHead(200, { etag: '"1"' }))
    for (let round = 0; round < 10; round++) {
      const call = save({ resume: round % 2 === 0, maxBytes: 2 * MEBIBYTE })
      await assert.rejects(call, { code: 'ERR_BODY_TOO_LARGE' })
      assert.deepEqual(files(), [])
    }
  })

  test('a download replaces a file once its reader has closed it, and other calls go on meanwhile', async (t) => {
    const { copy, server, coord, to, files, call, closeReader } = await refusedRename(t)
    await coord.request({ lane: 'open', url: `${server.url}/other` })
    assert.equal(call.state, 'pending')
    closeReader()
    assert.deepEqual((await call.done).value, { path: to, bytes: copy.body.length })
    assert.deepEqual([readFileSync(to), files(), server.hits.length], [copy.body, ['file'], 2])
  })

  for (const [way, expected, end] of [
    ['an abort', 'AbortError', ({ abort }) => abort()],
    ['a logout', 'ERR_STALE_ACCOUNT', ({ coord }) => coord.logout()],
  ]) {
    test(`${way} while the rename waits leaves the old file`, async (t) => {
      const scene = await refusedRename(t)
      const { to, call, closeReader } = scene
      end(scene)
      closeReader()
      const { error } = await call.done
      assert.ok([error.name, error.code].includes(expected))
      // The next try is on a real timer of 200 ms at most, and must do nothing.
      await setTimeout(300)
      assert.equal(readFileSync(to, 'utf8'), 'old')
    })
  }

  // The rename keeps real time, so this takes five seconds.
  test('a file that stays open is EBUSY in the end, and with resume nothing is fetched twice', async (t) => {
    const { copy, call, closeReader, complete } = await refusedRename(t)
    const { error } = await call.done
    closeReader()
    assert.deepEqual([error.code, error.cause.code, error.sent], ['ERR_FILE', 'EBUSY', true])
    assert.equal(await complete(), copy.body.length - 1)
  })

  test('a name that Windows forbids, or a read-only file, fails before the download', async (t) => {
    const { server, folder, to, save, files } = await resumable(t)
    writeFileSync(to, 'old')
    chmodSync(to, 0o444)
    const forbidden = ['why?', 'call 12:30.ogg', 'nul', 'CON.txt', 'end.', 'end ', join('a|b', 'file')]
    for (const [name, code] of [...forbidden.map((name) => [name, 'EINVAL']), ['file', 'EACCES']]) {
      const error = await save({ to: `${folder}\\${name}` }).catch((error) => error)
      assert.deepEqual([name, error.code, error.cause?.code, error.sent], [name, 'ERR_FILE', code, false])
    }
    chmodSync(to, 0o666)
    assert.deepEqual([server.hits, files()], [[], ['file']])
  })

  test("a download goes to the folder that Node's fs means, also by a long path or one with a last dot", async (t) => {
    const { copy, folder, save } = await resumable(t)
    for (const name of [LONG_FOLDER, 'Acme Inc.']) {
      const to = join(folder, name, 'file')
      mkdirSync(join(folder, name), { recursive: true })
      assert.equal((await save({ to })).path, to)
      assert.deepEqual(readFileSync(to), copy.body)
    }
  })

  test('the disk cache works under a long path, and under one with a last dot', async (t) => {
    const { ofType } = listen(t)
    const { path, restart, read } = onDisk(t)
    for (const name of [LONG_FOLDER, 'Acme Inc.']) {
      const disk = { path: join(path, name) }
      restart({ disk })
      await read('k', name)
      restart({ disk })
      assert.equal(await read('k', 'a miss'), name)
    }
    assert.deepEqual(ofType('disk'), [])
  })
})
