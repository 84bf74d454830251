import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { inChild } from '../support/child.mjs'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { startNginx } from '../support/daemons.mjs'
import { ca, serveTcp } from '../support/server.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const DATA = { items: Array.from({ length: 100 }, (_, id) => ({ id })) }
const FILE = randomBytes(4 << 20)
const times = (count, make) => Promise.all(Array.from({ length: count }, make))

async function nginxWith(t, directives) {
  const nginx = await startNginx(directives)
  t.after(() => nginx.stop())
  writeFileSync(join(nginx.root, 'data.json'), JSON.stringify(DATA))
  writeFileSync(join(nginx.root, 'file'), FILE)
  return nginx
}

// nginx keeps real time, so the tests of its limits do too.
const limitReq = (rate, burst, status) => ({
  http: `limit_req_zone $binary_remote_addr zone=all:1m rate=${rate}r/s; limit_req_status ${status};`,
  server: `limit_req zone=all burst=${burst} nodelay; add_header Retry-After 1 always;`,
})

test("limit_req a little above a service's limits never refuses a flood", async (t) => {
  // The calls in flight can reach it bunched, so its burst has room for them too.
  const { urls } = await nginxWith(t, limitReq(55, 14, 429))
  const coord = openCoordinator(t, { defaultService: { startsPerSecond: 50, burst: 10, concurrency: 4 } })
  await times(200, () => coord.request({ lane: 'open', url: `${urls.http}/data.json` }))
})

for (const status of [429, 503]) {
  test(`limit_req below them pauses us with its ${status}, and with retry every call succeeds`, async (t) => {
    const { urls } = await nginxWith(t, limitReq(10, 10, status))
    const coord = openCoordinator(t, { defaultService: { startsPerSecond: 100, burst: 20, concurrency: 4 } })
    const refusals = []
    const classify = (error) => void refusals.push([error.status, error.retryAfter])
    const all = times(30, () => coord.request({ lane: 'open', url: `${urls.http}/data.json`, retry: 10, classify }))
    await until(() => coord.stats().services[urls.http].pausedFor > 0)
    for (const { data } of await all) assert.deepEqual(data, DATA)
    assert.deepEqual(refusals[0], [status, 1_000])
    assert.ok(refusals.length <= 16, `${refusals.length} refusals`)
  })
}

test('a private authority is trusted by option and by NODE_EXTRA_CA_CERTS, and refused otherwise', async (t) => {
  const { urls } = await nginxWith(t, {
    server: 'gzip on; gzip_types application/json; add_header Via $server_protocol;',
  })
  const NODE_EXTRA_CA_CERTS = fileURLToPath(new URL('../support/certificates/ca.pem', import.meta.url))
  for (const [origin, protocol] of [
    [urls.https, 'HTTP/1.1'],
    [urls.h2, 'HTTP/2.0'],
  ]) {
    const call = { lane: 'image', url: `${origin}/data.json` }
    const { data, headers } = await openCoordinator(t, { network: { ca } }).request(call)
    assert.deepEqual([data, headers.get('via'), headers.get('content-encoding')], [DATA, protocol, 'gzip'])
    const script = async ({ Coordinator, call }) => (await new Coordinator().request(call)).data
    assert.deepEqual(await inChild(script, { call }, { env: { NODE_EXTRA_CA_CERTS } }), DATA)
    const refusal = { code: 'ERR_NETWORK', sent: false, message: /certificate is not trusted/ }
    await assert.rejects(openCoordinator(t).request(call), refusal)
  }
})

test('HTTP/2 loses no call to reloads in the middle of a run', async (t) => {
  const nginx = await nginxWith(t, { server: 'keepalive_requests 1000000; add_header Worker $pid;' })
  const coord = openCoordinator(t, { network: { ca } })
  const workers = new Set()
  await times(25, async () => {
    while (workers.size < 4) {
      const { data, headers } = await coord.request({ lane: 'open', url: `${nginx.urls.h2}/data.json` })
      assert.deepEqual(data, DATA)
      if (workers.size < workers.add(headers.get('worker')).size && workers.size < 4) nginx.reload()
    }
  })
})

test('HTTP/2 loses no call when nginx retires each connection after 50 requests', async (t) => {
  const { urls } = await nginxWith(t, { server: 'keepalive_requests 50;' })
  const coord = openCoordinator(t, {
    network: { ca },
    defaultService: { concurrency: 25, startsPerSecond: Infinity, maxQueued: Infinity },
  })
  await times(2_000, () => coord.request({ lane: 'open', url: `${urls.h2}/data.json` }))
})

test('a download that is cut resumes with Range, and a Range of our own is passed on', async (t) => {
  const { urls } = await nginxWith(t)
  let replies = ''
  const relay = await serveTcp(t, (client) => {
    const upstream = connect(new URL(urls.http).port, '127.0.0.1').on('error', () => {})
    client.pipe(upstream).once('data', (chunk) => (replies += chunk.toString('latin1', 9, 13)))
    upstream.on('data', (chunk) => {
      client.write(chunk)
      if (upstream.bytesRead < FILE.length * 0.6) return
      upstream.destroy()
      client.end()
    })
  })
  const coord = openCoordinator(t, { network: { ca } })
  const to = join(temporaryFolder(t), 'file')
  await coord.download({ lane: 'open', url: `${relay.url}/file`, to, retry: 1 })
  assert.ok(readFileSync(to).equals(FILE))
  assert.equal(replies, '200 206 ')

  const { status, body } = await coord.stream({ url: `${urls.h2}/file`, headers: { range: 'bytes=5-9' } })
  assert.deepEqual([status, await buffer(body)], [206, FILE.subarray(5, 10)])
})

test('an ETag is revalidated, also the weak one of a compressed reply, until the file changes', async (t) => {
  const server = 'gzip on; gzip_types application/json; add_header Answered-With $status;'
  const { urls, root } = await nginxWith(t, { server })
  let now = 0
  const coord = openCoordinator(t, { clock: () => now })
  const read = () => ((now += 10), coord.request({ lane: 'open', url: `${urls.http}/data.json`, key: 'k', ttl: 10 }))
  const [first, renewed] = [await read(), await read()]
  assert.deepEqual([renewed.status, renewed.data], [200, DATA])
  assert.deepEqual([first.headers.get('answered-with'), renewed.headers.get('answered-with')], ['200', '304'])
  assert.equal(coord.stats().traffic[0].started, 2)
  writeFileSync(join(root, 'data.json'), '[1]')
  assert.deepEqual((await read()).data, [1])
})
