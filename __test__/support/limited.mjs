// A coordinator on fake time, and a real server whose every reply a test writes by hand.

import { fakeTime, track, until } from './coordinator.mjs'
import { range, total } from './scene.mjs'
import { builtIn } from './transports.mjs'

/** The headers of a count. `resetIn` is seconds. */
export const left = (remaining, { limit = 9, resetIn = 30, name } = {}) => ({
  'x-ratelimit-limit': limit,
  'x-ratelimit-remaining': remaining,
  'x-ratelimit-reset': resetIn,
  ...(name && { 'x-ratelimit-resource': name }),
})

/** The service is `api`. The lanes are `open` and `sync`, which yields. Nothing has limits unless the options say so. */
export async function limited(t, { connect = builtIn, service, lanes, ...options } = {}) {
  const { clock, advance } = fakeTime(t)
  const held = new Map()
  const hold = (hit) => held.set(hit.url, hit)
  const { server, coord, request } = await connect(t, hold, {
    clock,
    service: { timeout: Infinity, ...service },
    lanes: { sync: { yields: true, rank: 9, maxQueued: Infinity }, ...lanes },
    ...options,
  })
  let sent = 0

  /** A tracked call. `hit()` gives its next request; `answer(headers, status)` replies and waits for the call's end. */
  function send(path = '/', call = {}, method = request) {
    const url = `${path}?call=${sent++}`
    const tracked = track(method(url, call))
    tracked.hit = async () => {
      await until(() => held.has(url))
      const hit = held.get(url)
      held.delete(url)
      return hit
    }
    tracked.answer = async (headers, status) => {
      ;(await tracked.hit()).reply('', { status, headers })
      return tracked.done
    }
    return tracked
  }

  return {
    server,
    coord,
    request,
    advance,
    send,
    sendMany: (count, path, call) => range(count).map(() => send(path, call)),
    /** One whole call. */
    exchange: (headers, { status, path, ...call } = {}) => send(path, call).answer(headers, status),
    /** Attempts so far. */
    started: () => total(coord, 'started'),
    api: () => coord.stats().services.api,
  }
}
