import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { Coordinator } from 'arkme-coordinator'
import { openCoordinator } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'

const show = (value) => inspect(value, { depth: 5, breakLength: Infinity, compact: 5 })
const quota = (fields) => ({ quotas: { q: fields } })

for (const [limits, name, message] of [
  [{ routes: 5 }, 'TypeError', /api\.routes/],
  [{ routes: { r: { concurrency: 0 } } }, 'RangeError', /api\.routes\.r\.concurrency/],
  [{ routes: { r: { quotas: {} } } }, 'TypeError', /quotas/],
  [{ routes: { '': {} } }, 'TypeError', /name of a route/],
  [{ defaultRoute: { startsPerSecond: -1 } }, 'RangeError', /api\.defaultRoute\.startsPerSecond/],
  [{ quotas: [{ limit: 1, per: 1 }] }, 'TypeError', /api\.quotas/],
  [quota(5_000), 'TypeError', /api\.quotas\.q/],
  [quota({ limit: 5 }), 'TypeError', /api\.quotas\.q needs both/],
  [quota({ limit: 0, per: 1 }), 'RangeError', /api\.quotas\.q\.limit/],
  [quota({ limit: 1.5, per: 1 }), 'RangeError', /api\.quotas\.q\.limit/],
  [quota({ limit: 1, per: 0 }), 'RangeError', /api\.quotas\.q\.per/],
  [quota({ limit: 1, per: '1h' }), 'TypeError', /api\.quotas\.q\.per/],
  [quota({ limit: 1, per: 1, window: 1 }), 'TypeError', /window/],
]) {
  test(`${show(limits)} is a ${name}, in the constructor and in configure`, (t) => {
    assert.throws(() => new Coordinator({ services: { api: limits } }), { name, message })
    assert.throws(() => openCoordinator(t).configure({ services: { api: limits } }), { name, message })
  })
}

for (const [options, name, message] of [
  [{ total: 5 }, 'TypeError', /total/],
  [{ total: { concurrency: 0 } }, 'RangeError', /total\.concurrency/],
  [{ defaultService: { learn: 'yes' } }, 'TypeError', /defaultService\.learn/],
  [{ defaultService: { defaultPause: -1 } }, 'RangeError', /defaultService\.defaultPause/],
  [{ defaultService: { breaker: 5 } }, 'TypeError', /defaultService\.breaker/],
  [{ defaultService: { breaker: { failures: 0 } } }, 'RangeError', /breaker\.failures/],
  [{ defaultService: { breaker: { openFor: NaN } } }, 'RangeError', /breaker\.openFor/],
]) {
  test(`${show(options)} is a ${name}`, () => assert.throws(() => new Coordinator(options), { name, message }))
}

for (const [call, name, message] of [
  [{ route: 7 }, 'TypeError', /route/],
  [{ route: 'a', service: undefined }, 'TypeError', /route.*service/],
  [{ cost: 5 }, 'TypeError', /cost/],
  [{ cost: { tokens: '5' } }, 'TypeError', /cost.*tokens/],
  [{ cost: { tokens: -1 } }, 'RangeError', /cost.*tokens/],
  [{ cost: { tokens: NaN } }, 'RangeError', /cost.*tokens/],
]) {
  test(`a call with ${show(call)} rejects with a ${name}`, async (t) => {
    const running = openCoordinator(t).run({ lane: 'open', service: 'api', operation() {}, ...call })
    await assert.rejects(running, { name, message })
  })
}

for (const verdict of [{ delay: -1 }, { delay: 'soon' }, { pauses: 'lane' }]) {
  test(`the verdict ${show(verdict)} fails its call with a message that names the field`, async (t) => {
    const running = openCoordinator(t).run({ lane: 'open', operation: () => assert.fail(), classify: () => verdict })
    await assert.rejects(running, { message: new RegExp(Object.keys(verdict)[0]) })
  })
}

test('a configure that is refused changes nothing', (t) => {
  const coord = openCoordinator(t)
  const changes = { total: { concurrency: 1 }, services: { api: quota({ limit: 0, per: 1 }) } }
  assert.throws(() => coord.configure(changes), RangeError)
  assert.equal(coord.stats().total, undefined)
})

test('a quota may have no limit, or no end', async (t) => {
  const quotas = { any: { limit: Infinity, per: 1_000 }, ever: { limit: 2, per: Infinity } }
  const { coord, calls, started, advance } = openScene(t, { services: { api: { quotas } } })
  calls(3, 'a', { service: 'api', cost: { any: 1e12 } })
  await advance(1e10)
  assert.equal((await started()).length, 2)
  assert.equal(coord.stats().services.api.quotas.ever.remaining, 0)
})

test('each service has its own copy of what defaultService sets, and can switch it off', async (t) => {
  const defaultService = { ...quota({ limit: 1, per: 1_000 }), breaker: true }
  const { coord, calls, started } = openScene(t, { defaultService, services: { b: { breaker: false } } })
  for (const service of ['a', 'b']) calls(2, service, { service })
  assert.deepEqual(await started(), ['a', 'b'])
  assert.deepEqual([coord.stats().services.a.breaker, coord.stats().services.b.breaker], ['closed', undefined])
})
