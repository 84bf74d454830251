// A host's own tests: with a clock, fake timers and a fake `fetch`, no call waits for real time or another thread.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openScene } from '../support/scene.mjs'
import { track } from '../support/coordinator.mjs'

const lane = 'open'
const url = 'http://127.0.0.1:9/'

/** `fetch` gives the replies in turn. `elapse` moves fake time, and never lets the event loop turn. */
function fakeWorld(t, ...replies) {
  const fetch = async () => replies.shift()()
  const { coord, timers } = openScene(t, { services: { api: { baseUrl: url, fetch } } })
  const drain = async () => {
    for (let turn = 0; turn < 200; turn++) await new Promise(process.nextTick)
  }
  const elapse = async (millis) => {
    await drain()
    timers.tick(millis)
    await drain()
  }
  return { coord, timers, elapse }
}

const ok = () => Response.json('ok')
const status = (status, headers) => () => Response.json('no', { status, headers })
const broken = () => Promise.reject(new TypeError('fetch failed'))

const METHODS = {
  request: async (coord) => (await coord.request({ lane, url, retry: 2 })).data,
  'a request with a form': async (coord) => (await coord.request({ lane, url, retry: 2, body: new FormData() })).data,
  stream: async (coord) => new Response((await coord.stream({ lane, url, retry: 2 })).body).json(),
}

for (const [method, read] of Object.entries(METHODS)) {
  test(`${method} finishes, retries and waits out a 429 on fake time alone`, async (t) => {
    const { coord, timers, elapse } = fakeWorld(t, broken, status(429, { 'retry-after': '2' }), ok)
    const call = track(read(coord))
    await elapse(400)
    await elapse(1_500)
    assert.equal(call.state, 'pending')
    await elapse(500)
    assert.deepEqual([call.value, timers.countTimers()], ['ok', 0])
  })
}

test('asFetch gives a success and a failure on fake time alone', async (t) => {
  const { coord, elapse } = fakeWorld(t, ok, status(404))
  const read = () =>
    coord
      .asFetch({ lane })(url)
      .then(async (response) => [response.status, await response.json()])
  const both = track(Promise.all([read(), read()]))
  await elapse(0)
  assert.deepEqual(both.value, [
    [200, 'ok'],
    [404, 'no'],
  ])
})

test('a refresh, a redirect and a large body need no real time', async (t) => {
  const large = 'x'.repeat(3 << 20)
  const { coord, elapse } = fakeWorld(t, status(401), () => Response.json(large), status(302, { location: '/b' }), ok)
  coord.login('me', { services: ['api'], headers: {}, refresh: () => ({ token: 'new' }) })
  const refreshed = track(coord.request({ lane, url }))
  await elapse(0)
  const redirected = track(coord.request({ lane, url, scope: 'public', headers: { 'x-secret': '1' } }))
  await elapse(0)
  assert.deepEqual([refreshed.value?.data === large, redirected.value?.data], [true, 'ok'])
})

test('a fetch that never answers times out on fake time', async (t) => {
  const { coord, elapse } = fakeWorld(t, () => new Promise(() => {}))
  const call = track(coord.request({ lane, url }))
  await elapse(29_999)
  assert.equal(call.state, 'pending')
  await elapse(1)
  assert.equal(call.error.code, 'ERR_TIMEOUT')
})
