// Syncs a photo library, scrolls through it while every thumbnail is queued, and saves some originals.
// Then it starts again with the server off.

import { fork } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { PhotoLibrary } from './library.mjs'
import { progressBar } from './progress-bar.mjs'
import { startServer } from './server.mjs'

const SCREEN = 30

const server = await startServer()
const folder = await mkdtemp(join(tmpdir(), 'arkme-photos-'))
// A real app keeps this key in the system's keychain.
const disk = { path: join(folder, 'cache'), key: randomBytes(32) }
const library = new PhotoLibrary(server.baseUrl, disk)

try {
  const photos = await library.sync()
  console.log(`Synced the metadata of ${photos.length} photos.\n\nScrolling, with every thumbnail queued:`)
  const prefetched = library.prefetch(photos)
  for (const top of [0, 1_500, 1_530, 900, 1_940]) {
    const began = performance.now()
    await library.scrollTo(photos.slice(top, top + SCREEN), photos.slice(top + SCREEN, top + 2 * SCREEN))
    const took = Math.round(performance.now() - began)
    console.log(`  photos ${top} to ${top + SCREEN - 1} shown in ${took} ms, ${library.queuedThumbnails} still queued`)
    await sleep(100)
  }

  const chosen = photos.slice(0, 8)
  console.log(`\nSaving ${chosen.length} originals to a temporary folder:`)
  const bar = progressBar(chosen.reduce((sum, { bytes }) => sum + bytes, 0))
  const saved = await Promise.all(
    chosen.map((photo) =>
      library.saveOriginal(photo, join(folder, `${photo.id}.jpg`), ({ received }) => bar.update(photo.id, received)),
    ),
  )
  bar.end()
  const hashOf = async ({ path }) =>
    createHash('sha256')
      .update(await readFile(path))
      .digest('hex')
  const intact = (await Promise.all(saved.map(hashOf))).filter((hash, index) => hash === chosen[index].sha256)
  console.log(`  ${intact.length} intact, ${server.counts.resumed} resumed after a broken connection`)

  await prefetched
  console.log('\nThe server saw:')
  for (const kind of ['metadata', 'thumbnails', 'originals']) {
    console.log(`  ${kind}: ${server.counts[kind].calls} calls, at most ${server.counts[kind].mostOpen} at once`)
  }

  library.close()
  server.close()
  console.log('\nA second run, in a new process, with the server off:')
  const offline = fileURLToPath(new URL('offline.mjs', import.meta.url))
  const env = { ...process.env, PHOTOS_KEY: disk.key.toString('hex') }
  await once(fork(offline, [server.baseUrl, disk.path], { env }), 'exit')
} finally {
  library.close()
  server.close()
  await rm(folder, { recursive: true })
}
