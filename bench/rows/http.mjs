import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { timeline } from '../data.mjs'
import { cachedQueue, coordinator, loop, pQueue, TTL, undiciClient } from '../sides.mjs'

const hash = (data) =>
  createHash('sha1')
    .update(data instanceof Uint8Array ? data : JSON.stringify(data))
    .digest('hex')
export const ofReply = { digest: ({ data }) => hash(data) }
export const ofData = { digest: hash }

export const serviceAt = (baseUrl, more) => ({ services: { api: { baseUrl, ...more } } })

export const oursReading = (protocol, path) => async (places, calls) => {
  const coord = await coordinator(serviceAt(places[protocol]))
  return loop(calls, (n) => coord.request({ lane: 'work', service: 'api', key: `k${n}`, ttl: TTL, url: path }), ofReply)
}

const readJson = (body) => body.json()

const stackReading =
  (protocol, path, read = readJson, options = {}) =>
  async (places, calls) => {
    const [cache, client] = [
      await cachedQueue(options.cache),
      await undiciClient(places[protocol], { isHttp2: protocol === 'h2' }),
    ]
    const context = async () => read((await client.request({ method: 'GET', path, headers: options.headers })).body)
    return loop(calls, (n) => cache.fetch(`k${n}`, { context }), ofData)
  }

const beside = (goal) => [
  ['the stack', 'time', goal],
  ['the stack', 'thread', goal && 4],
]

const parsing = (name, file, calls, goal) => ({
  name,
  calls,
  sides: {
    async ours(places) {
      const coord = await coordinator(serviceAt(places.https))
      const call = () => coord.request({ lane: 'work', service: 'api', url: `/${file}` })
      return loop(calls, call, { ...ofReply, atOnce: Math.min(25, calls / 10) })
    },
    async '`JSON.parse` alone'(places) {
      const text = readFileSync(join(places.root, file), 'utf8')
      return loop(calls, async () => JSON.parse(text), { ...ofData, atOnce: 1 })
    },
  },
  compare: [['`JSON.parse` alone', 'thread', goal]],
})

const posting = (name, bytes, calls) => ({
  name,
  calls,
  sides: {
    async ours(places) {
      const [coord, json] = [await coordinator(serviceAt(places.https)), timeline(bytes)]
      return loop(calls, () => coord.request({ lane: 'work', service: 'api', url: '/1k.json', json }), ofReply)
    },
    async '`p-queue` + undici'(places) {
      const [queue, client, json] = [await pQueue(), await undiciClient(places.https), timeline(bytes)]
      const headers = { 'content-type': 'application/json' }
      const post = async () =>
        (await client.request({ method: 'POST', path: '/1k.json', headers, body: JSON.stringify(json) })).body.json()
      return loop(calls, () => queue.add(post), ofData)
    },
  },
  compare: [
    ['`p-queue` + undici', 'time'],
    ['`p-queue` + undici', 'thread'],
  ],
})

const queuedFetch = async (places, calls) => {
  const queue = await pQueue()
  const read = async () => (await fetch(`${places.https}/1k.json`)).json()
  return { ...loop(calls / 4, () => queue.add(read), ofData), calls: calls / 4 }
}

export const httpRows = [
  {
    name: 'keyed 1 KB JSON, HTTP/1.1 + TLS',
    calls: 20_000,
    sides: {
      ours: oursReading('https', '/1k.json'),
      'the stack': stackReading('https', '/1k.json'),
      '`p-queue` + `fetch`': queuedFetch,
    },
    compare: [...beside(2), ['`p-queue` + `fetch`', 'time', 5]],
  },
  {
    name: 'keyed 1 KB JSON, HTTP/2',
    calls: 20_000,
    sides: { ours: oursReading('h2', '/1k.json'), 'the stack': stackReading('h2', '/1k.json') },
    compare: beside(3),
  },
  {
    name: 'keyed 1 KB JSON, HTTP/2 + gzip',
    calls: 20_000,
    sides: {
      ours: oursReading('h2', '/packed.json'),
      // At this size the synchronous inflate is much the faster.
      'the stack': stackReading('h2', '/packed.json', async (body) => JSON.parse(gunzipSync(await body.bytes())), {
        headers: { 'accept-encoding': 'gzip' },
      }),
    },
    compare: beside(4),
  },
  {
    name: 'keyed 32 KB images, TLS',
    calls: 8_000,
    sides: {
      ours: oursReading('https', '/32k.jpg'),
      'the stack': stackReading('https', '/32k.jpg', (body) => body.bytes(), {
        cache: { maxSize: 64 << 20, sizeCalculation: (bytes) => bytes.length },
      }),
    },
    compare: beside(2),
  },
  {
    name: '1 KB JSON with an array key, a query and a signal',
    calls: 20_000,
    sides: {
      async ours(places, calls) {
        const [coord, { signal }] = [await coordinator(serviceAt(places.https)), new AbortController()]
        const call = (chat) =>
          coord.request({
            lane: 'work',
            service: 'api',
            key: ['timeline', chat],
            ttl: TTL,
            url: '/1k.json',
            query: { chat },
            signal,
          })
        return loop(calls, call, ofReply)
      },
      async 'the stack'(places, calls) {
        const [cache, client, { signal }] = [
          await cachedQueue(),
          await undiciClient(places.https),
          new AbortController(),
        ]
        const call = (chat) => {
          const context = async () =>
            (await client.request({ method: 'GET', path: '/1k.json', query: { chat }, signal })).body.json()
          return cache.fetch(JSON.stringify(['timeline', chat]), { context })
        }
        return loop(calls, call, ofData)
      },
    },
    compare: beside(),
  },
  {
    name: 'one request at a time',
    calls: 5_000,
    sides: {
      async ours(places, calls) {
        const coord = await coordinator(serviceAt(places.https))
        return loop(calls, () => coord.request({ lane: 'work', service: 'api', url: '/1k.json' }), {
          ...ofReply,
          atOnce: 1,
        })
      },
      async 'bare undici'(places, calls) {
        const client = await undiciClient(places.https, { connections: 1 })
        const call = async () => (await client.request({ method: 'GET', path: '/1k.json' })).body.json()
        return loop(calls, call, { ...ofData, atOnce: 1 })
      },
    },
    compare: [['bare undici', 'time', 1]],
  },
  parsing('100 KB JSON', '100k.json', 2_000, 1 / 1.2),
  parsing('10 MB JSON', '10m.json', 20, 1 / 1.2),
  parsing('100 KB JSON, not ASCII', '100k-wide.json', 2_000),
  posting('POST of 1 KB JSON', 1e3, 10_000),
  posting('POST of 100 KB JSON', 1e5, 1_000),
  {
    name: '`asFetch`, 1 KB JSON',
    calls: 8_000,
    sides: {
      async ours(places, calls) {
        const fetch = (await coordinator()).asFetch({ lane: 'work' })
        return loop(calls, async () => (await fetch(`${places.https}/1k.json`)).json(), ofData)
      },
      '`p-queue` + `fetch`': queuedFetch,
    },
    compare: [['`p-queue` + `fetch`', 'time']],
  },
]
