// What each feature costs: beside a peer where one does the job, else beside the same call without it.

import { subscribe } from 'node:diagnostics_channel'
import { profile } from '../data.mjs'
import { cachedQueue, coordinator, loop, lruCache, pQueue, times, TTL, undiciClient } from '../sides.mjs'
import { ofData, ofReply, oursReading, serviceAt } from './http.mjs'

const PLAIN = 'ours without it'
const READ = { lane: 'work', service: 'api', url: '/1k.json' }
const small = async () => profile(7)

const besidePlain = (name, calls, ours, plain) => ({
  name,
  calls,
  sides: { ours, [PLAIN]: plain },
  compare: [[PLAIN, 'time']],
})

const plainRun = async (_, calls) => {
  const coord = await coordinator()
  return loop(calls, () => coord.run({ lane: 'work', operation: small }))
}

const batching = (name, size, calls, goal) => {
  const idsOf = (n) => times(size, (index) => n * size + index)
  const options = { atOnce: 1, digest: (values) => [...values.values()].at(-1) }
  return {
    name,
    calls,
    sides: {
      async ours() {
        const load = async (ids) => new Map(ids.map((id) => [id, profile(id)]))
        const profiles = (await coordinator()).batch({ key: 'profile', ttl: TTL, load })
        return loop(calls / size, (n) => profiles.getMany(idsOf(n)), options)
      },
      async '`dataloader`'() {
        const { default: DataLoader } = await import('dataloader')
        // With the same bound and expiry as our cache, which its own Map has neither of.
        const profiles = new DataLoader(async (ids) => ids.map(profile), {
          maxBatchSize: 50,
          cacheMap: await lruCache(),
        })
        return loop(calls / size, (n) => profiles.loadMany(idsOf(n)), options)
      },
      async '`dataloader`, a new one each time'() {
        const { default: DataLoader } = await import('dataloader')
        const loader = () => new DataLoader(async (ids) => ids.map(profile), { maxBatchSize: 50 })
        return loop(calls / size, (n) => loader().loadMany(idsOf(n)), options)
      },
    },
    compare: [
      ['`dataloader`', 'time', goal],
      ['`dataloader`, a new one each time', 'time', goal],
    ],
  }
}

const requestHits = (name, copy, peer, own) => ({
  name,
  calls: 100_000,
  sides: {
    async ours(places, calls) {
      const coord = await coordinator(serviceAt(places.https))
      const call = (n) =>
        coord.request({ lane: 'work', service: 'api', url: '/1k.json', key: `k${n % 100}`, ttl: TTL, copy })
      return loop(calls, call, { ...ofReply, atOnce: 1 })
    },
    async [peer](places, calls) {
      const [cache, client] = [await cachedQueue(), await undiciClient(places.https)]
      const context = async () => (await client.request({ method: 'GET', path: '/1k.json' })).body.json()
      return loop(calls, (n) => own(cache.fetch(`k${n % 100}`, { context })), { ...ofData, atOnce: 1 })
    },
  },
  compare: [[peer, 'time']],
})

export const featureRows = [
  requestHits('a hit on `request`, 1 KB', true, 'the stack + `structuredClone`', (hit) => hit.then(structuredClone)),
  requestHits('a hit on `request`, `copy: false`', false, 'the stack', (hit) => hit),
  batching('a batch of 10,000 ids', 10_000, 100_000, 1),
  batching('a batch of 20 ids', 20, 100_000),
  besidePlain(
    'credentials, expiring every 1,000 reads',
    20_000,
    async (places, calls) => {
      const coord = await coordinator(serviceAt(places.https))
      const refresh = async () => ({ authorization: 'Bearer good' })
      const account = coord.login('user', { services: ['api'], headers: await refresh(), refresh })
      const call = (n) => {
        if (n % 1_000 === 0) account.update({ authorization: 'Bearer expired' })
        return coord.request({ lane: 'work', service: 'api', key: `k${n}`, ttl: TTL, url: '/private/1k.json' })
      }
      return loop(calls, call, ofReply)
    },
    oursReading('https', '/1k.json'),
  ),
  besidePlain(
    '`decode` and `classify`',
    20_000,
    async (places, calls) => {
      const coord = await coordinator(
        serviceAt(places.https, { decode: ({ data }) => data, classify: () => undefined }),
      )
      return loop(
        calls,
        (n) => coord.request({ lane: 'work', service: 'api', key: `k${n}`, ttl: TTL, url: '/1k.json' }),
        ofReply,
      )
    },
    oursReading('https', '/1k.json'),
  ),
  besidePlain(
    '`ETag` revalidation, 100 KB',
    2_000,
    async (places, calls) => {
      const coord = await coordinator(serviceAt(places.https))
      const call = (n) => coord.request({ ...READ, url: '/100k.json', key: `k${n % 100}`, ttl: 0.001, copy: false })
      return loop(calls, call, ofReply)
    },
    oursReading('https', '/100k.json'),
  ),
  {
    name: '`staleWhileRevalidate`, a stale hit',
    calls: 300_000,
    sides: {
      async ours(_, calls) {
        const [coord, slow] = [await coordinator(), () => new Promise(() => {})]
        const stale = (operation) =>
          coord.run({ lane: 'work', key: 'k', ttl: 0, staleWhileRevalidate: TTL, copy: false, operation })
        await stale(small)
        return loop(calls, () => stale(slow), { atOnce: 1 })
      },
      async '`lru-cache`'(_, calls) {
        const cache = await lruCache({ allowStale: true, fetchMethod: () => new Promise(() => {}) })
        cache.set('k', profile(7), { ttl: 1, start: performance.now() - 2 })
        return loop(calls, () => cache.fetch('k'), { atOnce: 1 })
      },
    },
    compare: [['`lru-cache`', 'time']],
  },
  besidePlain(
    'a call made of a call',
    100_000,
    async (_, calls) => {
      const coord = await coordinator()
      const operation = (context) => context.run({ lane: 'work', operation: small })
      return loop(calls, () => coord.run({ operation }))
    },
    plainRun,
  ),
  besidePlain(
    '`invalidates`',
    100_000,
    async (_, calls) => {
      const coord = await coordinator()
      await Promise.all(times(10_000, (n) => coord.run({ key: ['profile', n], ttl: TTL, operation: small })))
      return loop(calls, (n) => coord.run({ lane: 'work', invalidates: [['chat', n]], operation: small }))
    },
    plainRun,
  ),
  besidePlain(
    'a diagnostics subscriber',
    50_000,
    (_, calls) => (subscribe('arkme-coordinator', () => {}), plainRun(_, calls)),
    plainRun,
  ),
  {
    name: '`pause`, `configure` and `resume` around a call',
    calls: 50_000,
    sides: {
      async ours(_, calls) {
        const coord = await coordinator()
        const call = (n) => {
          coord.pause('api')
          const result = coord.run({ lane: 'work', service: 'api', operation: small })
          coord.configure({ lanes: { work: { concurrency: 1 + (n % 9) } } })
          coord.resume('api')
          return result
        }
        return loop(calls, call, { atOnce: 1 })
      },
      async '`p-queue`'(_, calls) {
        const queue = await pQueue()
        const call = (n) => {
          queue.pause()
          const result = queue.add(small)
          queue.concurrency = 1 + (n % 9)
          queue.start()
          return result
        }
        return loop(calls, call, { atOnce: 1 })
      },
    },
    compare: [['`p-queue`', 'time']],
  },
]
