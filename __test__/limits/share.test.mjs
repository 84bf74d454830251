// What needs no Redis: the options, and a `send` that does not work. __test__/interop has the rest.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Coordinator } from 'arkme-coordinator'
import { inChild } from '../support/child.mjs'
import { fakeTime, heldOperations, openCoordinator, track } from '../support/coordinator.mjs'
import { listen } from '../support/events.mjs'

const send = async () => {}
const never = () => new Promise(() => {})

function withSend(t, send, service) {
  const { clock, advance, timers } = fakeTime(t)
  const commands = []
  const share = { send: (command) => (commands.push(command), send(command)) }
  const coord = openCoordinator(t, { clock, share, services: { api: { shared: true, ...service }, own: {} } })
  const call = (operation = () => {}) => track(coord.run({ lane: 'open', service: 'api', operation }))
  return { coord, call, commands, advance, timers }
}

test('bad options are refused by name', () => {
  const refusals = [
    [{ share: send }, /share must be one object, as in \{ send/],
    [{ share: {} }, /share.send must be a function; got undefined/],
    [{ share: { send, url: 'x' } }, /unknown option 'url' in share/],
    [{ share: { send, prefix: 7 } }, /share.prefix must be a string/],
    [{ share: { send, prefix: 'a{}' } }, /share.prefix must be a string without '\{\}'/],
    [{ services: { api: { shared: 1 } } }, /services.api.shared must be true or false/],
    [{ services: { api: { shared: true, perAccount: true } } }, /services.api cannot be both shared and perAccount/],
    [{ defaultService: { perAccount: true }, services: { api: { shared: true } } }, /services.api cannot be both/],
  ]
  for (const [options, message] of refusals)
    assert.throws(() => new Coordinator(options), { name: 'TypeError', message })
})

test('without `share`, a shared service is like any other', async (t) => {
  const coord = openCoordinator(t, { services: { api: { shared: true } } })
  assert.equal(await coord.run({ lane: 'open', service: 'api', operation: () => 1 }), 1)
  assert.equal(coord.stats().services.api.share, undefined)
})

test('a service that is not shared, and a call with no lane, send nothing', async (t) => {
  const { coord, commands } = withSend(t, never)
  await coord.run({ lane: 'open', service: 'own', operation: () => {} })
  await coord.run({ service: 'api', route: 'one', operation: () => {} })
  coord.pause('own', 10)
  coord.close()
  assert.deepEqual(commands, [])
})

const BROKEN = {
  hangs: [never, 'silent'],
  throws: [() => assert.fail('no client'), 'failed'],
  rejects: [() => Promise.reject(new Error('ERR in any words')), 'failed'],
  'rejects with nothing': [() => Promise.reject(), 'failed'],
  'gives nothing': [() => {}, 'bad-reply'],
  'gives a list': [async () => [1, 2], 'bad-reply'],
  'gives other JSON': [async () => '{"granted":{}}', 'bad-reply'],
  'never takes the script': [() => Promise.reject(new Error('NOSCRIPT')), 'bad-reply'],
  'ignores every command': [async () => '{"ignored":{"now":1}}', 'silent'],
}

for (const [what, [broken, problem]] of Object.entries(BROKEN)) {
  test(`a \`send\` that ${what} is an outage: calls start within a second, under the whole limit`, async (t) => {
    const { ofType } = listen(t)
    const { coord, call, commands, advance, timers } = withSend(t, broken, { concurrency: 3 })
    const { operation, starts } = heldOperations()
    const calls = [1, 2, 3, 4].map((name) => call(operation(name)))
    await advance(1_000)
    assert.equal(starts.length, 3)
    assert.equal(ofType('queued')[0].waitingOn, 'share')
    assert.deepEqual(coord.stats().services.api.share, { processes: 1, outage: true })
    for (const index of calls.keys()) await (starts[index].resolve(), advance(3_000))
    assert.deepEqual(new Set(calls.map(({ state }) => state)), new Set(['resolved']))
    assert.deepEqual(
      ofType('share').map((event) => [event.state, event.problem, event.service]),
      [['outage', problem, 'api']],
    )
    const count = commands.length
    await advance(60_000)
    assert.deepEqual([commands.length, timers.countTimers()], [count, 0])
  })
}

test('`send` may call the coordinator', async (t) => {
  const { coord, call, advance } = withSend(t, async () => coord.stats())
  const made = call()
  await advance(0)
  assert.equal(made.state, 'resolved')
})

test('a call that waits for Redis keeps the process alive, and a `send` that hangs does not', async () => {
  const script = ({ Coordinator }) => {
    const share = { send: () => new Promise(() => {}) }
    const coord = new Coordinator({ share, services: { api: { shared: true } } })
    return coord.run({ lane: 'write', service: 'api', operation: () => 'done' })
  }
  assert.equal(await inChild(script), 'done')
})
