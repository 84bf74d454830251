import assert from 'node:assert/strict'
import { openAsBlob, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { Agent, fetch as undiciFetch } from 'undici'
import { net } from '../support/electron/net.mjs'
import { ca, serve } from '../support/server.mjs'
import { builtIn, temporaryFolder } from '../support/transports.mjs'

/** Redirects to the query's `to`, keeping the method. */
function redirecting(hit) {
  const to = new URL(hit.url, 'http://localhost').searchParams.get('to')
  if (to === null) hit.reply([hit.url])
  else hit.reply('', { status: 307, headers: { location: to } })
}

test('it is given each body as a host would pass it', async (t) => {
  const fetch = t.mock.fn(async () => new Response(''))
  const { coord, request, stream } = await builtIn(t, undefined, { service: { fetch } })
  const given = () => fetch.mock.calls.at(-1).arguments[1]
  const [form, blob, long] = [new FormData(), new Blob(['a']), 'é'.repeat(1 << 20)]
  form.set('file', blob)

  await request('/', { json: { id: 1n << 60n } })
  assert.deepEqual(
    [given().body, given().headers.get('content-type')],
    ['{"id":1152921504606846976}', 'application/json'],
  )
  await request('/', { body: form })
  assert.ok(given().body === form && !given().headers.has('content-type'))
  await request('/', { body: blob })
  assert.equal(given().body, blob)
  await request('/', { body: new URLSearchParams({ a: 'b' }) })
  assert.deepEqual(given().body, new URLSearchParams({ a: 'b' }))
  await request('/', { body: Uint8Array.of(1, 2) })
  assert.deepEqual(given().body, Uint8Array.of(1, 2))
  await stream('/', { body: long })
  assert.ok(given().body === long)
  await coord.asFetch({ service: 'api' })('/', { method: 'POST', body: 'text' })
  assert.equal(given().body, 'text')
})

test('credentials follow a redirect within the service, and stop at another origin', async (t) => {
  const { server, coord, request } = await builtIn(t, redirecting, { service: { fetch, headers: { 'x-key': 'k' } } })
  const other = await serve(t, redirecting)
  coord.login('a', { services: ['api'], headers: { 'x-token': 't' } })
  await request('/', { query: { to: `/next?to=${other.url}` }, body: Uint8Array.of(7) })
  const carried = ({ headers, body }) => [headers['x-key'], headers['x-token'], ...body]
  assert.deepEqual([...server.hits, ...other.hits].map(carried), [
    ['k', 't', 7],
    ['k', 't', 7],
    [undefined, undefined, 7],
  ])
})

test('a redirect from https to http is not followed, and not accepted from a fetch that follows by itself', async (t) => {
  const dispatcher = new Agent({ connect: { ca } })
  t.after(() => dispatcher.destroy())
  for (const [override, hits] of [
    [{}, 0],
    [{ redirect: 'follow' }, 1],
  ]) {
    const plain = await serve(t, redirecting)
    const fetch = (url, init) => undiciFetch(url, { ...init, ...override, dispatcher })
    const { request } = await builtIn(t, redirecting, { protocol: 'https', service: { fetch } })
    await assert.rejects(request('/', { query: { to: plain.url } }), { code: 'ERR_REDIRECT' })
    assert.equal(plain.hits.length, hits)
  }
})

test("Electron's net.fetch cannot hand redirects back, and may follow them for requests that hold no secret", async (t) => {
  const { server, coord, request } = await builtIn(t, redirecting, { service: { fetch: net.fetch } })
  const query = { to: '/end' }
  assert.deepEqual((await request('/', { query })).data, ['/end'])
  assert.deepEqual([server.hits.length, coord.stats().traffic[0].started], [3, 2])
  assert.deepEqual((await request('/', { query, json: 1 })).data, ['/end'])
  assert.equal(server.hits.length, 5)
  for (const call of [{ headers: { 'x-token': 't' } }, { redirect: 'error' }]) {
    await assert.rejects(request('/', { query, retry: 1, ...call }), { code: 'ERR_REDIRECT' })
  }
  assert.equal(server.hits.length, 7)
})

test('an opaque redirect is ERR_REDIRECT, and an error that only mentions one is not', async (t) => {
  for (const [fetch, code] of [
    [async () => Object.defineProperty(Response.error(), 'type', { value: 'opaqueredirect' }), 'ERR_REDIRECT'],
    [() => Promise.reject(new Error('cannot reach /unexpected redirect/_REDIRECT')), 'ERR_NETWORK'],
  ]) {
    const { request } = await builtIn(t, undefined, { service: { fetch } })
    await assert.rejects(request('/', { json: 1 }), { code })
  }
})

test('a file that changed before or during its upload is ERR_FILE, and is not retried', async (t) => {
  const path = join(temporaryFolder(t), 'file')
  const fetch = t.mock.fn(async (_url, init) => {
    writeFileSync(path, 'changed')
    await init.body.arrayBuffer()
  })
  const { request } = await builtIn(t, undefined, { service: { fetch } })
  writeFileSync(path, 'a')
  const [blob, form] = [await openAsBlob(path), new FormData()]
  form.set('file', blob)
  for (const body of [blob, blob, form]) await assert.rejects(request('/', { body, retry: 1 }), { code: 'ERR_FILE' })
  assert.equal(fetch.mock.callCount(), 1)
})
