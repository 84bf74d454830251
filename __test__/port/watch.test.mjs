import assert from 'node:assert/strict'
import { test } from 'node:test'
import { heldOperations, openCoordinator, until } from '../support/coordinator.mjs'
import { heard, openWindow, PORTS } from '../support/ports.mjs'

/** A number that `read` gives through the cache, and `write` changes. */
function counter() {
  const state = { value: 0, reads: 0 }
  const read = ({ run }) => (state.reads++, run({ key: 'n', ttl: 60_000, operation: () => state.value }))
  const write = ({ run }, value) => run({ invalidates: ['n'], operation: () => void (state.value = value) })
  return { state, handlers: { read, write } }
}

const codesOf = ({ errors }) => errors.map(({ code }) => code)

for (const [name, ports] of Object.entries(PORTS)) {
  test(`a write in one window reaches a watch in another, over ${name}`, async (t) => {
    const { handlers } = counter()
    const writer = await openWindow(t, handlers, { ports })
    const reader = await openWindow(t, handlers, { ports, coord: writer.coord })
    const { values, options } = heard()
    reader.client.watch('read', [], options)
    await until(() => values.length === 1)
    await writer.client.call('write', [7])
    await until(() => values.length === 2)
    assert.deepEqual(values, [0, 7])
  })
}

test('its function and its signal stop a watch in silence, and no other', async (t) => {
  const { state, handlers } = counter()
  const { client, roundTrip } = await openWindow(t, handlers)
  const controller = new AbortController()
  const watches = [heard(), heard({ signal: controller.signal }), heard({ signal: AbortSignal.abort() }), heard()]
  const stops = watches.map(({ options }) => client.watch('read', [], options))
  await until(() => watches[3].values.length === 1)
  stops[0]()
  stops[2]()
  controller.abort()
  await client.call('write', [1])
  await until(() => watches[3].values.length === 2)
  await roundTrip()
  assert.deepEqual(
    watches.map(({ values }) => values),
    [[0], [0], [], [0, 1]],
  )
  assert.deepEqual([state.reads, watches.flatMap(codesOf)], [4, []])
})

test('a watch goes on after a run that fails, a value that cannot be cloned and an onValue that throws', async (t) => {
  const { handlers } = counter()
  const ended = Object.assign(new Error('another scope has ended'), { code: 'ERR_STALE_ACCOUNT' })
  const outcomes = [() => Promise.reject(ended), () => Symbol(), () => 'bad', () => 'good']
  const read = async (context) => outcomes[await handlers.read(context)]()
  const { client } = await openWindow(t, { ...handlers, read })
  const { values, errors, options } = heard()
  client.watch('read', [], { ...options, onValue: (value) => values.push(value === 'bad' ? assert.fail() : value) })
  for (const step of [1, 2, 3]) {
    await until(() => errors.length === step)
    await client.call('write', [step])
  }
  await until(() => values.length === 1)
  assert.match(errors.join(), /another scope.*'read' cannot be cloned.*onValue threw/)
})

test('the end of its scope ends a watch, also in mid-run, and gives its room back', async (t) => {
  const { starts, operation } = heldOperations()
  const coord = openCoordinator(t)
  const held = ({ run }) => run({ lane: 'open', operation: operation() })
  const { client, roundTrip } = await openWindow(t, { held }, { coord })
  coord.login('a')
  const watches = Array.from({ length: 10_000 }, () => heard())
  watches.forEach(({ options }, index) => client.watch(index % 2 ? 'held' : 'ping', [], options))
  await until(() => starts.length === 5_000)
  coord.logout()
  await until(() => watches.every(({ errors }) => errors.length > 0))
  await Promise.all(watches.map(roundTrip))
  client.close()
  assert.deepEqual(new Set(watches.map((watch) => codesOf(watch).join())), new Set(['ERR_STALE_ACCOUNT']))
})

test('a watch that cannot begin tells onError, and with none the console', async (t) => {
  const logged = t.mock.method(console, 'error', () => {})
  const { client, roundTrip } = await openWindow(t, {})
  client.watch('nope', [], { onValue() {} })
  client.watch('ping', [], { onValue() {} })
  await roundTrip()
  client.close()
  const late = heard()
  client.watch('ping', [], late.options)
  assert.deepEqual(late.errors, [])
  await until(() => late.errors.length > 0)
  assert.deepEqual(codesOf(late), ['ERR_CLOSED'])
  assert.deepEqual(
    logged.mock.calls.map((call) => `${call.arguments}`),
    ["TypeError: no handler is named 'nope'"],
  )
})

test('each run of a watch gets its own arguments', async (t) => {
  const page = async ({ run }, ids, bytes) => (await run({ key: 'k', operation() {} }), [ids.splice(0, 2), bytes[0]++])
  const { coord, client } = await openWindow(t, { page })
  const { values, options } = heard()
  client.watch('page', [[1, 2, 3], Uint8Array.of(7)], options)
  await until(() => values.length === 1)
  coord.invalidate('k')
  await until(() => values.length === 2)
  assert.deepEqual(values[1], [[1, 2], 7])
})
