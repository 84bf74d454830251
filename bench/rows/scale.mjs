import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout } from 'node:timers/promises'
import { profile } from '../data.mjs'
import { coordinator, loop, lruCache, pQueue, times, TTL, undiciClient } from '../sides.mjs'

const PRIORITIES = ['visible', 'ahead', 'background']
const one = async () => 1
const sum = async (promises) => (await Promise.all(promises)).reduce((total, value) => total + value)
const never = () => new Promise(() => {})

/** Queues `size` calls at once, as often as makes `calls`, and waits for them. */
const oursQueueing = (size) => async (_, calls) => {
  const coord = await coordinator()
  const flood = (count) =>
    sum(times(count, (n) => coord.run({ lane: 'work', priority: PRIORITIES[n % 3], operation: one })))
  await flood(2_000)
  return loop(calls / size, async () => (await flood(size)) / size, { atOnce: 1 })
}

const acrossServices = (count) => async (_, calls) => {
  const [coord, names] = [await coordinator(), times(count, (n) => `service-${n}`)]
  coord.configure({ services: Object.fromEntries(names.map((name) => [name, { concurrency: 6 }])) })
  return loop(calls, (n) => coord.run({ lane: 'work', service: names[n % count], operation: one }), { atOnce: 10_000 })
}

const loading = (code) => () => () => {
  const script = `const start = performance.now(); ${code}; console.log(performance.now() - start)`
  const cwd = new URL('.', import.meta.url)
  return { measured: Number(execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd })) }
}

/** Five clicks a second while twenty callers keep asking for slow images and background reads. */
const clicking = (connect) => async () => {
  let onClick
  const server = createServer(async (req, res) => {
    if (req.url === '/click') onClick(performance.now())
    await setTimeout(req.url === '/click' ? 40 : 300 + Math.random() * 600)
    res.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const send = await connect(`http://127.0.0.1:${server.address().port}`)
  return async () => {
    const flood = async (lane) => {
      for (;;) await send(lane, '/slow')
    }
    for (let caller = 0; caller < 20; caller++) flood(caller % 2 === 0 ? 'image' : 'background-read')
    const waits = []
    while (waits.length < 100) {
      await setTimeout(200)
      const clickedAt = performance.now()
      onClick = (arrivedAt) => waits.push(arrivedAt - clickedAt)
      await send('interactive-read', '/click')
    }
    return { measured: waits.sort((a, b) => a - b)[98] }
  }
}

const filled = (forget, isLeft) => async (_, entries) => {
  const coord = await coordinator({ cache: { maxEntries: Infinity } })
  const store = (n) => coord.run({ key: ['chat', n % 100, n], ttl: TTL, operation: async () => profile(n) })
  return {
    prepare: () => Promise.all(times(100_000, store)),
    round: () => (forget(coord), coord.stats().cache.entries === isLeft(entries)),
  }
}

const lruFilled = (forget, isLeft) => async (_, entries) => {
  const cache = await lruCache({ max: 100_000 })
  return {
    prepare: () => times(100_000, (n) => cache.set(`chat:${n % 100}:${n}`, profile(n))),
    round: () => (forget(cache), cache.size === isLeft(entries)),
  }
}

const forgetting = (name, calls, ours, theirs) => {
  const left = (entries) => 100_000 - entries
  return {
    name,
    calls,
    sides: { ours: filled(ours, left), '`lru-cache`': lruFilled(theirs, left) },
    compare: [['`lru-cache`', 'time']],
  }
}

const deleteMatching = (prefix) => (cache) => {
  for (const key of Array.from(cache.keys())) if (key.startsWith(prefix)) cache.delete(key)
}

const aborting = (connect) => async (_, calls) => {
  let controller, outcomes
  return {
    async prepare() {
      const add = await connect()
      controller = new AbortController()
      outcomes = times(calls, () => add(controller.signal).catch(() => 1))
    },
    round: () => (controller.abort(), sum(outcomes)),
  }
}

export const scaleRows = [
  {
    name: '100,000 queued at mixed priority',
    calls: 100_000,
    isCold: true,
    rounds: 5,
    sides: {
      ours: oursQueueing(100_000),
      async '`p-queue`'(_, calls) {
        const queue = await pQueue()
        const flood = (count) => sum(times(count, (n) => queue.add(one, { priority: -(n % 3) })))
        await flood(2_000)
        return async () => (await flood(calls)) / calls
      },
    },
    compare: [
      ['`p-queue`', 'time', 10],
      ['`p-queue`', 'memory', 1],
    ],
  },
  {
    name: '1,000,000 queued',
    calls: 1_000_000,
    rounds: 3,
    sides: { ours: oursQueueing(1_000_000), 'ours at 10,000': oursQueueing(10_000) },
    compare: [['ours at 10,000', 'time', 0.5]],
  },
  {
    name: '10,000 services',
    calls: 200_000,
    sides: { ours: acrossServices(10_000), 'ours at 10': acrossServices(10) },
    compare: [['ours at 10', 'time', 0.5]],
  },
  {
    name: 'loading the package and making a coordinator',
    calls: 1,
    sides: {
      ours: loading("new (await import('arkme-coordinator')).Coordinator()"),
      'the stack': loading("await Promise.all([import('lru-cache'), import('p-queue'), import('undici')])"),
    },
    compare: [['the stack', 'time', 2]],
  },
  {
    name: "a click's wait at p99 in a flood, default limits",
    calls: 1,
    isCold: true,
    rounds: 1,
    sides: {
      ours: clicking(async (origin) => {
        const coord = new (await import('arkme-coordinator')).Coordinator()
        return (lane, path) => coord.request({ lane, url: origin + path })
      }),
      'one `p-queue` of 6': clicking(async (origin) => {
        const [queue, client] = [await pQueue(6), await undiciClient(origin)]
        const get = async (path) => (await client.request({ method: 'GET', path })).body.dump()
        return (lane, path) => queue.add(() => get(path), { priority: lane === 'interactive-read' ? 1 : 0 })
      }),
    },
    compare: [['one `p-queue` of 6', 'time', { under: 5e6 }]],
  },
  {
    name: 'aborting 10,000 queued calls',
    calls: 10_000,
    rounds: 5,
    sides: {
      ours: aborting(async () => {
        const coord = await coordinator()
        return (signal) => coord.run({ lane: 'work', signal, operation: never })
      }),
      '`p-queue`': aborting(async () => {
        const queue = await pQueue()
        return (signal) => queue.add(never, { signal })
      }),
    },
    compare: [['`p-queue`', 'time']],
  },
  forgetting(
    '`invalidate`, 1,000 of 100,000 entries',
    1_000,
    (coord) => coord.invalidate(['chat', 7]),
    deleteMatching('chat:7:'),
  ),
  forgetting(
    '`invalidate`, all 100,000 entries',
    100_000,
    (coord) => coord.invalidate('chat'),
    deleteMatching('chat:'),
  ),
  forgetting(
    '`logout` over 100,000 entries',
    100_000,
    (coord) => coord.logout(),
    (cache) => cache.clear(),
  ),
]
