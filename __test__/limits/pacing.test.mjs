import assert from 'node:assert/strict'
import { test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { ArkmeRequestCoordinator } from 'arkme-coordinator/arkme'
import { fakeTime, openCoordinator, track } from '../support/coordinator.mjs'
import { limited } from '../support/limited.mjs'
import { range } from '../support/scene.mjs'

/** Starts calls together, refuses the last ones, and lets the pause pass. */
async function wave({ sendMany, advance }, { starts = 10, refusals = 1, status = 429, ...call } = {}) {
  const calls = sendMany(starts, '/', call)
  await advance(1)
  for (const [index, each] of calls.entries()) await each.answer({}, index < starts - refusals ? 200 : status)
  await advance(5_000)
}

test('one throttle only pauses, and a second within a minute paces the starts', async (t) => {
  const scene = await limited(t)
  await wave(scene)
  assert.equal(scene.api().learnedRate, undefined)
  await wave(scene)
  assert.ok(scene.api().learnedRate >= 1)
  scene.sendMany(10)
  assert.equal(scene.started(), 21)
  await scene.advance(10_000)
  assert.equal(scene.started(), 30)
})

test('a verdict with a pause teaches as a 429 does', async (t) => {
  const scene = await limited(t, { service: { classify: () => ({ pause: 5_000 }) } })
  await wave(scene, { status: 400 })
  await wave(scene, { status: 400 })
  assert.ok(scene.api().learnedRate >= 1)
})

test('twenty refusals of calls that were in flight together are one throttle', async (t) => {
  const scene = await limited(t)
  await wave(scene, { starts: 25, refusals: 20 })
  assert.equal(scene.api().learnedRate, undefined)
})

for (const [name, options, gap, service] of [
  ['more than a minute apart', {}, 55_001],
  ['that are 503s', { status: 503 }, 0],
  ['that are 529s', { status: 529 }, 0],
  ['with fewer than five starts before them', { starts: 4 }, 6_000],
  ['with `learn: false`', {}, 0, { learn: false }],
]) {
  test(`throttles ${name} teach nothing`, async (t) => {
    const scene = await limited(t, { service })
    for (let turn = 0; turn < 3; turn++) {
      await wave(scene, options)
      assert.equal(scene.api().learnedRate, undefined)
      await scene.advance(gap)
    }
  })
}

test('the pace belongs to the route that was paused', async (t) => {
  const scene = await limited(t)
  await wave(scene, { route: 'a' })
  await wave(scene, { route: 'a' })
  scene.sendMany(10, '/', { route: 'a' })
  assert.equal(scene.started(), 21)
  scene.sendMany(10, '/', { route: 'b' })
  assert.equal(scene.started(), 31)
})

test('pacing ends after five minutes with no throttle', async (t) => {
  const scene = await limited(t)
  await wave(scene)
  await wave(scene)
  await scene.advance(294_999)
  assert.ok(scene.api().learnedRate >= 1)
  await scene.advance(1)
  scene.sendMany(10)
  assert.deepEqual([scene.api().learnedRate, scene.started()], [undefined, 30])
})

/** Keeps five calls going to a leaky bucket that answers in 20 ms. `during(seconds)` counts what it sees then. */
function busyHost(t, limit, service) {
  const { clock, advance } = fakeTime(t)
  const coord = openCoordinator(t, { clock, services: { api: { ...service } } })
  const bucket = { level: 0, at: 0 }
  let seed = 1
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647
  let seen = { accepted: 0, refused: 0 }
  async function operation() {
    bucket.level = Math.max(0, bucket.level - ((clock() - bucket.at) / 1_000) * limit.perSecond)
    bucket.at = clock()
    const hasRoom = bucket.level + 1 <= limit.burst && random() >= (limit.strayShare ?? 0)
    if (hasRoom) bucket.level++
    seen[hasRoom ? 'accepted' : 'refused']++
    await new Promise((resolve) => setTimeout(resolve, 20))
    if (!hasRoom) throw new HttpError({ status: 429, headers: new Headers() })
  }
  const keepCalling = () => coord.run({ lane: 'open', service: 'api', operation }).then(keepCalling, onFailure)
  const onFailure = (error) => void (error.status === 429 && keepCalling())
  range(5).forEach(keepCalling)
  return async (seconds) => {
    seen = { accepted: 0, refused: 0 }
    await advance(seconds * 1_000)
    return { ...seen, rate: coord.stats().services.api.learnedRate }
  }
}

test('the pace settles just under what the server accepts', async (t) => {
  const during = busyHost(t, { perSecond: 10, burst: 10 })
  await during(40)
  const { accepted, refused, rate } = await during(60)
  assert.ok(accepted > 550 && refused === 0 && rate <= 10, `${accepted} accepted, ${refused} refused, at ${rate}`)
})

test('a higher rate is tried less often the dearer a pause is', async (t) => {
  const refusals = []
  for (const defaultPause of [500, 5_000]) {
    await t.test(`${defaultPause} ms`, async (t) => {
      const during = busyHost(t, { perSecond: 10, burst: 10 }, { defaultPause })
      await during(40)
      refusals.push((await during(240)).refused)
    })
  }
  assert.ok(refusals[1] > 0 && refusals[0] > 3 * refusals[1], `${refusals}`)
})

test('when the limit is lifted, the rate recovers unaided', async (t) => {
  const limit = { perSecond: 10, burst: 10 }
  const during = busyHost(t, limit, { defaultPause: 0 })
  await during(20)
  limit.perSecond = 1e6
  await during(30)
  assert.ok((await during(1)).accepted > 100)
})

test('the pace never falls below one start a second', async (t) => {
  const during = busyHost(t, { perSecond: 0.1, burst: 5 }, { defaultPause: 0 })
  await during(60)
  const { accepted, refused, rate } = await during(100)
  assert.ok(rate >= 1 && accepted + refused >= 99, `${accepted + refused} starts, at ${rate}`)
})

for (const [defaultPause, seconds] of [
  [0, 100],
  [5_000, 1_200],
]) {
  test(`429s that come at random hardly slow a service whose pause is ${defaultPause} ms`, async (t) => {
    const accepted = []
    for (const learn of [false, true]) {
      await t.test(`learn: ${learn}`, async (t) => {
        const during = busyHost(t, { perSecond: 1e6, burst: 1e6, strayShare: 0.02 }, { defaultPause, learn })
        accepted.push((await during(seconds)).accepted)
      })
    }
    assert.ok(accepted[1] > 0.85 * accepted[0], `${accepted}`)
  })
}

test('a real limit is learned after pacing has stopped for random 429s', async (t) => {
  const limit = { perSecond: 1e6, burst: 1e6, strayShare: 0.02 }
  const during = busyHost(t, limit)
  assert.equal((await during(150)).rate, undefined)
  Object.assign(limit, { perSecond: 10, burst: 10, strayShare: 0 })
  await during(200)
  const { accepted, refused } = await during(100)
  assert.ok(accepted > 850 && refused <= 5, `${accepted} accepted, ${refused} refused`)
})

test('the drop-in learns nothing', async (t) => {
  const { clock, advance } = fakeTime(t)
  const open = { maxConcurrent: 100, ratePerSecond: 1_000, burst: 100 }
  const coord = new ArkmeRequestCoordinator({ now: clock, laneLimits: { image: open }, defaultServiceLimit: open })
  t.after(() => coord.dispose())
  let starts = 0
  const operation = async () => assert.notEqual(++starts % 10, 0)
  const call = () => coord.run({ scope: 'a', lane: 'image', service: 'api', operation, serviceCooldownMs: () => 5_000 })
  for (let turn = 1; turn <= 4; turn++) {
    range(10).forEach(() => track(call()))
    await advance(0)
    assert.equal(starts, turn * 10)
    await advance(6_000)
  }
})
