// Each limit, through each way of making a call.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { HttpError } from 'arkme-coordinator'
import { left, limited } from '../support/limited.mjs'
import { overBothTransports, temporaryFolder } from '../support/transports.mjs'

const METHODS = {
  request: (coord, call) => coord.request(call),
  stream: async (coord, call) => new Response((await coord.stream(call)).body).text(),
  download: (coord, call, folder) => coord.download({ ...call, to: join(folder, call.url.split('=')[1]) }),
  asFetch: async (coord, { url, ...call }) => (await coord.asFetch(call)(url)).text(),
  'asFetch with a function': async (coord, { url, ...call }) => (await coord.asFetch(() => call)(url)).text(),
  'asFetch with a key': async (coord, { url, ...call }) => (await coord.asFetch({ ...call, key: 'k' })(url)).text(),
  run: (coord, { url, ...call }) => coord.run({ ...call, operation: ({ signal }) => ownClient(url, signal) }),
}

async function ownClient(url, signal) {
  const response = await fetch(url, { signal })
  if (!response.ok) throw new HttpError(response)
}

overBothTransports((connect, { isBuiltIn }) => {
  for (const [name, method] of Object.entries(METHODS)) {
    if (name === 'run' && !isBuiltIn) continue

    async function through(t, options) {
      const scene = await limited(t, { connect, ...options })
      const folder = temporaryFolder(t)
      const make = (path, call) =>
        method(scene.coord, { lane: 'open', service: 'api', url: scene.server.url + path, ...call }, folder)
      return { ...scene, send: (call) => scene.send('/', call, make) }
    }

    describe(name, () => {
      test('keeps to the total and to its route', async (t) => {
        const options = { total: { concurrency: 2 }, service: { defaultRoute: { concurrency: 1 } } }
        const { send, started } = await through(t, options)
        const [, , other] = ['a', 'a', 'b', 'c'].map((route) => send({ route }))
        assert.equal(started(), 2)
        await other.answer()
        assert.equal(started(), 3)
      })

      test('pays its cost, counted from its reply', async (t) => {
        const { send, started, advance } = await through(t, {
          service: { quotas: { tokens: { limit: 10, per: 500 } } },
        })
        assert.ok((await send({ cost: { tokens: 11 } }).done).error instanceof RangeError)
        await send({ cost: { tokens: 6 } }).answer()
        send({ cost: { tokens: 6 } })
        await advance(499)
        assert.equal(started(), 1)
        await advance(1)
        assert.equal(started(), 2)
      })

      test('pauses its route on a 429, and its service on a 529', async (t) => {
        const { send, api, started } = await through(t)
        await send({ route: 'a' }).answer({}, 429)
        send({ route: 'a' })
        assert.deepEqual([started(), api().pausedFor], [1, 0])
        await send({ route: 'b' }).answer({}, 529)
        assert.equal(api().pausedFor, 5_000)
      })

      test('opens the breaker, and fails while it is open', async (t) => {
        const { send } = await through(t, { service: { breaker: { failures: 2 } } })
        for (const status of [502, 200, 502, 504]) await send().answer({}, status)
        assert.equal((await send().done).error.code, 'ERR_SERVICE_DOWN')
      })

      if (name === 'run') return
      const learn = () => [{ name: 'own', remaining: 1, resetIn: 1_000 }]
      for (const [source, service, headers] of [
        ['the headers', {}, left(1)],
        ['a learn function', { learn }, {}],
      ]) {
        test(`keeps to a count from ${source}`, async (t) => {
          const { send, started } = await through(t, { service })
          assert.equal((await send().answer(headers)).state, 'resolved')
          send()
          send()
          assert.equal(started(), 2)
        })
      }
    })
  }

  test('a stream with no lane is outside totals, routes, quotas, counts and the breaker', async (t) => {
    const service = {
      quotas: { calls: { limit: 1, per: 1e6 } },
      defaultRoute: { concurrency: 1 },
      breaker: { failures: 1 },
    }
    const { coord, exchange, send } = await limited(t, { connect, service, total: { concurrency: 1 } })
    await exchange(left(0), { status: 502, route: 'a' })
    const open = (url) => coord.stream({ service: 'api', route: 'a', url })
    const streams = [send('/', {}, open), send('/', {}, open)]
    for (const stream of streams.reverse()) assert.equal((await stream.answer()).state, 'resolved')
  })
})
