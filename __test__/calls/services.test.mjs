// Which service a call belongs to, and what it takes from that service. No socket is opened.

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { openCoordinator, track, UNLIMITED } from '../support/coordinator.mjs'
import { openScene } from '../support/scene.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const baseUrl = 'http://127.0.0.1:9'
const lane = 'open'
const BIG = '[9007199254740993]'

const echoToken = async (_, { headers }) => Response.json(new Headers(headers).get('authorization'))
const answerBig = async () => new Response(BIG, { headers: { 'content-type': 'application/json' } })

function twins(t, more) {
  const service = (authorization) => ({ baseUrl, headers: { authorization } })
  const services = { work: service('work'), home: { ...service('home'), baseUrl: `${baseUrl}/` }, ...more }
  return openCoordinator(t, { defaultService: { ...UNLIMITED, fetch: echoToken }, services })
}

test('a URL under two services is a TypeError that names both, by every method', async (t) => {
  const coord = twins(t)
  const call = { lane, url: `${baseUrl}/user` }
  const refusal = { name: 'TypeError', message: /(work.*home|home.*work).*service/ }
  await assert.rejects(coord.request(call), refusal)
  await assert.rejects(coord.stream(call), refusal)
  await assert.rejects(coord.download({ ...call, to: join(temporaryFolder(t), 'file') }), refusal)
  await assert.rejects(coord.asFetch({ lane })(call.url), refusal)
})

test('naming the service, or a longer baseUrl, settles which one a URL belongs to', async (t) => {
  const coord = twins(t, { admin: { baseUrl: `${baseUrl}/admin`, headers: { authorization: 'admin' } } })
  const token = async (path, service) => (await coord.request({ lane, service, url: baseUrl + path, key: 'k' })).data
  const tokens = await Promise.all([token('/user', 'work'), token('/user', 'home'), token('/admin/user')])
  assert.deepEqual(tokens, ['work', 'home', 'admin'])
})

test("defaultService's fetch serves every service that has none, declared or not", async (t) => {
  const answer = (name) => async () => Response.json(name)
  const coord = openCoordinator(t, {
    defaultService: { ...UNLIMITED, fetch: answer('default') },
    services: { plain: { baseUrl: `${baseUrl}/plain` }, own: { baseUrl: `${baseUrl}/own`, fetch: answer('own') } },
  })
  const read = async (path, service) => (await coord.request({ lane, service, url: baseUrl + path })).data
  const answers = [await read('/plain'), await read('/other'), await read('/other', 'unknown'), await read('/own')]
  assert.deepEqual(answers, ['default', 'default', 'default', 'own'])
  assert.equal(await (await coord.asFetch()(baseUrl)).json(), 'default')
})

test("a service's timeout and retry serve the calls that have a lane and none of their own", async (t) => {
  const { call, advance, started, fail } = openScene(t, { services: { chat: { timeout: 1_000, retry: 1 } } })
  call('retried', { service: 'chat' })
  call('once', { service: 'chat', retry: 0 })
  const slow = [{}, { timeout: 5_000 }, { lane: undefined }].map((own) =>
    call('slow', { service: 'chat', retry: 0, ...own }),
  )
  await fail('retried')
  await fail('once')
  await advance(1_000)
  assert.deepEqual((await started()).slice(5), ['retried'])
  assert.deepEqual(
    slow.map(({ error }) => error?.code),
    ['ERR_TIMEOUT', undefined, undefined],
  )
})

test("defaultService's timeout and retry are inherited, but not by a run with no service", async (t) => {
  const defaultService = { ...UNLIMITED, timeout: 1_000 }
  const { call, advance } = openScene(t, { defaultService, services: { chat: {} } })
  const calls = ['chat', 'unknown', undefined].map((service) => call('slow', { service }))
  await advance(1_000)
  assert.deepEqual(
    calls.map(({ state }) => state),
    ['rejected', 'rejected', 'pending'],
  )
})

test("a service's timeout and retry serve asFetch, and leave a stream with no lane alone", async (t) => {
  const fetch = t.mock.fn(() => new Promise(() => {}))
  const { coord, advance } = openScene(t, { services: { api: { baseUrl, fetch, timeout: 1_000, retry: 1 } } })
  const calls = [coord.asFetch()(baseUrl), coord.stream({ url: baseUrl })].map(track)
  await advance(5_000)
  assert.deepEqual([...calls.map(({ state }) => state), fetch.mock.callCount()], ['rejected', 'pending', 3])
})

test("a service's as and bigIntegers serve the requests that have none of their own", async (t) => {
  const coord = openCoordinator(t, {
    defaultService: { ...UNLIMITED, fetch: answerBig, bigIntegers: 'string' },
    services: { text: { as: 'text' }, rounding: { bigIntegers: 'number' } },
  })
  const read = async (service, own) => (await coord.request({ lane, service, url: baseUrl, ...own })).data
  assert.equal(await read('text'), BIG)
  assert.deepEqual(await read('text', { as: 'json' }), ['9007199254740993'])
  assert.deepEqual(await read('rounding'), [2 ** 53])
  assert.deepEqual(await read('rounding', { bigIntegers: 'bigint' }), [9007199254740993n])
})

for (const match of ['request', 'key']) {
  test(`callers of one key each get big integers as they asked, with match: '${match}'`, async (t) => {
    const coord = openCoordinator(t, { services: { api: { baseUrl, fetch: answerBig, bigIntegers: 'string' } } })
    const read = async (bigIntegers) =>
      typeof (await coord.request({ lane, url: baseUrl, key: 'k', ttl: 60_000, match, bigIntegers })).data[0]
    const readAll = () => Promise.all([undefined, 'bigint', 'number', 'string'].map(read))
    assert.deepEqual([await readAll(), await readAll()], Array(2).fill(['string', 'bigint', 'number', 'string']))
  })
}
