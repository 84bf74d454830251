import assert from 'node:assert/strict'
import { EventEmitter } from 'node:events'
import { test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { followPower } from 'arkme-coordinator/electron'
import { fakeTime, openCoordinator, settle, track } from '../support/coordinator.mjs'
import { builtIn } from '../support/transports.mjs'

function following(t, coord) {
  const time = coord === undefined ? fakeTime(t) : {}
  coord ??= openCoordinator(t, { clock: time.clock, services: { own: { perAccount: true } } })
  const power = new EventEmitter()
  const run = (service, options) => track(coord.run({ lane: 'open', service, operation: () => 'new', ...options }))
  return { ...time, coord, power, run, stop: followPower(coord, power) }
}

async function statesOf(...calls) {
  await settle()
  return calls.map(({ state }) => state).join()
}

test('nothing starts during sleep, at services old or new, and all does on waking', async (t) => {
  const { coord, power, run, advance } = following(t)
  await run('old').done
  power.emit('suspend')
  coord.login('a')
  const calls = [run('old'), run('new'), run('own')]
  await advance(86_400_000)
  assert.equal(await statesOf(...calls), 'pending,pending,pending')
  assert.equal(coord.stats().services.old.pausedFor, Infinity)
  power.emit('resume')
  assert.equal(await statesOf(...calls, run('newer')), 'resolved,resolved,resolved,resolved')
})

test("waking ends neither a server's pause nor the host's, begun before the sleep or in it", async (t) => {
  const { coord, power, run, advance } = following(t)
  const throttle = () => Promise.reject(new HttpError({ status: 429, headers: new Headers(), retryAfter: 10_000 }))
  await run('throttled', { operation: throttle }).done
  coord.pause('before')
  power.emit('suspend')
  coord.pause('during', 20_000)
  const calls = ['free', 'throttled', 'during', 'before'].map((service) => run(service))
  power.emit('resume')
  assert.equal(await statesOf(...calls), 'resolved,pending,pending,pending')
  await advance(10_000)
  assert.equal(await statesOf(...calls), 'resolved,resolved,pending,pending')
  await advance(10_000)
  assert.equal(await statesOf(...calls), 'resolved,resolved,resolved,pending')
})

test("the host's pause of everything outlasts a sleep, and its resume ends both", async (t) => {
  const { coord, power, run } = following(t)
  coord.pause()
  power.emit('suspend')
  power.emit('resume')
  const call = run('new')
  assert.equal(await statesOf(call), 'pending')
  power.emit('suspend')
  coord.resume()
  assert.equal(await statesOf(call, run('newer')), 'resolved,resolved')
})

test('in sleep a retry waits, and a call with staleIfError gets its old value', async (t) => {
  const { power, run, advance } = following(t)
  const cached = { key: 'k', ttl: 10, staleIfError: 60_000 }
  await run('api', { ...cached, operation: () => 'old' }).done
  const retried = run('api', { retry: 1, operation: ({ attempt }) => assert.equal(attempt, 2) })
  await advance(20)
  power.emit('suspend')
  assert.equal((await run('api', cached).done).value, 'old')
  await advance(10_000)
  assert.equal(await statesOf(retried), 'pending')
  power.emit('resume')
  assert.equal(await statesOf(retried), 'resolved')
})

test('waking drops the connections from before', async (t) => {
  const { server, coord, request } = await builtIn(t, (hit) => hit.reply([]))
  const { power } = following(t, coord)
  await request('/')
  power.emit('suspend')
  const waiting = request('/')
  power.emit('resume')
  await waiting
  assert.notEqual(server.hits[0].req.socket, server.hits[1].req.socket)
})

test('its function stops it and ends its pause, and a closed coordinator ignores it', async (t) => {
  const { coord, power, run, stop } = following(t)
  power.emit('suspend')
  const call = run('api')
  stop()
  assert.deepEqual([await statesOf(call), power.eventNames()], ['resolved', []])
  followPower(coord, power)
  coord.close()
  assert.ok(power.emit('suspend') && power.emit('resume'))
})

test('bad input is refused with its cause', (t) => {
  assert.throws(() => followPower({}, new EventEmitter()), /coord must be a Coordinator/)
  assert.throws(() => followPower(openCoordinator(t)), /powerMonitor.on must be a function/)
})
