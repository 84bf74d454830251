import assert from 'node:assert/strict'
import { getEventListeners } from 'node:events'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { connect, CoordinatorError, expose } from 'arkme-coordinator/port'
import { heldOperations, openCoordinator, settle, track, UNLIMITED, until } from '../support/coordinator.mjs'
import { openWindow } from '../support/ports.mjs'
import { serve } from '../support/server.mjs'

const lanes = { one: { ...UNLIMITED, concurrency: 1 } }
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))

test("the window's priority reaches the handler's calls", async (t) => {
  const { starts, names, operation } = heldOperations()
  const work = ({ run }, name) => run({ lane: 'one', operation: operation(name) })
  const { client, roundTrip } = await openWindow(t, { work }, { coord: openCoordinator(t, { lanes }) })
  for (const [name, priority] of [['first'], ['last', 'background'], ['third', 'ahead'], ['second']]) {
    track(client.call('work', [name], { priority }))
    await roundTrip()
  }
  for (const index of [0, 1, 2]) {
    starts[index].resolve()
    await settle()
  }
  assert.deepEqual(names(), ['first', 'second', 'third', 'last'])
})

test('an abort rejects with its reason, closes the request, and spares other calls', async (t) => {
  const server = await serve(t)
  const get = async ({ request }, path) => (await request({ lane: 'open', url: server.url + path })).data
  const { client } = await openWindow(t, { get })
  const [controller, reason] = [new AbortController(), new Error('scrolled away')]
  const aborted = client.call('get', ['/a'], { signal: controller.signal })
  const hit = await server.hit(0)
  const spared = client.call('get', ['/b'])
  controller.abort(reason)
  await assert.rejects(aborted, (error) => error === reason)
  await hit.closed
  await assert.rejects(client.call('get', ['/c'], { signal: controller.signal }), (error) => error === reason)
  ;(await server.hit(1)).reply(['b'])
  assert.deepEqual([await spared, server.hits.length], [['b'], 2])
})

test('a signal has one listener for all its calls, and none after them', async (t) => {
  const { client } = await openWindow(t, {})
  const { signal } = new AbortController()
  const calls = times(100, () => client.call('ping', [], { signal }))
  assert.equal(getEventListeners(signal, 'abort').length, 1)
  await Promise.all(calls)
  assert.equal(getEventListeners(signal, 'abort').length, 0)
})

test('an abort that crosses its answer cancels no later call', async (t) => {
  const { starts, operation } = heldOperations()
  const { client, roundTrip } = await openWindow(t, { held: operation() })
  const controller = new AbortController()
  track(client.call('held', [], { signal: controller.signal }))
  await roundTrip()
  const later = client.call('held', [], { signal: new AbortController().signal })
  starts[0].resolve()
  controller.abort()
  await roundTrip()
  starts[1].resolve('kept')
  assert.equal(await later, 'kept')
})

for (const hasSignals of [false, true]) {
  const kind = hasSignals ? 'each with a signal' : 'with no signal'
  test(`a window reloads with 1,000 calls queued, ${kind}: the ten that another shares go on`, async (t) => {
    const server = await serve(t)
    const coord = openCoordinator(t, { lanes })
    const get = async ({ request }, id) => (await request({ lane: 'one', key: [id], url: `${server.url}/${id}` })).data
    const [leaving, staying] = [await openWindow(t, { get }, { coord }), await openWindow(t, { get }, { coord })]
    const options = () => ({ signal: hasSignals ? new AbortController().signal : undefined })
    const dropped = times(1_001, (id) => track(leaving.client.call('get', [id], options())))
    await leaving.roundTrip()
    const shared = times(10, (index) => staying.client.call('get', [100 * (index + 1)]))
    await Promise.all([staying.roundTrip(), server.hit(0)])
    assert.deepEqual(coord.stats().lanes.one, { running: 1, queued: 1_000 })

    leaving.cut()
    for (let index = 1; index <= 10; index++) (await server.hit(index)).reply([server.hits[index].url])
    assert.deepEqual(
      (await Promise.all(shared)).flat(),
      times(10, (index) => `/${100 * (index + 1)}`),
    )
    assert.equal(coord.stats().traffic.find(({ lane }) => lane === 'one').started, 11)
    assert.ok(dropped.every(({ error }) => error.code === 'ERR_CLOSED'))
  })
}

test('a window may have 10,000 calls and watches open, and gets room back as they end', async (t) => {
  const { starts, operation } = heldOperations()
  const { coord, client, roundTrip } = await openWindow(t, { held: operation() })
  const controller = new AbortController()
  const stop = client.watch('ping', [], { onValue() {} })
  times(9_999, () => track(client.call('held', [], { signal: controller.signal })))
  await assert.rejects(roundTrip(), { code: 'ERR_QUEUE_FULL', sent: false })
  await (await openWindow(t, {}, { coord })).roundTrip()
  assert.equal(starts.length, 9_999)
  stop()
  await roundTrip()
  controller.abort()
  await Promise.all(times(10_000, roundTrip))
})

test('errors keep their class and code, and leave their stack and other fields behind', async (t) => {
  class Refusal extends Error {
    name = 'Refusal'
    code = 'NO'
    data = { retry: 1n }
    config = { token: 'secret' }
  }
  const cause = Object.assign(new Error('cannot open /home/secret'), { code: 'ENOENT' })
  const errors = [
    new CoordinatorError('ERR_FILE', 'lost', { sent: false, cause }),
    new RangeError('far'),
    new DOMException('slow', 'TimeoutError'),
    new Refusal('no'),
  ]
  for (const error of errors) error.stack = 'at /home/secret/host.js'
  const fail = (_context, index) => Promise.reject(errors[index] ?? index)
  const { client } = await openWindow(t, { fail, list: () => errors })
  const thrown = await Promise.all(errors.map((_, index) => client.call('fail', [index]).catch((error) => error)))
  for (const got of [thrown, await client.call('list', [])]) {
    assert.deepEqual(
      got.map((error) => [error.constructor, `${error}`, error.code]),
      [
        [CoordinatorError, 'CoordinatorError: lost', 'ERR_FILE'],
        [RangeError, 'RangeError: far', undefined],
        [DOMException, 'TimeoutError: slow', 23],
        [Error, 'Refusal: no', 'NO'],
      ],
    )
    assert.deepEqual([got[0].sent, got[0].cause.code, got[3].data], [false, 'ENOENT', { retry: 1n }])
    assert.doesNotMatch(inspect(got, { showHidden: true, depth: 5 }), /secret/)
  }
  await assert.rejects(client.call('fail', ['text']), (error) => error === 'text')
})

test('an error that cannot be cloned still rejects its call', async (t) => {
  const { client } = await openWindow(t, { fail: () => Promise.reject(Object.assign(new Error(), { data() {} })) })
  await assert.rejects(client.call('fail', []), /the error of the handler 'fail' cannot be cloned/)
})

test('arguments are as they were at the call, and no two calls share a result', async (t) => {
  const kept = { list: [] }
  const { client } = await openWindow(t, { echo: (_context, value) => value, kept: () => kept })
  const [query, bytes] = [{ page: 1 }, Uint8Array.of(1)]
  const calls = [client.call('echo', [bytes]), client.call('echo', [query])]
  bytes[0] = query.page = 2
  assert.deepEqual(await Promise.all(calls), [Uint8Array.of(1), { page: 1 }])
  const [first, second] = await Promise.all([client.call('kept', []), client.call('kept', [])])
  assert.notEqual(first.list, second.list)
})

test('a result keeps its cycles and repeats, and an instance becomes its fields', async (t) => {
  class User {
    friends = new Set()
    since = new Date(0)
    toJSON = undefined
  }
  const [ann, bo] = [new User(), new User()]
  ann.friends.add(bo)
  bo.friends.add(ann)
  const result = {
    error: new Error(),
    $: new Map([[ann, bo]]),
    bytes: Uint8Array.of(1),
    users: [ann, bo],
    date: bo.since,
  }
  const got = await (await openWindow(t, { get: () => result })).client.call('get', [])
  assert.deepEqual(got.users, structuredClone(result.users))
  assert.ok(got.$.get(got.users[0]) === got.users[1] && got.date === got.users[1].since)
})

test('a small Buffer takes none of the memory around it to the window', async (t) => {
  const { client, window } = await openWindow(t, { get: () => Buffer.from('secret, public').subarray(8) })
  const sizes = []
  window.on('message', ({ parts }) => sizes.push(parts[0].buffer.byteLength))
  assert.deepEqual(await client.call('get', []), new TextEncoder().encode('public'))
  assert.deepEqual(sizes, [6])
})

test('a window stays in the scope that it was given', async (t) => {
  const coord = openCoordinator(t)
  const work = coord.addAccount('work')
  const read = ({ run }, value) => run({ key: 'inbox', ttl: 60_000, operation: () => value })
  const [atHome, atWork] = [
    await openWindow(t, { read }, { coord }),
    await openWindow(t, { read }, { coord, scope: work }),
  ]
  assert.equal(await atHome.client.call('read', ['home']), 'home')
  assert.equal(await atWork.client.call('read', ['work']), 'work')
  work.end()
  await assert.rejects(atWork.client.call('read', []), { code: 'ERR_STALE_ACCOUNT' })
  assert.equal(await atHome.client.call('read', []), 'home')
})

test("the host's stop ends the window's calls, and leaves the port for another use", async (t) => {
  const { starts, operation } = heldOperations()
  const { coord, client, host, window, stop, roundTrip } = await openWindow(t, { held: operation() })
  const pending = client.call('held', [])
  await roundTrip()
  stop()
  await assert.rejects(pending, { code: 'ERR_CLOSED' })
  assert.ok(starts[0].context.signal.aborted)
  expose(coord, host, { again: () => 1 })
  assert.equal(await connect(window).call('again', []), 1)
})

test("the window's close ends its calls and closes the port", async (t) => {
  const { client, host, roundTrip } = await openWindow(t, {})
  const pending = roundTrip()
  client.close()
  await assert.rejects(pending, { code: 'ERR_CLOSED' })
  await until(() => host.listenerCount('message') === 0)
})

test('bad input is refused with its cause', async (t) => {
  const { coord, client, host, roundTrip } = await openWindow(t, {})
  const cycle = []
  cycle.push(cycle)
  for (const [args, message] of [
    [['nope', []], /no handler is named 'nope'/],
    [[7, []], /name must be a short string/],
    [['ping', 7], /args must be an array/],
    [['ping', [() => {}]], /arguments of the handler 'ping' cannot be cloned: .* Function/],
    [['ping', [cycle]], /holds a cycle/],
    [['ping', times(1_000, () => 'x'.repeat(9_000))], /more than 8 MiB of JSON/],
    [['ping', [], { priority: 'high' }], /priority must be one of/],
    [['ping', [], { signal: {} }], /signal must be an AbortSignal/],
    [['ping', [], { timeout: 1 }], /unknown option 'timeout'/],
  ]) {
    await assert.rejects(client.call(...args), { name: 'TypeError', message })
  }
  assert.throws(() => client.watch('ping', [], {}), /onValue must be a function/)
  assert.throws(() => connect({}), /port.postMessage must be a function/)
  assert.throws(() => connect({ postMessage() {} }), /port.on or port.addEventListener/)
  assert.throws(() => expose(host, host, {}), /coord must be a Coordinator/)
  assert.throws(() => expose(coord, host, { version: 1 }), /the handler 'version' must be a function/)
  assert.throws(() => expose(coord, host, {}, { account: 'a' }), /unknown option 'account'/)
  await roundTrip()
})
