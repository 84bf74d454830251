// The long checks of the disk cache: kills, a full disk, and two processes on one folder.

import assert from 'node:assert/strict'
import { execFile, execFileSync, fork } from 'node:child_process'
import { once } from 'node:events'
import { rmSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { openCoordinator } from '../support/coordinator.mjs'
import { KEPT, KEY, onDisk } from '../support/disk.mjs'
import { listen } from '../support/events.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const WRITER = fileURLToPath(new URL('../support/disk-writer.mjs', import.meta.url))
const write = async (...args) => JSON.parse((await promisify(execFile)(process.execPath, [WRITER, ...args])).stdout)

test('after each of 200 kills of a writing process, every entry that opens is whole and right', async (t) => {
  const { path } = onDisk(t)
  for (let kill = 1; kill <= 200; kill++) {
    const child = fork(WRITER, [path, kill, Infinity], { execArgv: [] })
    const ended = once(child, 'exit')
    await Promise.race([once(child, 'message'), ended])
    // Real time, so that the kills fall at all points of a write.
    await setTimeout((kill * 37) % 200)
    child.kill('SIGKILL')
    assert.equal((await ended)[1], 'SIGKILL', `the writer found a fault before kill ${kill}`)
  }
  const { hits, problems } = await write(path, 0, 3_000)
  assert.ok(hits > 100, `${hits} hits`)
  assert.deepEqual(problems, [])
})

test("two processes on one folder read each other's entries, and none is wrong", async (t) => {
  const { path } = onDisk(t)
  for (const { hits, problems } of await Promise.all([1, 2].map((seed) => write(path, seed, 20_000)))) {
    assert.ok(hits > 100, `${hits} hits`)
    assert.ok(!problems.includes('damaged'))
  }
})

test("one coordinator's invalidation and logout reach what another reads from the folder", async (t) => {
  const { path, restart } = onDisk(t, { clock: undefined, cache: { maxEntries: 0 } })
  const [one, other] = [restart(), openCoordinator(t, { disk: { path, key: KEY }, cache: { maxEntries: 0 } })]
  const read = (coord, value) => coord.run({ ...KEPT, scope: 'ann', key: 'k', operation: () => value })
  for (const [round, forget] of [() => one.invalidate('k'), () => one.endScope('ann')].entries()) {
    await one.run({ ...KEPT, scope: 'ann', key: 'k', fresh: true, operation: () => round })
    await one.flush()
    assert.equal(await read(other, 'a miss'), round)
    forget()
    await one.flush()
    assert.equal(await read(other, 'a miss'), 'a miss')
    await other.flush()
  }
  // Windows removes no folder whose database is open.
  other.close()
})

const needsRoot = { skip: (process.platform !== 'linux' || process.getuid() !== 0) && 'needs root on Linux, to mount' }

/** A file system of 8 MB, and a coordinator on it that can be restarted. */
function smallDisk(t) {
  let coord, folder
  t.after(() => (coord?.close(), execFileSync('umount', [folder])))
  folder = temporaryFolder(t)
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', folder])
  const [path, filler] = [join(folder, 'cache'), join(folder, 'filler')]
  return {
    path,
    restart: () => (coord?.close(), (coord = openCoordinator(t, { disk: { path, key: KEY } }))),
    read: (scope, key, value) => coord.run({ ...KEPT, scope, key, operation: () => value }),
    fill() {
      assert.throws(() => writeFileSync(filler, Buffer.alloc(9e6)), { code: 'ENOSPC' })
      assert.equal(statfsSync(folder).bavail, 0)
    },
    free: () => rmSync(filler),
    remount: (mode) => execFileSync('mount', ['-o', `remount,${mode}`, folder]),
  }
}

test('a disk that fills up fails no call, and says that it is full', needsRoot, async (t) => {
  assert.ok((await write(smallDisk(t).path, 1, 5_000)).problems.includes('full'))
})

for (const when of ['before it opens', 'while it is open']) {
  test(`on a disk that is full ${when}, logout and invalidate still hold in the next run`, needsRoot, async (t) => {
    const { restart, read, fill, free } = smallDisk(t)
    let coord = restart()
    coord.login('ann')
    for (const scope of ['ann', 'public']) await read(scope, 'k', 'old')
    await coord.flush()
    if (when === 'before it opens') coord.close()
    fill()
    if (when === 'before it opens') coord = restart()
    await read('public', 'large', Buffer.alloc(1e6))
    coord.logout()
    coord.invalidate('k', { scope: 'public' })
    coord.close()
    free()
    restart()
    assert.deepEqual([await read('ann', 'k', 'new'), await read('public', 'k', 'new')], ['new', 'new'])
  })
}

test(
  'a read-only disk fails no call, gives nothing that was invalidated, and says what it is',
  needsRoot,
  async (t) => {
    const [{ restart, read, remount }, { ofType }] = [smallDisk(t), listen(t)]
    const first = restart()
    await read('public', 'k', 'old')
    first.close()
    remount('ro')
    const coord = restart()
    coord.invalidate('k')
    assert.equal(await read('public', 'k', 'new'), 'new')
    await coord.flush()
    assert.ok(
      ofType('disk').some(({ problem }) => problem === 'read-only'),
      JSON.stringify(ofType('disk')),
    )
  },
)
