// What sets a watch off, and what does not.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { heldOperations, openCoordinator, settle, until } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { ttl, watchScene } from '../support/watching.mjs'

const whole = (via, operation, more) => via.run({ key: 'whole', ttl, operation, ...more })

const WAYS = {
  directly: (context, read) => read(context, 'a'),
  'with no ttl': (context, read) => read(context, 'a', { ttl: undefined }),
  'with fresh': (context, read) => read(context, 'a', { fresh: true }),
  'in an unkeyed operation': (context, read) => context.run({ operation: (inner) => read(inner, 'a') }),
  'in a cached composite': (context, read) => whole(context, (inner) => read(inner, 'a')),
  'two composites down': (context, read) =>
    whole(context, (inner) => inner.run({ key: 'half', ttl, operation: (last) => read(last, 'a') })),
}

for (const [way, operation] of Object.entries(WAYS)) {
  test(`a key read ${way} sets off two watches when it is invalidated or gets a new value`, async (t) => {
    const { watch, read, renew, invalidate, fetched } = watchScene(t)
    const watches = [await watch((it) => operation(it, read)), await watch((it) => operation(it, read))]
    const latest = () => watches.map(({ values }) => values.at(-1))
    await invalidate('a')
    assert.deepEqual(latest(), ['a1', 'a1'])

    fetched.length = 0
    await renew('a')
    assert.deepEqual([latest(), fetched], [['a2', 'a2'], ['a']])
    await renew('a')
    assert.deepEqual(latest(), ['a3', 'a3'])

    const runs = watches[0].values.length
    await invalidate('other')
    await renew('other')
    assert.equal(watches[0].values.length, runs)
  })
}

test('changes that come together cause one run', async (t) => {
  const { coord, watch, read, change } = watchScene(t)
  const { values } = await watch(async (context) => (await read(context, 'a')) + (await read(context, 'b')))
  for (const key of ['a', 'b', 'a']) coord.invalidate((change(key), key))
  await settle()
  assert.deepEqual(values, ['a0b0', 'a2b1'])
})

test('a write that invalidates sets it off', async (t) => {
  const { coord, watch, read, change } = watchScene(t)
  const { values } = await watch((context) => read(context, 'a'))
  await coord.run({ lane: 'write', invalidates: ['a'], operation: () => change('a') })
  await settle()
  assert.deepEqual(values, ['a0', 'a1'])
})

test('a stale read gives the old value and then the renewed one, and stops there', async (t) => {
  const { coord, watch, read, change, fetched } = watchScene(t)
  const stale = { ttl: 0, staleWhileRevalidate: ttl }
  await read(coord, 'a', stale)
  change('a')
  const { values } = await watch((context) => read(context, 'a', stale))
  assert.deepEqual(values, ['a0', 'a1'])
  assert.deepEqual(fetched, ['a', 'a'])
})

test('a run that a new value set off renews nothing, and an invalidation does', async (t) => {
  const { watch, read, renew, invalidate, change, advance, fetched } = watchScene(t)
  const { values } = await watch(async (context) => (await read(context, 'a')) + (await read(context, 'b')))
  change('b')
  await advance(2 * ttl)
  assert.deepEqual(values, ['a0b0'])
  await renew('a')
  assert.deepEqual(fetched, ['a', 'b', 'a'])
  await invalidate('a')
  assert.deepEqual(values, ['a0b0', 'a1b0', 'a2b1'])
})

test('the old values of such a run reach no other caller', async (t) => {
  const { coord, watch, read, renew, change, advance } = watchScene(t)
  const both = async (context) => (await read(context, 'a')) + (await read(context, 'b'))
  const { values } = await watch((context) => whole(context, both))
  change('b')
  await advance(2 * ttl)
  await renew('a')
  assert.deepEqual(values, ['a0b0', 'a1b0'])
  assert.equal(await whole(coord, both), 'a1b1')
  await settle()
  assert.equal(values.at(-1), 'a1b1')
})

test('it follows the parts of a composite that was cached before it began', async (t) => {
  const { coord, watch, read, renew, invalidate } = watchScene(t)
  const part = (context) => read(context, 'a')
  await whole(coord, part)
  const { values } = await watch(async (context) => (await whole(context, part)) + (await read(context, 'b')))
  await renew('a')
  await invalidate('b')
  assert.deepEqual(values, ['a0b0', 'a1b0', 'a1b1'])
})

test('eviction does not set it off, and it still hears of the key', async (t) => {
  const { coord, watch, read, renew } = watchScene(t, { cache: { maxEntries: 1 } })
  const { values } = await watch((context) => read(context, 'a'))
  await read(coord, 'b')
  await renew('a')
  assert.deepEqual(values, ['a0', 'a1'])
})

test('it follows what the last run read', async (t) => {
  const { watch, read, invalidate, renew } = watchScene(t)
  const { values } = await watch(async (context) =>
    read(context, (await read(context, 'pick')) === 'pick0' ? 'a' : 'b'),
  )
  await invalidate('pick')
  await invalidate('a')
  await renew('a')
  await renew('b')
  assert.deepEqual(values, ['a0', 'b0', 'b1'])
})

for (const change of ['invalidate', 'renew']) {
  test(`a change (${change}) during a run causes one more, after that one has ended`, async (t) => {
    const scene = watchScene(t)
    const { starts, operation } = heldOperations()
    const { values } = await scene.watch(async (it) => (await scene.read(it, 'a')) + (await operation('rest')(it)))
    await scene[change]('a')
    await scene[change]('a')
    assert.equal(starts.length, 1)
    for (const index of [0, 1]) await settle(starts[index].resolve(''))
    assert.deepEqual([values, starts.length], [['a0', 'a2'], 2])
  })
}

test('a key that is invalidated before a run comes to it is read anew, in that run', async (t) => {
  const { watch, read, renew, invalidate } = watchScene(t)
  const { starts, operation } = heldOperations()
  const { values } = await watch(
    async (it) => (await read(it, 'a')) + (await operation('gap')(it)) + (await read(it, 'b')),
  )
  await settle(starts[0].resolve(''))
  await renew('a')
  await invalidate('b')
  await settle(starts[1].resolve(''))
  assert.deepEqual([values, starts.length], [['a0b0', 'a1b1'], 2])
})

test('a slow read that a newer value has overtaken is not the last word', async (t) => {
  const { watch, read, renew } = watchScene(t)
  const { starts, operation } = heldOperations()
  const { values } = await watch((context) => read(context, 'a', { operation: operation('slow') }))
  await renew('a')
  await settle(starts[0].resolve('a0'))
  assert.deepEqual(values, ['a0', 'a1'])
})

test("a run that reads a key twice, and joins another caller's renewal in between, runs once more", async (t) => {
  const { coord, watch, read } = watchScene(t)
  const { starts, operation } = heldOperations()
  await read(coord, 'a')
  void read(coord, 'a', { fresh: true, operation: operation('renewal') })
  const { values } = await watch(async (it) => (await read(it, 'a')) + (await read(it, 'a', { ttl: 0 })))
  await settle(starts[0].resolve('a1'))
  assert.deepEqual(values, ['a0a1', 'a1a1'])
})

test('its own read does not set it off, even one that ends after the run', async (t) => {
  const { watch, read } = watchScene(t)
  const { starts, operation } = heldOperations()
  const { values } = await watch(async (context) => {
    void read(context, 'later', { operation: operation('later') })
    return (await read(context, 'a')) + (await read(context, 'a', { fresh: true }))
  })
  await settle(starts[0].resolve('done'))
  assert.deepEqual(values, ['a0a0'])
})

test('a member of a batch sets it off when it is primed or invalidated', async (t) => {
  const { coord, watch } = watchScene(t)
  let loads = 0
  const users = coord.batch({ key: 'user', ttl, load: (ids) => new Map(ids.map((id) => [id, ++loads])) })
  const { values } = await watch((context) => users.get(7, { context }))
  await settle(users.prime(8, 'another'))
  await settle(users.prime(7, 'primed'))
  await settle(coord.invalidate(['user', 7]))
  assert.deepEqual(values, [1, 'primed', 2])
})

test('a new reply sets it off; a 304 and another request under the same key do not', async (t) => {
  let etag = '"1"'
  const server = await serve(t, ({ headers, reply }) =>
    headers['if-none-match'] === etag ? reply(undefined, { status: 304 }) : reply({ etag }, { headers: { etag } }),
  )
  const coord = openCoordinator(t)
  const call = { lane: 'open', url: `${server.url}/a`, key: 'api', ttl }
  const values = []
  coord.watch({ operation: (context) => context.request(call), onValue: (reply) => values.push(reply.data.etag) })
  await until(() => values.length === 1)
  await coord.request({ ...call, ttl: 0, staleIfError: ttl })
  assert.equal(server.hits[1].res.statusCode, 304)
  await coord.request({ ...call, url: `${server.url}/b` })
  etag = '"2"'
  await coord.request({ ...call, fresh: true })
  await settle()
  assert.deepEqual([values, server.hits.length], [['"1"', '"2"'], 4])
})

test('whatever happens, watches come to rest, each with the newest values', async (t) => {
  const key = fc.constantFrom('a', 'b', 'c')
  const terms = fc.constantFrom({ ttl }, { ttl: 0 }, { ttl: 0, staleWhileRevalidate: ttl }, { ttl, fresh: true })
  const reads = fc.uniqueArray(fc.record({ key, terms, depth: fc.nat(2) }), {
    minLength: 1,
    selector: ({ key }) => key,
  })
  const step = fc.oneof(fc.record({ reads }), fc.record({ invalidate: key }), fc.record({ renew: key }), fc.nat(7))
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 40 }), async (steps) => {
    const coord = openCoordinator(t)
    const [versions, held, watches] = [{ a: 0, b: 0, c: 0 }, [], []]
    // The answer is fixed when the call starts, and comes when a step lets it.
    const fetch = (key, version = versions[key]) => new Promise((resolve) => held.push(() => resolve(version)))
    const read = (via, { key, terms, depth }) =>
      depth === 0
        ? via.run({ lane: 'open', key, ...terms, operation: () => fetch(key) })
        : via.run({ key: [depth, key], ttl, operation: (inner) => read(inner, { key, terms, depth: depth - 1 }) })
    for (const step of steps) {
      if (step.invalidate) coord.invalidate((versions[step.invalidate]++, step.invalidate))
      else if (step.renew)
        void read(coord, { key: (versions[step.renew]++, step.renew), terms: { ttl, fresh: true }, depth: 0 })
      else if (!step.reads) held.splice(step % held.length, 1)[0]?.()
      else {
        const watch = { reads: step.reads, runs: 0 }
        const operation = async (context) => {
          assert.ok(++watch.runs < 200)
          const found = []
          for (const one of step.reads) found.push(await read(context, one))
          return found
        }
        coord.watch({ operation, onValue: (value) => (watch.last = value), onError: (error) => (watch.last = error) })
        watches.push(watch)
      }
      await settle()
    }
    while (held.length > 0) await settle(held.shift()())
    for (const { reads, last } of watches)
      assert.deepEqual(
        last,
        reads.map(({ key }) => versions[key]),
      )
  })
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.WATCH_RUNS ?? 300) })
})

test('a reply that was stale is still stale when a later run uses it again', async (t) => {
  const server = await serve(t, ({ reply }, index) => reply({}, { status: index === 0 ? 200 : 502 }))
  const { coord, watch, read, renew } = watchScene(t)
  const call = { lane: 'open', url: server.url, key: 'api', ttl: 0, staleIfError: ttl }
  await coord.request(call)
  const { values } = await watch(async (context) => (await read(context, 'a'), (await context.request(call)).source))
  await until(() => values.length === 1)
  await renew('a')
  assert.deepEqual([values, server.hits.length], [['stale', 'stale'], 2])
})
