// From a change of a key until each of its watchers has the new value.

import { profile } from '../data.mjs'
import { coordinator, loop, times, TTL } from '../sides.mjs'

const PEER = '`@tanstack/query-core`'

/** Each gives `watch(id, onValue)`, and the two ways to change a profile. */
const STORES = {
  async ours(load) {
    const coord = await coordinator()
    const read = (via, id, more) =>
      via.run({ lane: 'work', key: ['profile', id], ttl: TTL, copy: false, operation: load, ...more })
    return {
      watch: (id, onValue) => coord.watch({ operation: (context) => read(context, id), onValue }),
      invalidate: (id) => coord.invalidate(['profile', id]),
      renew: (id) => read(coord, id, { fresh: true }),
    }
  },
  async [PEER](queryFn) {
    const { QueryClient, QueryObserver } = await import('@tanstack/query-core')
    const client = new QueryClient({ defaultOptions: { queries: { staleTime: TTL, structuralSharing: false } } })
    const query = (id) => ({ queryKey: ['profile', id], queryFn })
    return {
      watch: (id, onValue) =>
        new QueryObserver(client, { ...query(id), notifyOnChangeProps: ['data'] }).subscribe(({ data }) =>
          onValue(data),
        ),
      invalidate: (id) => client.invalidateQueries({ queryKey: ['profile', id] }),
      renew: (id) => client.fetchQuery({ ...query(id), staleTime: 0 }),
    }
  },
}

function changing(name, change, { keys, watchers, calls }) {
  const sideOf = (open) => async () => {
    const store = await open(async () => profile(7))
    let missing, onAll
    const untilAllHaveIt = (count) => new Promise((resolve) => ([missing, onAll] = [count, resolve]))
    const started = untilAllHaveIt(keys * watchers)
    times(keys * watchers, (n) => store.watch(n % keys, (value) => --missing === 0 && onAll(value)))
    await started
    const call = (n) => {
      const done = untilAllHaveIt(watchers)
      store[change](n % keys)
      return done
    }
    return loop(calls / watchers, call, { atOnce: 1 })
  }
  return { name, calls, sides: { ours: sideOf(STORES.ours), [PEER]: sideOf(STORES[PEER]) }, compare: [[PEER, 'time']] }
}

export const watchRows = [
  changing('`watch`: one of 100 keys is invalidated', 'invalidate', { keys: 100, watchers: 1, calls: 5_000 }),
  changing('`watch`: one of 100 keys gets a new value', 'renew', { keys: 100, watchers: 1, calls: 5_000 }),
  changing('`watch`: a key with 1,000 watchers is invalidated', 'invalidate', {
    keys: 1,
    watchers: 1_000,
    calls: 20_000,
  }),
]
