import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { limited } from '../support/limited.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'

const MINUTE = 60_000

/** Its operations end at once, so each counts from its start. */
function withQuotas(t, quotas) {
  const scene = openScene(t, { services: { api: { quotas } }, lanes: { sync: { yields: true, rank: 9 } } })
  const starts = []
  const spend = (name, tokens, call) => {
    const operation = () => void starts.push({ name, tokens, at: scene.clock() })
    return scene.call(name, { service: 'api', cost: tokens === undefined ? undefined : { tokens }, operation, ...call })
  }
  const names = async () => (await scene.started(), starts.map(({ name }) => name))
  return { ...scene, starts, spend, names, count: async () => (await names()).length }
}

test('no span of `per` holds more than the limit, and every call starts', async (t) => {
  const { spend, starts, advance } = withQuotas(t, { tokens: { limit: 100, per: 1_000 } })
  const steps = fc.sample(fc.tuple(fc.nat(100), fc.nat(700)), { numRuns: 300, seed: 1 })
  for (const [tokens, gap] of steps) {
    spend('a', tokens)
    await advance(gap)
  }
  await advance(300_000)
  assert.equal(starts.length, steps.length)
  for (const { at: from } of starts) {
    const inSpan = starts.filter(({ at }) => at >= from && at < from + 1_000)
    assert.ok(inSpan.reduce((sum, { tokens }) => sum + tokens, 0) <= 100)
  }
})

test('a start costs each quota 1, or what `cost` says, rounded up', async (t) => {
  const per = MINUTE
  const { coord, spend, count } = withQuotas(t, { requests: { limit: 10, per }, tokens: { limit: 100, per } })
  for (const tokens of [undefined, 30, 0, 0.1]) spend('a', tokens)
  spend('a', 0, { cost: { tokens: undefined, unknown: 1e6 } })
  assert.equal(await count(), 5)
  assert.deepEqual(coord.stats().services.api.quotas, {
    requests: { limit: 10, remaining: 5, resetIn: MINUTE, learned: false },
    tokens: { limit: 100, remaining: 67, resetIn: MINUTE, learned: false },
  })
})

for (const [replyAfter, countsFrom] of [
  [300, 300],
  [5_000, 1_000],
]) {
  test(`a start whose reply begins after ${replyAfter} ms counts from ${countsFrom} ms`, async (t) => {
    const { send, started, advance } = await limited(t, { service: { quotas: { calls: { limit: 1, per: MINUTE } } } })
    const first = send()
    send()
    await advance(replyAfter)
    await first.answer()
    await advance(MINUTE + countsFrom - replyAfter - 1)
    assert.equal(started(), 1)
    await advance(1)
    assert.equal(started(), 2)
  })
}

test('a retry spends the quota again, and a hit or a join spends nothing', async (t) => {
  const { coord, spend, advance } = withQuotas(t, { calls: { limit: 10, per: MINUTE } })
  const cached = () => spend('a', 1, { key: 'k', ttl: MINUTE }).done
  await Promise.all([cached(), cached()])
  await cached()
  spend('a', 1, { retry: 1, operation: () => Promise.reject(new Error('down')) })
  await advance(1_000)
  assert.equal(coord.stats().services.api.quotas.calls.remaining, 7)
})

test('a cost above the limit is a RangeError that names the quota', async (t) => {
  const { spend } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  for (const tokens of [100.5, 1e300]) {
    const { error } = await spend('a', tokens).done
    assert.ok(error instanceof RangeError)
    assert.match(error.message, /tokens.*100/)
  }
  assert.equal((await spend('a', 100).done).state, 'resolved')
})

test('cheap calls do not starve a dear one, but a more urgent or a free one goes first', async (t) => {
  const { spend, names, advance } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  spend('first', 50)
  spend('dear', 80, { priority: 'ahead' })
  spend('cheap', 1, { priority: 'ahead' })
  spend('lower lane', 1, { lane: 'sync' })
  spend('free', 0, { priority: 'ahead' })
  spend('urgent', 1)
  spend('elsewhere', 1, { service: 'other' })
  assert.deepEqual(await names(), ['first', 'free', 'urgent', 'elsewhere'])
  await advance(MINUTE)
  assert.deepEqual((await names()).slice(4).toSorted(), ['cheap', 'dear', 'lower lane'])
})

test('a lane that has been passed over takes one turn from a dear call, and no more', async (t) => {
  const { spend, names, advance } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  spend('first', 50)
  spend('dear', 80)
  range(9).forEach(() => spend('sync', 30, { lane: 'sync' }))
  spend('free', 0)
  await advance(2 * MINUTE)
  assert.ok((await names()).includes('dear'))
})

test('when the dear call is aborted, those behind it start', async (t) => {
  const { spend, names } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  const { signal, abort } = aborter()
  spend('first', 50)
  spend('dear', 80, { signal })
  spend('cheap', 1)
  assert.deepEqual(await names(), ['first'])
  abort()
  assert.deepEqual(await names(), ['first', 'cheap'])
})

test('a call that costs a quota nothing passes one that waits for it in the same queue', async (t) => {
  const { coord, spend, names } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  coord.pause('api')
  spend('first', 50)
  spend('dear', 80)
  spend('free', 0)
  coord.resume('api')
  assert.deepEqual(await names(), ['first', 'free'])
})

for (const [limit, forSync] of [
  [100, 90],
  [19, 18],
  [9, 9],
]) {
  test(`a sync takes ${forSync} of an hourly ${limit}, and clicks start at once on the rest`, async (t) => {
    const { spend, count, advance } = withQuotas(t, { calls: { limit, per: 60 * MINUTE } })
    range(limit + 5).forEach(() => spend('sync', 1, { lane: 'sync' }))
    await advance(30 * MINUTE)
    assert.equal(await count(), forSync)
    range(20).forEach(() => spend('click'))
    assert.equal(await count(), limit)
  })
}

test('the reserve is waived while the quota is untouched', async (t) => {
  const { spend, names, advance } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  spend('click', 1)
  spend('large', 95, { lane: 'sync' })
  assert.deepEqual(await names(), ['click'])
  await advance(MINUTE)
  assert.deepEqual(await names(), ['click', 'large'])
})

test('a daily limit runs beside a short one, and the tightest decides', async (t) => {
  const day = 24 * 60 * MINUTE
  const { spend, count, advance } = withQuotas(t, { second: { limit: 2, per: 1_000 }, day: { limit: 5, per: day } })
  range(9).forEach(() => spend('a'))
  for (const [wait, expected] of [
    [0, 2],
    [1_000, 4],
    [1_000, 5],
    [day - 2_001, 5],
    [1, 7],
  ]) {
    await advance(wait)
    assert.equal(await count(), expected)
  }
})

test('configure raises a quota and keeps what was spent', async (t) => {
  const { coord, spend, count } = withQuotas(t, { calls: { limit: 2, per: MINUTE } })
  range(9).forEach(() => spend('a'))
  coord.configure({ services: { api: { quotas: { calls: { limit: 5, per: MINUTE } } } } })
  assert.equal(await count(), 5)
})

test('configure adds a quota, which holds the calls that are queued already', async (t) => {
  const { coord, spend, count } = withQuotas(t, {})
  coord.pause('api')
  range(9).forEach(() => spend('a', 40))
  coord.configure({ services: { api: { quotas: { tokens: { limit: 100, per: MINUTE } } } } })
  coord.resume('api')
  assert.equal(await count(), 2)
})

test('a queued call that a lowered quota can no longer pay for goes when nothing is spent', async (t) => {
  const { coord, spend, count, advance } = withQuotas(t, { tokens: { limit: 100, per: MINUTE } })
  range(2).forEach(() => spend('a', 80))
  coord.configure({ services: { api: { quotas: { tokens: { limit: 50, per: MINUTE } } } } })
  assert.equal(await count(), 1)
  await advance(MINUTE)
  assert.equal(await count(), 2)
})
