// Work that is bound by a server's limit, which no side is told.
//
// - `sides`: by name, `ours` first. Each is an async set-up that takes a URL and a function to call at each refusal. It
//   gives the round, which may time itself with `{ measured }`.
// - `goal`: what it is, and whether the sides' results meet it.

import { subscribe } from 'node:diagnostics_channel'
import { setTimeout } from 'node:timers/promises'
import { coordinator, loop, OPEN, pQueue, times } from '../sides.mjs'

export const STYLES = ['X-RateLimit', 'draft-6', 'draft-7', 'draft-8']
export const HOURLY = { limit: 5_000, per: 3_600_000 }
const CALLS = 800
const [KY, AWS] = ['`p-queue` + ky', "AWS's adaptive limiter"]

const ours = (service) => async (url, noteRefusal) => {
  const coord = await coordinator({ defaultService: { ...OPEN, ...service } })
  subscribe('arkme-coordinator', ({ type }) => type === 'retried' && noteRefusal())
  return loop(CALLS, () => coord.request({ lane: 'work', url, retry: 100 })).round
}

const peers = {
  async [KY](url, noteRefusal) {
    const [queue, { default: ky }] = [await pQueue(), await import('ky')]
    const client = ky.create({ retry: 100, timeout: false, hooks: { beforeRetry: [noteRefusal] } })
    return () => queue.addAll(times(CALLS, () => () => client.get(url).json()))
  },
  async [AWS](url, noteRefusal) {
    const { DefaultRateLimiter } = await import('@smithy/util-retry')
    const limiter = new DefaultRateLimiter()
    const call = async () => {
      await limiter.getSendToken()
      const response = await fetch(url)
      await response.text()
      limiter.updateClientSendingRate(response.ok ? {} : { errorType: 'THROTTLING' })
      if (response.ok) return
      noteRefusal()
      return call()
    }
    return loop(CALLS, call).round
  },
}

const clickAfterSync = (service) => async (url, noteRefusal) => {
  const lanes = { click: OPEN, sync: { ...OPEN, concurrency: 25, yields: true } }
  const coord = await coordinator({ lanes, defaultService: { ...OPEN, ...service } })
  const call = (lane) => coord.request({ lane, url }).catch(noteRefusal)
  times(HOURLY.limit + 1_000, () => call('sync'))
  do await setTimeout(200)
  while (coord.stats().lanes.sync.running > 0)
  return async () => {
    const began = performance.now()
    const click = call('click')
    if (coord.stats().lanes.click.queued > 0) return { measured: Infinity }
    await click
    return { measured: performance.now() - began }
  }
}

const clickRow = (name, service) => ({
  name,
  server: 'express',
  path: '/hourly',
  sides: { ours: clickAfterSync(service) },
  goal: ['starts at once', ({ ours }) => ours.time < Infinity && ours.refused === 0],
})

export const quotaRows = [
  ...STYLES.map((style) => ({
    name: `express-rate-limit, \`${style}\` headers`,
    server: 'express',
    path: `/${style}`,
    sides: { ours: ours(), ...peers },
    goal: [
      'no refusal, within 10% of the fastest peer',
      (all) => all.ours.refused === 0 && all.ours.time <= 1.1 * Math.min(all[KY].time, all[AWS].time),
    ],
  })),
  {
    name: 'nginx, `defaultPause: 0`',
    server: 'nginx',
    path: '/none',
    sides: { ours: ours({ defaultPause: 0 }), ...peers },
    goal: [
      "no slower than AWS's, at most 10 refused after 1 s",
      (all) => all.ours.time <= all[AWS].time && all.ours.refusedLate <= 10,
    ],
  },
  {
    name: 'nginx, the default pause',
    server: 'nginx',
    path: '/default',
    sides: { ours: ours() },
    goal: ['43 s', ({ ours }) => ours.time <= 43_000],
  },
  clickRow('a click after a sync, declared quota', { quotas: { requests: HOURLY }, learn: false }),
  clickRow('a click after a sync, learned quota'),
]
