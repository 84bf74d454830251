// The pieces that sides are made of. Each library loads only in the process that uses it.

export const TTL = 600_000
export const AT_ONCE = 25
export const OPEN = { concurrency: Infinity, startsPerSecond: Infinity, burst: Infinity, maxQueued: Infinity }

/** With one lane, `work`, and no limit but its concurrency. */
export async function coordinator({ concurrency = AT_ONCE, ...options } = {}) {
  const { Coordinator } = await import('arkme-coordinator')
  return new Coordinator({ lanes: { work: { ...OPEN, concurrency } }, defaultService: OPEN, ...options })
}

export async function pQueue(concurrency = AT_ONCE) {
  const { default: PQueue } = await import('p-queue')
  return new PQueue({ concurrency })
}

export async function lruCache(options) {
  const { LRUCache } = await import('lru-cache')
  return new LRUCache({ max: 10_000, ttl: TTL, ...options })
}

/** `lru-cache`'s `fetch` over `p-queue`. Call it as `fetch(key, { context: work })`. */
export async function cachedQueue(options) {
  const queue = await pQueue()
  return lruCache({ fetchMethod: (_key, _stale, { context }) => queue.add(context), ...options })
}

/** A pool of its own is undici's fastest form: one multiplexed connection for HTTP/2, else one per call. */
export async function undiciClient(origin, { isHttp2 = false, connections = AT_ONCE } = {}) {
  const { Client, Pool } = await import('undici')
  if (isHttp2) return new Client(origin, { allowH2: true, pipelining: 100 })
  return connections === 1 ? new Client(origin) : new Pool(origin, { connections })
}

/**
 * A round in which `atOnce` callers each make a call as soon as their last has ended. No number is given twice, in
 * this round or a later one. `digest` makes the round's data from its last result.
 */
export function loop(calls, call, { atOnce = AT_ONCE, digest } = {}) {
  let next = 0
  const round = async () => {
    const end = next + calls
    let last
    const caller = async () => {
      while (next < end) {
        const number = next++
        const result = await call(number)
        if (number === end - 1) last = result
      }
    }
    await Promise.all(Array.from({ length: atOnce }, caller))
    return last
  }
  return { round, digest }
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
