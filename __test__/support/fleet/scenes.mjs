// What a fleet of real processes must do, on any server and with any client.

import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { describe, test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { CLIENTS } from './clients.mjs'
import { startRedis } from './servers.mjs'

const now = () => Number(process.hrtime.bigint()) / 1e6
const LIMITS = { concurrency: 6, startsPerSecond: 120, burst: 8, quotas: { requests: { limit: 100, per: 1_000 } } }

async function until(isTrue) {
  for (const deadline = now() + 40_000; !isTrue(); await setTimeout(10)) assert.ok(now() < deadline, `never: ${isTrue}`)
}

async function startWorker(t, settings) {
  const child = fork(new URL('worker.mjs', import.meta.url), [JSON.stringify(settings)], { execArgv: [] })
  t.after(() => child.kill('SIGKILL'))
  const messages = []
  child.on('message', (message) => messages.push(message))
  await once(child, 'message')
  const all = (type, since = 0) => messages.filter((message) => message.type === type && message.at >= since)
  return {
    all,
    order: (type, details) => child.send({ type, ...details }),
    states: () => all('share').map(({ state }) => state),
    async kill() {
      child.kill('SIGKILL')
      await once(child, 'close')
    },
  }
}

/** A call counts from when its operation began until it ended, which is never longer than it held its slot. */
function assertKept(workers, { concurrency, startsPerSecond, burst, quotas }, since) {
  const calls = workers.flatMap(({ all }) => {
    const ends = new Map(all('end').map(({ id, at }) => [id, at]))
    return all('start', since).map(({ id, at }) => ({ at, end: ends.get(id) ?? at }))
  })
  calls.sort((one, other) => one.at - other.at)
  for (const [index, { at }] of calls.entries()) {
    const earlier = calls.slice(0, index + 1)
    assert.ok(earlier.filter(({ end }) => end > at).length <= concurrency, 'too many at once')
    const { limit, per } = quotas.requests
    assert.ok(earlier.filter((call) => call.at > at - per).length <= limit, 'the quota was passed')
    // On a busy machine, a whole burst may be noted later than it began.
    const allowed = (call) => 2 * burst + ((at - call.at) * startsPerSecond) / 1_000
    assert.ok(
      earlier.every((call, place) => index + 1 - place <= allowed(call)),
      'the rate was passed',
    )
  }
  assert.deepEqual(
    workers.flatMap(({ all }) => all('failure')),
    [],
  )
}

/** Waits until each has made so many more calls, and gives when it began to wait. */
async function progress(workers, calls = 20) {
  const since = now()
  await until(() => workers.every(({ all }) => all('start', since).length >= calls))
  return since
}

function scenesFor(client, serverOptions) {
  async function setUp(t, { count = 3, limits = LIMITS, delay = 0 } = {}) {
    const server = await startRedis(serverOptions)
    t.after(() => server.stop())
    const settings = { client, ports: server.ports, prefix: `${randomUUID()}:`, limits, delay }
    return { server, workers: await Promise.all(Array.from({ length: count }, () => startWorker(t, settings))) }
  }

  async function setUpBusy(t, options) {
    const { server, workers } = await setUp(t, options)
    for (const { order } of workers) order('work', { callers: 8, takes: 30 })
    await progress(workers)
    return { server, workers }
  }

  for (const delay of [0, 50]) {
    test(`with ${delay} ms of delay, workers keep to each limit together, and a throttle pauses all`, async (t) => {
      const { workers } = await setUpBusy(t, { delay })
      await progress(workers, 50)
      workers[0].order('throttle', { pause: 2_000 })
      await until(() => workers.every(({ all }) => all('pause').length > 0))
      await progress(workers, 5)
      const ends = workers[0].all('pause')[0].at + 2_000
      for (const { all, states } of workers) {
        const [heard] = all('pause')
        assert.ok(all('start', heard.at + 1)[0].at > ends - 500, 'a call started in the pause')
        assert.deepEqual(states(), [])
      }
      assertKept(workers, LIMITS, 0)
    })
  }

  test('the slots of a worker that is killed come back within 10 s, and not before it is dead', async (t) => {
    const { workers } = await setUp(t, { count: 2, limits: { concurrency: 2 } })
    const [holder, waiter] = workers
    holder.order('work', { callers: 2, takes: 600_000 })
    await until(() => holder.all('start').length === 2)
    waiter.order('work', { callers: 2, takes: 600_000 })
    await setTimeout(1_500)
    assert.equal(waiter.all('start').length, 0)
    await holder.kill()
    const killedAt = now()
    await until(() => waiter.all('start').length === 2)
    assert.ok(waiter.all('start')[1].at - killedAt < 10_000)
  })

  const outages = {
    'is frozen': [(server) => server.freeze(), (server) => server.thaw()],
    restarts: [(server) => server.kill(), (server) => server.revive()],
  }
  for (const [what, [begin, end]] of Object.entries(outages)) {
    test(`when the server ${what}, each worker keeps to an equal share, says so and rejoins`, async (t) => {
      const { server, workers } = await setUpBusy(t)
      await begin(server)
      await until(() => workers.every(({ states }) => states().at(-1) === 'outage'))
      assert.deepEqual(
        workers.map(({ all }) => all('share').at(-1).processes),
        [3, 3, 3],
      )
      await progress(workers, 10)
      const since = await progress(workers, 40)
      const third = { concurrency: 2, startsPerSecond: 40, burst: 2, quotas: { requests: { limit: 33, per: 1_000 } } }
      for (const worker of workers) assertKept([worker], third, since)

      await end(server)
      await until(() => workers.every(({ states }) => states().at(-1) === 'rejoined'))
      await progress(workers)
      assertKept(workers, LIMITS, await progress(workers, 40))
      // More than a third again, for one that is left alone.
      for (const { order } of workers.slice(1)) order('rest')
      await until(() => workers[0].all('start', now() - 1_000).length > 50)
    })
  }

  test('when the server forgets its keys and scripts, the workers say so and build them again', async (t) => {
    const { server, workers } = await setUpBusy(t)
    await server.flush()
    await until(() => workers.every(({ states }) => states().at(-1) === 'rejoined'))
    for (const { all } of workers) assert.equal(all('share')[0].problem, 'forgot')
    await progress(workers)
    assertKept(workers, LIMITS, await progress(workers, 40))
  })
}

export function describeFleet(name, serverOptions) {
  describe(name, { concurrency: true }, () => {
    for (const client of Object.keys(CLIENTS)) {
      describe(`through ${client}`, { concurrency: 1 }, () => scenesFor(client, serverOptions))
    }
  })
}
