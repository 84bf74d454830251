import { profile, timeline } from '../data.mjs'
import { cachedQueue, coordinator, loop, lruCache, pQueue, times, TTL } from '../sides.mjs'

const STACK = '`lru-cache` + `p-queue`'
const ALONE = { atOnce: 1 }
const KEYS = times(1_000, (n) => `profile:${n}`)
const small = async () => profile(7)

async function queryClient() {
  const { QueryClient } = await import('@tanstack/query-core')
  return new QueryClient({ defaultOptions: { queries: { staleTime: TTL, structuralSharing: false } } })
}

/** A side that is too slow to make all of a row's calls. */
const fewer = (calls, side) => ({ ...side, calls })

const keyedHits = (name, keyOf, calls = 300_000) => ({
  name,
  calls,
  sides: {
    async ours() {
      const coord = await coordinator()
      const call = (n) => coord.run({ lane: 'work', key: keyOf(n % 1_000), ttl: TTL, copy: false, operation: small })
      return loop(calls, call, ALONE)
    },
    async '`lru-cache`, `JSON.stringify` keys'() {
      const cache = await lruCache({ fetchMethod: small })
      return loop(calls, (n) => cache.fetch(JSON.stringify(keyOf(n % 1_000))), ALONE)
    },
    async '`@tanstack/query-core`'() {
      const client = await queryClient()
      const call = (n) => client.fetchQuery({ queryKey: keyOf(n % 1_000), queryFn: small })
      return fewer(calls / 5, loop(calls / 5, call, ALONE))
    },
  },
  compare: [
    ['`lru-cache`, `JSON.stringify` keys', 'time'],
    ['`@tanstack/query-core`', 'time'],
  ],
})

const copiedHits = (name, value, calls) => ({
  name,
  calls,
  sides: {
    async ours() {
      const [coord, operation] = [await coordinator(), async () => value()]
      return loop(calls, (n) => coord.run({ lane: 'work', key: KEYS[n % 10], ttl: TTL, operation }), ALONE)
    },
    async '`lru-cache` + `structuredClone`'() {
      const cache = await lruCache({ fetchMethod: async () => value() })
      return loop(calls, async (n) => structuredClone(await cache.fetch(KEYS[n % 10])), ALONE)
    },
  },
  compare: [['`lru-cache` + `structuredClone`', 'time']],
})

const signalled = (name, makeSignal) => ({
  name,
  calls: 100_000,
  sides: {
    async ours(_, calls) {
      const [coord, signal] = [await coordinator(), makeSignal()]
      return loop(calls, () => coord.run({ lane: 'work', signal: signal(), operation: small }))
    },
    async '`p-queue`'(_, calls) {
      const [queue, signal] = [await pQueue(), makeSignal()]
      return loop(calls, () => queue.add(small, { signal: signal() }))
    },
  },
  compare: [['`p-queue`', 'time']],
})

const misses = (name, copy, goal) => ({
  name,
  calls: 100_000,
  sides: {
    async ours(_, calls) {
      const coord = await coordinator()
      return loop(calls, (n) => coord.run({ lane: 'work', key: `profile:${n}`, ttl: TTL, copy, operation: small }))
    },
    async [STACK](_, calls) {
      const cache = await cachedQueue()
      return loop(calls, (n) => cache.fetch(`profile:${n}`, { context: small }))
    },
  },
  compare: [[STACK, 'time', goal]],
})

const dropInMisses = (name, operation) => ({
  name,
  calls: 100_000,
  sides: {
    async ours(_, calls) {
      const { ArkmeRequestCoordinator } = await import('arkme-coordinator/arkme')
      const limit = { maxConcurrent: 25, ratePerSecond: 1e9, burst: 1e9, maxQueued: 1e9 }
      const coord = new ArkmeRequestCoordinator({ laneLimits: { image: limit }, defaultServiceLimit: limit })
      const call = (n) =>
        coord.run({ scope: 'user:1', lane: 'image', service: 'chat', key: `profile:${n}`, cacheMs: TTL, operation })
      return loop(calls, call)
    },
    [STACK]: misses().sides[STACK],
  },
  compare: [[STACK, 'time', 2]],
})

export const runRows = [
  {
    name: 'unkeyed `run`',
    calls: 300_000,
    sides: {
      async ours(_, calls) {
        const coord = await coordinator()
        return loop(calls, () => coord.run({ lane: 'work', operation: small }), { atOnce: 100 })
      },
      async '`p-queue`'(_, calls) {
        const queue = await pQueue()
        return loop(calls, () => queue.add(small), { atOnce: 100 })
      },
      async '`bottleneck`'() {
        const limiter = new (await import('bottleneck')).default({ maxConcurrent: 25 })
        return fewer(
          200,
          loop(200, () => limiter.schedule(small), { atOnce: 100 }),
        )
      },
    },
    compare: [
      ['`p-queue`', 'time', 2],
      ['`bottleneck`', 'time'],
    ],
  },
  signalled('unkeyed `run`, one signal for all', () => {
    const { signal } = new AbortController()
    return () => signal
  }),
  signalled('unkeyed `run`, a new signal each', () => () => new AbortController().signal),
  misses('keyed `run`, a miss', false, 3),
  misses('keyed `run`, a miss, copied', true),
  {
    name: 'keyed `run`, a hit',
    calls: 1_000_000,
    sides: {
      async ours(_, calls) {
        const coord = await coordinator()
        const call = (n) => coord.run({ lane: 'work', key: KEYS[n % 1_000], ttl: TTL, copy: false, operation: small })
        return loop(calls, call, ALONE)
      },
      async '`async-cache-dedupe`'(_, calls) {
        const { createCache } = await import('async-cache-dedupe')
        const cache = createCache({ ttl: TTL / 1_000, storage: { type: 'memory', options: { size: 10_000 } } })
        cache.define('profile', small)
        return loop(calls, (n) => cache.profile(KEYS[n % 1_000]), ALONE)
      },
      async '`lru-cache`'(_, calls) {
        const cache = await lruCache({ fetchMethod: small })
        return loop(calls, (n) => cache.fetch(KEYS[n % 1_000]), ALONE)
      },
    },
    compare: [
      ['`async-cache-dedupe`', 'time', 2],
      ['`lru-cache`', 'time', 0.5],
    ],
  },
  keyedHits('a hit on an array key', (n) => ['chat', n, 'timeline']),
  keyedHits('a hit on an object key', (n) => [
    'search',
    { query: `word ${n}`, limit: 50, order: 'newest', page: n % 7 },
  ]),
  keyedHits('a hit on a 1 KB key', ((body) => (n) => ['search', n, body])(timeline(1e3)), 30_000),
  copiedHits('a hit, copied, 3 fields', () => profile(7), 200_000),
  copiedHits('a hit, copied, 1 KB', () => timeline(1e3), 50_000),
  copiedHits('a hit, copied, 100 KB', () => timeline(1e5), 500),
  {
    name: 'joins, 100 callers to a flight',
    calls: 300_000,
    sides: {
      async ours(_, calls) {
        const coord = await coordinator()
        const call = (n) => coord.run({ lane: 'work', key: KEYS[n % 1_000], copy: false, operation: small })
        return loop(calls / 100, (n) => Promise.all(times(100, () => call(n))), ALONE)
      },
      async '`async-cache-dedupe`'(_, calls) {
        const cache = (await import('async-cache-dedupe')).createCache({ ttl: 0 }).define('profile', small)
        return loop(calls / 100, (n) => Promise.all(times(100, () => cache.profile(KEYS[n % 1_000]))), ALONE)
      },
    },
    compare: [['`async-cache-dedupe`', 'time']],
  },
  dropInMisses('the drop-in, a miss', small),
  dropInMisses('the drop-in, a miss whose operation takes its signal', (signal) => signal.aborted || small()),
]
