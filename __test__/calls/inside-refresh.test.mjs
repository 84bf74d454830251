// Calls that a refresh makes without its context, as a host's own client does.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openCoordinator } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'

async function signedIn(t, refresh) {
  const server = await serve(t, (hit) => hit.reply({}, { status: hit.headers.token === 'new' ? 200 : 401 }))
  const coord = openCoordinator(t, { services: { api: { baseUrl: server.url } } })
  const request = (options) => coord.request({ lane: 'open', service: 'api', url: '/', ...options })
  const credentials = {
    services: ['api'],
    headers: { token: 'old' },
    refresh: () => refresh({ coord, request, account }),
  }
  const account = coord.login('me', credentials)
  return { request }
}

for (const key of [undefined, 'the key of the call that waits']) {
  test(`a 401 inside a refresh fails it at once, with ${key ?? 'no key'}`, async (t) => {
    const { request } = await signedIn(t, async ({ request }) => (await Promise.resolve(), request({ key })))
    await assert.rejects(request({ key }), { status: 401 })
  })
}

test('a refresh that waits for itself is a TypeError', async (t) => {
  const { request } = await signedIn(t, ({ account }) => account.refresh())
  await assert.rejects(request(), { name: 'TypeError', message: /waiting for this one/ })
})

test('a call that a refresh only sets off goes again with the new credentials', async (t) => {
  let setOff
  const { request } = await signedIn(t, ({ request }) => ((setOff = request()), { token: 'new' }))
  assert.deepEqual([(await request()).status, (await setOff).status], [200, 200])
})

test('work that a refresh set off, and that outlives it, can ask for the next', async (t) => {
  let [goOn, work, refreshes] = [undefined, undefined, 0]
  const { request } = await signedIn(t, ({ coord, request }) => {
    work ??= coord.run({ operation: () => new Promise((resolve) => (goOn = resolve)).then(() => request()) })
    return { token: ++refreshes === 1 ? 'short-lived' : 'new' }
  })
  await assert.rejects(request(), { status: 401 })
  goOn()
  assert.equal((await work).status, 200)
})
