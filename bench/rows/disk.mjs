// The disk cache, with encryption on. Folders are stocked by a process of their own, and read by new ones.

import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { cpSync, existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { finished } from 'node:stream/promises'
import { thumbnail } from '../data.mjs'
import { coordinator, loop, times } from '../sides.mjs'

const THUMBNAILS = 2_000
const KEPT = { ttl: 86_400_000, persist: true }
const MILLISECONDS = 1e6
const onDisk = (path) => coordinator({ disk: { path, key: Buffer.alloc(32, 1) } })
const digest = (bytes) => createHash('sha1').update(bytes).digest('hex')

/** Each opens a folder, and gives `put` and `get` for thumbnails. Ours keeps them as replies, as a host does. */
const STORES = {
  async ours(path, places) {
    const coord = await onDisk(path)
    const get = async (n) =>
      (await coord.request({ ...KEPT, lane: 'work', key: [n], url: `${places.http}/30k.jpg` })).data
    return { get, put: get, flush: () => coord.flush() }
  },
  async '`cacache`'(path) {
    const { default: cacache } = await import('cacache')
    return {
      get: async (n) => (await cacache.get(path, `${n}`)).data,
      put: (n, bytes) => cacache.put(path, `${n}`, bytes),
    }
  },
  async "undici's SQLite store"(path) {
    const { cacheStores } = await import('undici')
    const store = new cacheStores.SqliteCacheStore({ location: path })
    const keyOf = (n) => ({ origin: 'http://127.0.0.1', method: 'GET', path: `/${n}`, headers: {} })
    const [cachedAt, staleAt] = [Date.now(), Date.now() + KEPT.ttl]
    const about = { statusCode: 200, statusMessage: 'OK', headers: {}, cachedAt, staleAt, deleteAt: staleAt }
    return {
      get: async (n) => store.get(keyOf(n)).body,
      put: (n, bytes) => finished(store.createWriteStream(keyOf(n), about).end(bytes)),
    }
  },
}

export const STOCKS = {
  async thumbnails(path, side, places) {
    const { put, flush } = await STORES[side](path, places)
    await loop(THUMBNAILS, (n) => put(n, thumbnail(0))).round()
    await flush?.()
  },
  async entries(path, count) {
    const coord = await onDisk(path)
    coord.login('user')
    const users = coord.batch({ ...KEPT, key: 'user', load: () => new Map() })
    for (let id = 0; id < count; id++) {
      users.prime(id, { id, name: `User ${id}` })
      if (id % 10_000 === 0) await coord.flush()
    }
  },
}

function stocked(places, kind, ...details) {
  const path = join(places.scratch, `${kind} ${digest(`${details[0]} ${process.version}`)}`)
  const script = `(await import('${import.meta.url}')).STOCKS.${kind}(...${JSON.stringify([path, ...details])})`
  if (!existsSync(path)) execFileSync(process.execPath, ['--no-warnings', '--input-type=module', '-e', script])
  return path
}

const reading = (side) => async (places) => {
  const path = stocked(places, 'thumbnails', side, places)
  await import(side === 'ours' ? 'arkme-coordinator' : side === '`cacache`' ? 'cacache' : 'undici')
  const round = async () => loop(THUMBNAILS, (await STORES[side](path, places)).get).round()
  return { round, digest }
}

/** Ours gets its bytes from an operation, so that neither side waits for a server. */
const storing = (open) => async (places) => {
  const [path, images] = [join(places.scratch, 'stored'), times(THUMBNAILS, thumbnail)]
  rmSync(path, { recursive: true, force: true })
  const { put, flush } = await open(path)
  return async () => {
    await loop(THUMBNAILS, (n) => put(n, images[n])).round()
    await flush?.()
  }
}

async function openForRuns(path) {
  const coord = await onDisk(path)
  const put = (n, bytes) => coord.run({ ...KEPT, lane: 'work', key: [n], copy: false, operation: () => bytes })
  return { put, flush: () => coord.flush() }
}

async function firstHit(path) {
  const coord = await onDisk(path)
  coord.login('user')
  return { coord, found: await coord.batch({ ...KEPT, key: 'user', load: () => new Map() }).get(777) }
}

const opening = (count) => async (places) => {
  const path = stocked(places, 'entries', count)
  await import('arkme-coordinator')
  return async () => (await firstHit(path)).found.name
}

const forgetting = (count, forget) => async (places) => {
  const path = join(places.scratch, 'forgotten')
  rmSync(path, { recursive: true, force: true })
  cpSync(stocked(places, 'entries', count), path, { recursive: true })
  const { coord } = await firstHit(path)
  return () => {
    const began = performance.now()
    forget(coord)
    return { measured: performance.now() - began }
  }
}

const sidesOf = (names, make) => Object.fromEntries(names.map((name) => [name, make(name)]))
const COLD = { isCold: true, rounds: 5 }

export const diskRows = [
  {
    ...COLD,
    name: '2,000 thumbnails of 30 KB from disk',
    calls: THUMBNAILS,
    sides: sidesOf(['ours', '`cacache`'], reading),
    compare: [
      ['`cacache`', 'time', 4],
      ['`cacache`', 'thread', 4],
    ],
  },
  {
    ...COLD,
    name: 'the same from disk, on Node 22',
    needsNode22: true,
    calls: THUMBNAILS,
    sides: sidesOf(['ours', "undici's SQLite store"], reading),
    compare: [["undici's SQLite store", 'time', 2]],
  },
  {
    ...COLD,
    name: '2,000 thumbnails to disk, flushed',
    calls: THUMBNAILS,
    sides: { ours: storing(openForRuns), '`cacache`': storing(STORES['`cacache`']) },
    compare: [
      ['`cacache`', 'time', 2],
      ['`cacache`', 'thread'],
    ],
  },
  {
    ...COLD,
    name: 'the first hit of 100,000 on disk',
    calls: 1,
    sides: { ours: opening(100_000), 'ours at 1,000': opening(1_000) },
    compare: [['ours at 1,000', 'time', { under: 20 * MILLISECONDS }]],
  },
  {
    ...COLD,
    name: 'the first hit of 1,000,000 on disk',
    calls: 1,
    sides: { ours: opening(1_000_000), 'ours at 100,000': opening(100_000) },
    compare: [
      ['ours at 100,000', 'time', 0.5],
      ['ours at 100,000', 'memory', 0.8],
    ],
  },
  ...Object.entries({ logout: (coord) => coord.logout(), invalidate: (coord) => coord.invalidate('user') }).map(
    ([method, forget]) => ({
      ...COLD,
      name: `\`${method}\` over 100,000 on disk`,
      calls: 1,
      sides: { ours: forgetting(100_000, forget), 'ours at 1,000': forgetting(1_000, forget) },
      compare: [['ours at 1,000', 'time', { under: 10 * MILLISECONDS }]],
    }),
  ),
]
