// Several coordinators in this process, on a real Redis.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { after, before, test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { createClient } from 'redis'
import { inChild } from '../support/child.mjs'
import { heldOperations, openCoordinator, track, until } from '../support/coordinator.mjs'
import { listen } from '../support/events.mjs'
import { CLIENTS } from '../support/fleet/clients.mjs'
import { loadScript } from '../support/fleet/script.mjs'
import { startRedis } from '../support/fleet/servers.mjs'
import { serve } from '../support/server.mjs'

const HOUR = 3_600_000
let server, redis

before(async () => {
  server = await startRedis()
  redis = await CLIENTS.ioredis(server.ports)
})
after(() => (redis.close(), server.stop()))

/** `join(service, options)` makes one more coordinator. `commands` are those of all of them. */
function fleet(t) {
  const [prefix, commands] = [`${randomUUID()}:`, []]
  const join = (service, { send = redis.send, ...options } = {}) => {
    const share = { prefix, send: (command) => (commands.push(command), send(command)) }
    const coord = openCoordinator(t, { share, services: { api: { shared: true, ...service } }, ...options })
    const call = (operation = () => {}, more) => coord.run({ lane: 'open', service: 'api', operation, ...more })
    return { coord, call, stats: () => coord.stats().services.api }
  }
  const untilSilent = async () => {
    for (let count = -1; count < commands.length; await setTimeout(1_500)) count = commands.length
  }
  return { prefix, commands, join, untilSilent }
}

test('a 429 in one coordinator holds the first call of one that was idle', async (t) => {
  const times = []
  const { url } = await serve(t, ({ reply }) => {
    reply({}, times.push(performance.now()) === 1 ? { status: 429, headers: { 'retry-after': '2' } } : {})
  })
  const { join, commands } = fleet(t)
  const [first, second] = [join({ baseUrl: url }), join({ baseUrl: url })]
  await assert.rejects(first.coord.request({ lane: 'open', url }), { status: 429 })
  await until(() => commands.some((command) => JSON.parse(command.at(-1)).pause > 0))
  await second.coord.request({ lane: 'open', url })
  assert.ok(times[1] - times[0] >= 2_000)
})

test('an idle coordinator sends nothing, and all its keys expire', async (t) => {
  const { join, commands, prefix, untilSilent } = fleet(t)
  const { call } = join({ concurrency: 2, quotas: { requests: { limit: 10, per: HOUR } } })
  await setTimeout(100)
  assert.deepEqual(commands, [])
  await call()
  await untilSilent()
  const keys = await redis.send(['KEYS', `${prefix}*`])
  assert.ok(keys.length > 0)
  for (const key of keys) {
    const lifetime = await redis.send(['PTTL', key])
    assert.ok(lifetime > HOUR - 60_000 && lifetime < HOUR + 60_000, `${key} lasts ${lifetime}`)
  }
})

test('a process ends by itself once its calls and its client have', async () => {
  const script = async ({ Coordinator, require, port }) => {
    const client = new (require('ioredis').Redis)({ host: '127.0.0.1', port })
    const share = { send: (command) => client.call(...command), prefix: 'child:' }
    globalThis.coord = new Coordinator({ share, services: { api: { shared: true } } })
    await globalThis.coord.run({ lane: 'write', service: 'api', operation: () => {} })
    await client.quit()
    return globalThis.coord.stats().services.api.share
  }
  assert.deepEqual(await inChild(script, { port: server.ports[0] }), { processes: 1, outage: false })
})

test('no key, URL or account id goes to Redis, even for a service that is named after its origin', async (t) => {
  const { url } = await serve(t, ({ reply }) => reply({}))
  const { join, commands } = fleet(t)
  const { coord } = join({}, { defaultService: { shared: true } })
  coord.login('secret-account')
  await coord.request({ lane: 'open', url: `${url}/secret-path`, key: 'secret-key', route: 'secret-route' })
  assert.ok(commands.length > 0)
  assert.doesNotMatch(commands.flat().join(), /secret|127\.0\.0\.1/)
})

test('`close` gives back at once what was leased and not spent', async (t) => {
  const { join } = fleet(t)
  const service = { concurrency: 1, quotas: { requests: { limit: 20, per: HOUR } } }
  const [first, second] = [join(service), join(service)]
  await Promise.all([first.call(), first.call(), first.call()])
  first.coord.close()
  await Promise.all(Array.from({ length: 17 }, () => second.call()))
  const extra = track(second.call())
  await until(() => second.stats().quotas.requests.remaining === 0)
  assert.deepEqual([extra.state, second.stats().share.processes], ['pending', 1])
})

test('a busy process that is refused again and again spends nothing by that', async (t) => {
  const { join, commands } = fleet(t)
  const service = { quotas: { tokens: { limit: 100, per: HOUR } } }
  const [first, second] = [join(service), join(service)]
  await first.call(undefined, { cost: { tokens: 60 } })
  const leaving = new AbortController()
  const refused = track(second.call(undefined, { cost: { tokens: 50 }, signal: leaving.signal }))
  await until(() => commands.length > 30)
  assert.equal(refused.state, 'pending')
  leaving.abort()
  await second.call(undefined, { cost: { tokens: 40 } })
})

test('commands that land again, late and out of order take nothing twice', async (t) => {
  const { join, commands, untilSilent } = fleet(t)
  const service = { concurrency: 1, quotas: { requests: { limit: 10, per: HOUR } } }
  const twice = (command) => redis.send(command).then(() => redis.send(command))
  let sent = 0
  const first = join(service, { send: (command) => (sent++ % 2 === 0 ? twice : redis.send)(command) })
  for (let call = 0; call < 4; call++) await first.call()
  await untilSilent()
  for (const command of commands.toReversed()) await redis.send(command)
  const second = join(service)
  await Promise.all(Array.from({ length: 6 }, () => second.call()))
})

test('a clock that is an hour ahead has no effect', async (t) => {
  const { join } = fleet(t)
  const service = { concurrency: 1, quotas: { requests: { limit: 2, per: HOUR / 2 } } }
  const { operation, starts } = heldOperations()
  const held = join(service).call(operation('held'))
  await until(() => starts.length === 1)
  t.mock.method(Date, 'now', () => performance.timeOrigin + performance.now() + HOUR)
  const ahead = join(service, { clock: () => Date.now() })
  const [second, third] = [track(ahead.call()), track(ahead.call())]
  await until(() => ahead.stats().share.processes === 2)
  assert.equal(second.state, 'pending')
  starts[0].resolve()
  await Promise.all([held, second.done])
  await setTimeout(300)
  assert.equal(third.state, 'pending')
})

test('coordinators that disagree keep to the lower limit, and both say so', async (t) => {
  const { ofType } = listen(t)
  const { join } = fleet(t)
  const { operation, starts } = heldOperations()
  track(join({ concurrency: 2 }).call(operation('low')))
  await until(() => starts.length === 1)
  const high = join({ concurrency: 50 })
  for (let call = 0; call < 5; call++) track(high.call(operation('high')))
  await until(() => ofType('share').length === 2 && starts.length === 2)
  await setTimeout(300)
  assert.equal(starts.length, 2)
  for (const event of ofType('share')) assert.deepEqual([event.state, event.service], ['disagreement', 'api'])
})

test('priorities and the reserve work within a process', async (t) => {
  const { call } = fleet(t).join({ concurrency: 2 })
  const { operation, starts, names } = heldOperations()
  track(call(operation('behind'), { lane: 'image', priority: 'background' }))
  track(call(operation('visible'), { lane: 'image' }))
  await until(() => starts.length === 1)
  track(call(operation('click')))
  await until(() => starts.length === 2)
  assert.deepEqual(names(), ['visible', 'click'])
})

test('calls inside operations do not deadlock while coordinators take turns at one slot and one token', async (t) => {
  const { join } = fleet(t)
  const all = Array.from({ length: 3 }, () => join({ concurrency: 1, startsPerSecond: 50, burst: 1 }))
  const nest = ({ call }) => call(() => setTimeout(400).then(() => call(() => 'inner')))
  assert.deepEqual(await Promise.all(all.map(nest)), ['inner', 'inner', 'inner'])
})

test('a call that comes before the client has connected goes ahead, and the coordinator joins later', async (t) => {
  const { ofType } = listen(t)
  const socket = { host: '127.0.0.1', port: server.ports[0] }
  const [nodeRedis, ioredis] = [createClient({ socket }), new Redis({ ...socket, lazyConnect: true })]
  t.after(() => (nodeRedis.destroy(), ioredis.disconnect()))
  const { join } = fleet(t)
  await join({}, { send: (command) => ioredis.call(...command) }).call()
  const { call, stats } = join({}, { send: (command) => nodeRedis.sendCommand(command) })
  await call()
  assert.equal(stats().share.outage, true)
  await nodeRedis.connect()
  await until(() => call().then(() => !stats().share.outage))
  assert.deepEqual(
    ofType('share').map(({ state }) => state),
    ['outage', 'rejoined'],
  )
})

test('after 17,000 processes have come and gone, a command does the work that it did at first', async (t) => {
  const { join, commands } = fleet(t)
  const { call, coord } = join({ concurrency: 4, quotas: { requests: { limit: 1e6, per: 60_000 } } })
  await call()
  coord.close()
  const [terms, request] = commands[0].slice(-2).map((word) => JSON.parse(word))
  const run = await loadScript(redis.send)
  // Ten come each second, and none says goodbye.
  const come = (id) => run({ id: `${1e6 + id}`, terms, request, time: [1e9 + Math.floor(id / 10), (id % 10) * 1e5] })
  let count = 0
  const workAfter = async (processes) => {
    await Promise.all(Array.from({ length: processes }, () => come(count++)))
    await redis.send(['CONFIG', 'RESETSTAT'])
    await come(count++)
    const calls = (await redis.send(['INFO', 'commandstats'])).match(/cmdstat_[hz]\w+:calls=\d+/g)
    return { calls: calls.sort(), records: await redis.send(['HLEN', 'records']) }
  }
  assert.deepEqual(await workAfter(999), await workAfter(16_999))
  assert.ok((await redis.send(['HSTRLEN', 'records', 'state'])) < 4_096)
})
