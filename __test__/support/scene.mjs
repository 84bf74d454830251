// A coordinator on fake time, whose operations a test names and ends by hand.

import { closedAfter, fakeTime, heldOperations, openCoordinator, settle, track } from './coordinator.mjs'

/** With a lane `open`, and services that have no limits unless the options say otherwise. */
export const openScene = (t, options) => scene(t, openCoordinator, options)

/** With the limits that a host gets. */
export const defaultScene = (t, options) => scene(t, closedAfter, options)

function scene(t, make, options) {
  const time = fakeTime(t)
  const coord = make(t, { clock: time.clock, ...options })
  const held = heldOperations()
  const start = (name) => held.starts.findLast((each) => each.name === name)
  const call = (name, call) => track(coord.run({ lane: 'open', operation: held.operation(name), ...call }))
  const end = async (name, how, outcome) => {
    await settle()
    start(name)[how](outcome)
    await settle()
  }
  return {
    ...time,
    ...held,
    coord,
    /** The latest start of that name. */
    start,
    /** A tracked `run` of a held operation, on the lane `open` unless it names another. */
    call,
    calls: (count, name, options) => Array.from({ length: count }, () => call(name, options)),
    /** The names of all starts so far, once those that are due have begun. */
    started: () => settle().then(held.names),
    finish: (name, value = name) => end(name, 'resolve', value),
    fail: (name, error = new Error(name)) => end(name, 'reject', error),
    /** Gives what the key holds, or else stores `value`. */
    read: (key, value, call) => coord.run({ lane: 'open', key, ttl: 60_000, operation: () => value, ...call }),
  }
}

/** Aborts by hand; `signal` goes in a call. */
export function aborter(reason = new Error('given up')) {
  const controller = new AbortController()
  return { signal: controller.signal, reason, abort: () => controller.abort(reason) }
}

export const range = (count) => Array.from({ length: count }, (_, index) => index)

/** One count of `stats().traffic`, over all rows. */
export const total = (coord, name) => coord.stats().traffic.reduce((sum, row) => sum + row[name], 0)
