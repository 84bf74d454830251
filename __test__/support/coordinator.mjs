// Coordinators for tests, and operations that a test ends by hand.

import { setImmediate } from 'node:timers/promises'
import FakeTimers from '@sinonjs/fake-timers'
import { Coordinator } from 'arkme-coordinator'

export const UNLIMITED = { concurrency: Infinity, startsPerSecond: Infinity, burst: Infinity, maxQueued: Infinity }

/** Has a lane `open` and services with no limits, unless the options say otherwise. Closed when the test ends. */
export function openCoordinator(t, { lanes, ...options } = {}) {
  return closedAfter(t, { defaultService: UNLIMITED, lanes: { open: UNLIMITED, ...lanes }, ...options })
}

/** Has exactly these options. */
export function closedAfter(t, options) {
  const coord = new Coordinator(options)
  t.after(() => coord.close())
  return coord
}

/** Pass `clock` to a coordinator; its time then moves only with `await advance(ms)`. Sockets work as ever. */
export function fakeTime(t) {
  const timers = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'], shouldClearNativeTimers: true })
  t.after(() => timers.uninstall())
  return { timers, clock: () => timers.now, advance: (millis) => timers.tickAsync(millis) }
}

/** Lets operations begin and promises settle. */
export const settle = () => setImmediate()

/** Waits for something that a socket or another thread brings about. */
export async function until(isTrue) {
  const deadline = performance.now() + 20_000
  while (!(await isTrue())) {
    if (performance.now() > deadline) throw new Error(`never became true: ${isTrue}`)
    await setImmediate()
  }
}

/** `operation(name)` makes an operation that is listed in `starts` as `{ name, context, resolve, reject }`. */
export function heldOperations() {
  const starts = []
  return {
    starts,
    names: () => starts.map(({ name }) => name),
    operation: (name) => (context) => new Promise((resolve, reject) => starts.push({ name, context, resolve, reject })),
  }
}

/** Follows a promise without awaiting it: `state` is `'pending'`, `'resolved'` or `'rejected'`. */
export function track(promise) {
  const tracked = { state: 'pending', value: undefined, error: undefined }
  tracked.done = promise.then(
    (value) => Object.assign(tracked, { state: 'resolved', value }),
    (error) => Object.assign(tracked, { state: 'rejected', error }),
  )
  return tracked
}
