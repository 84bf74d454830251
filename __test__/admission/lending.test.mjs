// An operation lends its slots to the calls that it waits for.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { text } from 'node:stream/consumers'
import { openCoordinator, settle, track, until } from '../support/coordinator.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const lane = 'open'
const url = 'http://127.0.0.1:9/'
const ONE_SLOT = { lanes: { open: { concurrency: 1 } } }
const answer = async () => Response.json(1)

/** One slot in the lane and one at the service, whose `fetch` opens no socket. */
const narrow = (t, api) =>
  openCoordinator(t, { ...ONE_SLOT, services: { api: { baseUrl: url, concurrency: 1, fetch: answer, ...api } } })

const running = (coord) => coord.stats().lanes.open.running
const leaf = (coord, value = 1) => coord.run({ lane, service: 'api', operation: () => value })
const ones = (ids) => new Map(ids.map((id) => [id, 1]))

/** Fails where the promise would wait for ever. */
async function finished(promise) {
  const tracked = track(promise)
  await until(() => tracked.state !== 'pending')
  return promise
}

const WAYS_TO_CALL = {
  run: ({ coord }) => leaf(coord),
  "its context's run": ({ context }) => leaf(context),
  request: async ({ coord }) => (await coord.request({ lane, url })).data,
  "its context's request": async ({ context }) => (await context.request({ lane, url })).data,
  stream: async ({ coord }) => Number(await text((await coord.stream({ lane, url })).body)),
  download: async ({ coord, to }) => (await coord.download({ lane, url, to })).bytes,
  asFetch: async ({ coord }) => (await coord.asFetch({ lane })(url)).json(),
  'a composite': ({ coord }) => coord.run({ operation: () => settle().then(() => leaf(coord)) }),
  'a shared composite': ({ coord }) => coord.run({ key: 'shared', operation: (context) => leaf(context) }),
  'a batch': ({ batch }) => batch.get(1),
  'a batch with its context': ({ batch, context }) => batch.get(1, { context }),
  'account.refresh()': ({ coord }) => coord.account.refresh().then(() => 1),
  'another coordinator': ({ coord, other }) => other.run({ lane, operation: () => settle().then(() => leaf(coord)) }),
  'three levels': ({ coord }) =>
    coord.run({ lane, operation: () => coord.run({ lane, operation: () => leaf(coord) }) }),
}

for (const [way, call] of Object.entries(WAYS_TO_CALL)) {
  test(`operations that fill their lane and service can each call them through ${way}`, async (t) => {
    const coord = narrow(t)
    coord.login('me', { services: [], headers: {}, refresh: () => leaf(coord, {}) })
    const batch = coord.batch({ key: 'b', load: (ids) => leaf(coord, ones(ids)) })
    const tools = { coord, batch, other: openCoordinator(t), to: join(temporaryFolder(t), 'file') }
    const operation = (context) => settle().then(() => call({ ...tools, context }))
    const all = Promise.all(range(3).map(() => coord.run({ lane, service: 'api', operation })))
    assert.deepEqual([await finished(all), running(coord)], [[1, 1, 1], 0])
  })
}

for (const [what, ask] of Object.entries({
  flight: (coord) => coord.run({ lane, key: 'k', operation: () => 1 }),
  'composite, whose call is queued,': (coord) => coord.run({ key: 'k', operation: () => leaf(coord) }),
  'load, whose call is queued,': (coord, batch) => batch.get(1),
})) {
  test(`a waiting ${what} borrows from an operation that joins it`, async (t) => {
    const coord = narrow(t)
    const batch = coord.batch({ key: 'b', load: (ids, context) => leaf(context, ones(ids)) })
    const operation = async () => {
      await until(() => coord.stats().lanes.open.queued === 1)
      return ask(coord, batch)
    }
    assert.deepEqual(await finished(Promise.all([coord.run({ lane, operation }), ask(coord, batch)])), [1, 1])
  })
}

test('the refresh that an inner 401 sets off borrows too', async (t) => {
  const fetch = async (address, { headers }) =>
    Response.json(1, { status: address.endsWith('/token') || new Headers(headers).has('token') ? 200 : 401 })
  const coord = narrow(t, { fetch })
  const refresh = ({ request }) => request({ lane, url: `${url}token` }).then(() => ({ token: 'new' }))
  coord.login('me', { services: ['api'], headers: {}, refresh })
  const reply = coord.run({ lane, service: 'api', operation: () => coord.request({ lane, url }) })
  assert.equal((await finished(reply)).data, 1)
})

/** As the query builders of database clients are. */
// oxlint-disable-next-line unicorn/no-thenable
const startsWhenAwaited = (call) => () => ({ then: (resolve) => settle().then(call).then(resolve) })

test('an operation lends to what it returns, when that starts only as it is awaited', async (t) => {
  const coord = narrow(t)
  assert.equal(await finished(coord.run({ lane, operation: startsWhenAwaited(() => leaf(coord)) })), 1)
})

const HOOKS = {
  'an async function': (call) => async () => (await settle(), call()),
  'a plain function that calls at once': (call) => () => call(),
}

for (const [shape, hookOf] of Object.entries(HOOKS)) {
  test(`a decode that is ${shape} can call its own lane`, async (t) => {
    const coord = narrow(t)
    const reply = coord.request({ lane, url, decode: hookOf(() => leaf(coord, 'inner')) })
    assert.equal((await finished(reply)).data, 'inner')
  })
}

const FETCHES = {
  ...HOOKS,
  'a plain function that calls later': (call) => () => settle().then(call),
  'a builder that starts as it is awaited': startsWhenAwaited,
}

for (const [shape, hookOf] of Object.entries(FETCHES)) {
  test(`a service's fetch that is ${shape} can call its own lane`, async (t) => {
    const coord = narrow(t, { fetch: hookOf(() => leaf(coord).then(answer)) })
    assert.equal((await finished(coord.request({ lane, url }))).data, 1)
  })
}

/** Starts a held operation in the only slot, and gives a way to make held calls through its context. */
async function lender(scene, options) {
  scene.call('lender', options)
  await settle()
  const { run } = scene.start('lender').context
  return (name, call) => track(run({ lane, operation: scene.operation(name), ...call }))
}

test('one inner call borrows at a time, ahead of the calls that wait outside', async (t) => {
  const scene = openScene(t, ONE_SLOT)
  const inner = await lender(scene)
  scene.call('outside')
  inner('first')
  inner('second')
  assert.deepEqual([await scene.started(), running(scene.coord)], [['lender', 'first'], 1])
  await scene.finish('first')
  await scene.finish('second')
  assert.deepEqual(await scene.started(), ['lender', 'first', 'second'])
  await scene.finish('lender')
  assert.equal((await scene.started()).at(-1), 'outside')
})

test('inner calls take free slots as any call does, and borrow one more', async (t) => {
  const scene = openScene(t, { lanes: { open: { concurrency: 3 } } })
  const inner = await lender(scene)
  for (const name of 'abcd') inner(name)
  assert.deepEqual([await scene.started(), running(scene.coord)], [['lender', 'a', 'b', 'c'], 3])
})

test('a borrower spends its own token, and obeys a pause', async (t) => {
  const scene = openScene(t, { lanes: { open: { concurrency: 1, startsPerSecond: 1 } } })
  const inner = await lender(scene)
  inner('borrower', { service: 'chat' })
  await scene.advance(999)
  assert.deepEqual(await scene.started(), ['lender'])
  scene.coord.pause('chat', 500)
  await scene.advance(499)
  assert.deepEqual(await scene.started(), ['lender'])
  await scene.advance(1)
  assert.deepEqual(await scene.started(), ['lender', 'borrower'])
})

test('a borrower that outlives its lender keeps the slot until it ends', async (t) => {
  const scene = openScene(t, ONE_SLOT)
  const inner = await lender(scene)
  scene.call('outside')
  inner('borrower')
  inner('too late to borrow')
  await scene.finish('lender')
  assert.deepEqual([await scene.started(), running(scene.coord)], [['lender', 'borrower'], 1])
  await scene.finish('borrower')
  assert.deepEqual([await scene.started(), running(scene.coord)], [['lender', 'borrower', 'outside'], 1])
})

test("a call in another lane borrows the service's slot alone", async (t) => {
  const scene = openScene(t, { lanes: { other: { concurrency: 1 } }, services: { chat: { concurrency: 1 } } })
  scene.call('in the other lane', { lane: 'other' })
  const inner = await lender(scene, { service: 'chat' })
  inner('borrower', { lane: 'other', service: 'chat' })
  assert.equal((await scene.started()).length, 2)
  await scene.finish('in the other lane')
  assert.equal((await scene.started()).at(-1), 'borrower')
})

test('a borrower is not refused by a full queue', async (t) => {
  const coord = openCoordinator(t, { lanes: { open: { concurrency: 1, maxQueued: 0 } } })
  assert.equal(await coord.run({ lane, operation: () => leaf(coord) }), 1)
})

test('what an operation leaves running borrows nothing once it has ended', async (t) => {
  const { coord, call, started } = openScene(t, ONE_SLOT)
  coord.run({ lane, operation: () => void settle().then(() => call('left behind')) })
  call('next')
  await settle()
  assert.deepEqual([await started(), coord.stats().lanes.open], [['next'], { running: 1, queued: 1 }])
})

test('only calls made through the context end with the operation', async (t) => {
  const { coord, call, operation: held } = openScene(t)
  const { signal, abort } = aborter()
  let inner
  const operation = ({ run }) => (inner = [track(run({ lane, operation: held('part') })), call('apart')])[1].done
  track(coord.run({ lane, signal, operation }))
  await settle()
  abort()
  await settle()
  assert.deepEqual([inner[0].state, inner[1].state], ['rejected', 'pending'])
})

test('however operations nest and fan out, no more are at work than the lane has slots', async (t) => {
  const coord = openCoordinator(t, { lanes: { open: { concurrency: 3 } } })
  let [atWork, most] = [0, 0]
  const work = async () => {
    most = Math.max(most, ++atWork, running(coord))
    await settle()
    atWork--
  }
  const tree = (depth) =>
    coord.run({ lane, operation: () => (depth === 0 ? work() : Promise.all(range(3).map(() => tree(depth - 1)))) })
  await finished(Promise.all([3, 0, 2, 1, 3, 0].map(tree)))
  assert.deepEqual([most, running(coord)], [3, 0])
})
