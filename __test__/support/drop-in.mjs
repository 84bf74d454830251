// A drop-in under fake timers, with operations that a test ends by hand.

import FakeTimers from '@sinonjs/fake-timers'
import { ArkmeRequestCoordinator } from 'arkme-coordinator/arkme'
import { heldOperations, settle, track } from './coordinator.mjs'

export const WHERE = { scope: 'user', lane: 'interactive-read', service: 'chat' }
export const ROOMY = { maxConcurrent: 1e6, ratePerSecond: 1e6, burst: 1e6, maxQueued: 1e6 }

/** For a test that sees to the time itself. */
export function dropInOn(t, options) {
  const coord = new ArkmeRequestCoordinator(options)
  t.after(() => coord.dispose())
  const held = heldOperations()
  const call = (name, request) => track(coord.run({ ...WHERE, operation: held.operation(name), ...request }))
  return {
    ...held,
    coord,
    call,
    started: () => settle().then(held.names),
    /** Ends the newest attempt of that name, with a failure if it is given an error. */
    async end(name, outcome) {
      await settle()
      held.starts.findLast((start) => start.name === name)[outcome instanceof Error ? 'reject' : 'resolve'](outcome)
      await settle()
    },
    signalOf: (name) => held.starts.findLast((start) => start.name === name).context,
    row: (lane = WHERE.lane, service = WHERE.service) => coord.snapshotStats()[`${lane}:${service}`],
    read: (key, value, request) => coord.run({ ...WHERE, key, cacheMs: 1_000, operation: () => value, ...request }),
    failing: (request) => call('a', { operation: () => Promise.reject(new Error('down')), ...request }).done,
  }
}

/** Its time moves only with `await advance(ms)`. */
export function dropIn(t, options) {
  const toFake = ['Date', 'setTimeout', 'clearTimeout']
  const timers = FakeTimers.install({ toFake, shouldClearNativeTimers: true })
  const scene = dropInOn(t, options)
  t.after(() => timers.uninstall())
  return { ...scene, timers, advance: (millis) => timers.tickAsync(millis) }
}

export const isPlainAbort = (error) => error.constructor === Error && error.name === 'AbortError'
