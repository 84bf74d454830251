import assert from 'node:assert/strict'
import { test } from 'node:test'
import { recordTimeline } from 'arkme-coordinator/timeline'
import { listen } from '../support/events.mjs'
import { left, limited } from '../support/limited.mjs'

const [SLOT, RATE] = [{ concurrency: 1 }, { startsPerSecond: 1 }]

for (const [reason, words, options, headers, status] of [
  ['total-slot', 'total slot', { total: SLOT }],
  ['total-rate', 'total rate', { total: RATE }],
  ['route-slot', 'route slot', { service: { defaultRoute: SLOT } }],
  ['route-rate', 'route rate', { service: { defaultRoute: RATE } }],
  ['quota', 'quota', { service: { quotas: { calls: { limit: 1, per: 1_000 } } } }],
  ['learned', 'learned limit', { service: SLOT }, left(0)],
  ['pause', 'pause', { service: SLOT }, {}, 429],
]) {
  test(`a wait on ${reason} is named in the events and on the timeline`, async (t) => {
    const { sendMany, advance } = await limited(t, options)
    const { events, ofType } = listen(t)
    const timeline = recordTimeline()
    t.after(() => timeline.stop())
    const [first, second] = sendMany(2, '/', { route: 'secret-channel' })
    await advance(10)
    await first.answer(headers, status)
    await advance(30_000)
    await second.answer()
    assert.equal(ofType('started')[1].waitedOn, reason)
    assert.ok(timeline.html().includes(`waited on ${words}`))
    assert.deepEqual(ofType('pause'), [], "a route's pause is no event")
    assert.doesNotMatch(JSON.stringify(events), /secret-channel/)
  })
}

test('a sync that only the tenth for clicks holds back waits on the reserve', async (t) => {
  const { sendMany } = await limited(t, { service: { quotas: { calls: { limit: 10, per: 1_000 } } } })
  const { ofType } = listen(t)
  await sendMany(10, '/', { lane: 'sync' })[0].answer()
  assert.equal(ofType('queued')[0].waitingOn, 'reserve')
})

test('the renewal of a stale entry waits on an open breaker, and is then its probe', async (t) => {
  const { coord, exchange, api, advance } = await limited(t, { service: { breaker: { failures: 1 } } })
  const call = { lane: 'open', service: 'api', key: 'k', ttl: 0, staleIfError: 60_000, operation: () => 'value' }
  await coord.run(call)
  await exchange({}, { status: 502 })
  const { ofType } = listen(t)
  await coord.run(call)
  await advance(5_000)
  assert.deepEqual([ofType('started')[0].waitedOn, api().breaker], ['breaker', 'closed'])
})

test('of several counts with one name, stats shows the one with the least left', async (t) => {
  const { exchange, api, advance } = await limited(t)
  await exchange(left(2), { scope: 'ada' })
  await exchange(left(7), { scope: 'bob' })
  await advance(10_000)
  assert.deepEqual(api().quotas, { requests: { limit: 9, remaining: 2, resetIn: 20_000, learned: true } })
})
