// Watches over a small store that a test changes by hand.

import { fakeTime, openCoordinator, settle } from './coordinator.mjs'

export const ttl = 60_000

/** `read(via, key)` fetches `${key}${version}` from the store, through a context or the coordinator. */
export function watchScene(t, options) {
  const { clock, advance } = fakeTime(t)
  const coord = openCoordinator(t, { clock, ...options })
  const versions = {}
  const fetched = []
  const fetch = (key) => (fetched.push(key), `${key}${versions[key] ?? 0}`)
  const read = (via, key, more) => via.run({ lane: 'open', key, ttl, operation: () => fetch(key), ...more })
  const change = (key) => (versions[key] = (versions[key] ?? 0) + 1)
  return {
    coord,
    advance,
    fetched,
    read,
    change,
    /** Changes the store, and has another caller bring the new value. */
    async renew(key, more) {
      change(key)
      await read(coord, key, { fresh: true, ...more })
      await settle()
    },
    async invalidate(key) {
      change(key)
      coord.invalidate(key)
      await settle()
    },
    async watch(operation, more) {
      const [values, errors] = [[], []]
      const listeners = { onValue: (value) => values.push(value), onError: (error) => errors.push(error) }
      const stop = coord.watch({ operation, ...listeners, ...more })
      await settle()
      return { values, errors, stop }
    },
  }
}
