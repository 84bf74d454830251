// The time until a new process has 3 lists and 30 thumbnails, from an HTTP/2 server that is 50 ms away.

import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { lruCache, pQueue, times, TTL, undiciClient } from '../sides.mjs'

const SYNC_CALLS = 2_000

/** Each loads its libraries, and gives `list`, `thumbnail` and `sync`. With a `path` it keeps replies on disk. */
const APPS = {
  async ours(baseUrl, path) {
    const { Coordinator, mediaPools } = await import('arkme-coordinator')
    const disk = path && { path, key: Buffer.alloc(32, 1) }
    const coord = new Coordinator({ ...mediaPools(), services: { api: { baseUrl } }, disk })
    const read = (lane, file, priority) => async (n) => {
      const url = `/${file}?${priority}=${n}`
      return (await coord.request({ lane, service: 'api', url, priority, key: url, ttl: TTL, persist: !!path })).data
    }
    const [list, sync] = ['visible', 'background'].map((priority) => read('metadata', '1k.json', priority))
    return { list, sync, thumbnail: read('thumbnails', '30k.jpg', 'visible'), flush: () => coord.flush() }
  },
  /** The same pools and priorities, from queues. */
  async 'the stack'(origin, path) {
    const [client, lists, thumbnails] = [
      await undiciClient(origin, { isHttp2: true }),
      await pQueue(10),
      await pQueue(25),
    ]
    const cache = await lruCache({ fetchMethod: (_key, _stale, { context }) => context() })
    const disk = path && (await import('cacache')).default
    const read = (queue, file, priority, parse) => (n) => {
      const url = `/${file}?${priority}=${n}`
      const get = async () => Buffer.from(await (await client.request({ method: 'GET', path: url })).body.arrayBuffer())
      const context = async () => {
        const stored = await disk?.get(path, url).catch(() => undefined)
        const bytes = stored?.data ?? (await queue.add(get, { priority }))
        if (stored === undefined) await disk?.put(path, url, bytes)
        return parse(bytes)
      }
      return cache.fetch(url, { context })
    }
    const [list, sync] = [1, 0].map((priority) => read(lists, '1k.json', priority, JSON.parse))
    return { list, sync, thumbnail: read(thumbnails, '30k.jpg', 1, (bytes) => bytes) }
  },
}

async function showScreen({ list, thumbnail }) {
  const [lists, thumbnails] = await Promise.all([Promise.all(times(3, list)), Promise.all(times(30, thumbnail))])
  return [lists.at(-1), thumbnails.at(-1).length]
}

export async function stock(side, origin, path) {
  const app = await APPS[side](origin, path)
  await showScreen(app)
  await app.flush?.()
  process.exit()
}

const cold = (side) => async (places) => async () => showScreen(await APPS[side](places.distant))

const fromDisk = (side) => async (places) => {
  const path = join(places.scratch, `first screen of ${side}`)
  const script = `(await import('${import.meta.url}')).stock(...${JSON.stringify([side, places.distant, path])})`
  if (!existsSync(path)) execFileSync(process.execPath, ['--no-warnings', '--input-type=module', '-e', script])
  return async () => showScreen(await APPS[side](places.distant, path))
}

const duringSync = (side) => async (places) => {
  const app = await APPS[side](places.distant)
  const prepare = () => (times(SYNC_CALLS, app.sync), setTimeout(500))
  return { prepare, round: () => showScreen(app) }
}

export const firstScreenRows = Object.entries({ cold, 'from disk': fromDisk, 'during a sync': duringSync }).map(
  ([when, sideOf]) => ({
    name: `the first screen at 50 ms, ${when}`,
    calls: 1,
    isCold: true,
    rounds: 5,
    sides: { ours: sideOf('ours'), 'the stack': sideOf('the stack') },
    compare: [
      ['the stack', 'time'],
      ['the stack', 'thread'],
    ],
  }),
)
