// Each caller's `decode` judges a shared reply for that caller alone. The service's `fetch` opens no socket.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, track } from '../support/coordinator.mjs'
import { aborter, openScene } from '../support/scene.mjs'

const BAD = new Error('bad reply')

function refuse() {
  throw BAD
}

/** Replies are numbered from 1. */
function decodeScene(t, service) {
  let sends = 0
  const fetch = async () => Response.json(++sends)
  const scene = openScene(t, { services: { api: { baseUrl: 'http://127.0.0.1:9', fetch, ...service } } })
  const call = { lane: 'open', service: 'api', url: '/', key: 'k', ttl: 1_000 }
  return {
    ...scene,
    ask: (own) => track(scene.coord.request({ ...call, ...own })),
    sends: () => sends,
    entries: () => scene.coord.stats().cache.entries,
  }
}

const outcomes = (calls) => settle().then(() => calls.map(({ value, error, state }) => value?.data ?? error ?? state))

for (const [kind, decode] of Object.entries({ throws: refuse, rejects: async () => refuse() })) {
  for (const place of [0, 1, 2]) {
    test(`a decode that ${kind} for caller ${place + 1} of 3 fails that one alone, and nothing is cached`, async (t) => {
      const { ask, entries } = decodeScene(t)
      const calls = [{}, { decode: ({ data }) => -data }].toSpliced(place, 0, { decode }).map(ask)
      assert.deepEqual([await outcomes(calls), entries()], [[1, -1].toSpliced(place, 0, BAD), 0])
    })
  }
}

test('each decode runs once, on its own copy, and is told its own source', async (t) => {
  const { ask } = decodeScene(t, { fetch: async () => Response.json([]) })
  const decode = ({ data, source }) => (data.push(source), data)
  assert.deepEqual(await outcomes([ask({ decode }), ask({ decode })]), [['network'], ['joined']])
  assert.deepEqual(await outcomes([ask({ decode }), ask()]), [['cache'], []])
})

test('callers whose decodes both throw each get their own error', async (t) => {
  const { ask } = decodeScene(t)
  const other = new Error('other')
  assert.deepEqual(await outcomes([ask({ decode: refuse }), ask({ decode: () => Promise.reject(other) })]), [
    BAD,
    other,
  ])
})

test('a slow decode holds up no other caller, and the reply is cached when it has passed', async (t) => {
  const { ask, operation, finish, entries, sends } = decodeScene(t)
  const calls = [ask({ decode: operation('slow') }), ask()]
  await settle()
  calls.push(ask({ decode: ({ data }) => -data }))
  assert.deepEqual([await outcomes(calls), entries()], [['pending', 1, -1], 0])
  await finish('slow')
  assert.deepEqual([await outcomes(calls), entries(), sends()], [['slow', 1, -1], 1, 1])
})

test('a caller who joins during a slow decode can still keep the reply out of the cache', async (t) => {
  const { ask, operation, finish, entries } = decodeScene(t)
  const slow = ask({ decode: operation('slow') })
  await settle()
  const late = ask({ decode: refuse })
  await finish('slow')
  assert.deepEqual([await outcomes([slow, late]), entries()], [['slow', BAD], 0])
})

test("a decode that never ends times out for its own caller, and does not hide another's error", async (t) => {
  const { ask, operation, advance, coord } = decodeScene(t)
  const calls = [ask({ decode: operation('stuck') }), ask({ decode: refuse }), ask()]
  await advance(30_000)
  const [stuck, ...others] = await outcomes(calls)
  assert.deepEqual([stuck.code, others, coord.stats().lanes.open.running], ['ERR_TIMEOUT', [BAD, 1], 0])
})

test('the decode of a caller who has left is not asked', async (t) => {
  const { ask, entries } = decodeScene(t)
  const { signal, abort, reason } = aborter()
  const calls = [ask({ decode: refuse, signal }), ask()]
  abort()
  assert.deepEqual([await outcomes(calls), entries()], [[reason, 1], 1])
})

test('a caller who leaves during its decode is rejected at once, and its verdict no longer counts', async (t) => {
  const { ask, operation, fail, finish, entries } = decodeScene(t)
  const { signal, abort, reason } = aborter()
  const calls = [ask({ decode: operation('leaving'), signal }), ask({ decode: operation('staying') })]
  await settle()
  abort()
  assert.deepEqual(await outcomes(calls), [reason, 'pending'])
  await fail('leaving')
  await finish('staying')
  assert.deepEqual([await outcomes(calls), entries()], [[reason, 'staying'], 1])
})

for (const [source, prepare] of Object.entries({ network: () => {}, cache: ({ ask }) => ask().done })) {
  test(`a logout during the decode of a reply from the ${source} rejects its caller at once`, async (t) => {
    const scene = decodeScene(t)
    await prepare(scene)
    const call = scene.ask({ decode: scene.operation('slow') })
    await settle()
    scene.coord.logout()
    assert.equal((await outcomes([call]))[0].code, 'ERR_STALE_ACCOUNT')
  })
}

test('a retry serves those whose decode threw, and the others keep the first reply', async (t) => {
  const { ask, advance } = decodeScene(t, { retry: 1, classify: () => ({ retryable: true }) })
  const calls = [ask(), ask({ decode: ({ data }) => (data === 1 ? refuse() : data) })]
  assert.deepEqual(await outcomes(calls), [1, 'pending'])
  await advance(500)
  assert.deepEqual(await outcomes([...calls, ask()]), [1, 2, 2])
})

test("a cooldown repeats a decode's error only to those whose decode refuses that reply", async (t) => {
  const { ask, sends } = decodeScene(t)
  await ask({ decode: refuse, cooldown: 60_000 }).done
  const calls = [ask({ decode: refuse }), ask({ decode: () => refuse() }), ask({ decode: ({ data }) => -data }), ask()]
  assert.deepEqual([await outcomes(calls), sends()], [[BAD, BAD, -1, 1], 1])
})

test('a decode that throws on a hit fails its caller, and leaves the entry for the others', async (t) => {
  const { ask, sends } = decodeScene(t)
  await ask().done
  assert.deepEqual([await outcomes([ask({ decode: refuse }), ask()]), sends()], [[BAD, 1], 1])
})

for (const [option, around] of Object.entries({
  staleWhileRevalidate: (_, ask) => ask(),
  staleIfError: (coord, ask) => [coord.pause(), ask(), coord.resume()][1],
})) {
  test(`a renewal behind ${option} replaces the old value only with a reply that decode accepts`, async (t) => {
    const { coord, ask, advance } = decodeScene(t, { decode: async ({ data }) => (data === 2 ? refuse() : data) })
    const read = async () => (await outcomes([around(coord, () => ask({ [option]: 60_000 }))]))[0]
    await read()
    await advance(1_000)
    assert.deepEqual([await read(), await read(), await read()], [1, 1, 3])
  })
}
