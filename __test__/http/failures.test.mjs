import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { serveWhileBlocked } from '../support/busy-thread.mjs'
import { inChild } from '../support/child.mjs'
import { fakeTime, track, until } from '../support/coordinator.mjs'
import { hurry, overBothTransports } from '../support/transports.mjs'

const byPath = (hit) => hit.reply({}, { status: Number(hit.url.slice(1)) })
const pausedFor = (coord) => coord.stats().services.api.pausedFor
const started = (coord) => coord.stats().traffic.reduce((sum, row) => sum + row.started, 0)

overBothTransports((connectNow) => {
  async function connect(t, handle, options) {
    const { clock, advance } = fakeTime(t)
    return { advance, ...(await connectNow(t, handle, { clock, ...options })) }
  }

  test('a 429 or 503 pauses its service for Retry-After, in any form', async (t) => {
    const date = 'Sun, 06 Nov 1994 08:49:30 GMT'
    const { coord, request } = await connect(t, (hit) => hit.reply({}, JSON.parse(hit.body)))
    for (const [value, expected] of [
      ['0', 0],
      ['1.5', 1_500],
      ['-1', 5_000],
      ['', 5_000],
      ['junk', 5_000],
      [undefined, 5_000],
      ['9'.repeat(30), 5_000],
      ['3600', 60_000],
      ['Sat, 05 Nov 1994 08:49:37 GMT', 0],
      ['Sun, 06 Nov 1994 08:49:37 GMT', 7_000],
      ['Sunday, 06-Nov-94 08:49:37 GMT', 7_000],
      ['Sun Nov  6 08:49:37 1994', 7_000],
    ]) {
      for (const status of [429, 503, 500]) {
        await assert.rejects(request('/', { json: { status, headers: { date, 'Retry-After': value } } }), { status })
        assert.equal(pausedFor(coord), status === 500 ? 0 : expected, value)
        coord.resume('api')
      }
    }
    await assert.rejects(request('/', { json: { status: 429, headers: { 'retry-after': '2' } } }), {
      retryAfter: 2_000,
    })
  })

  test('the pause is in force before the slot is free, in every lane, and cache hits go on', async (t) => {
    const { coord, request, advance } = await connect(t, byPath, { lanes: { one: { concurrency: 1 } } })
    const cached = () => request('/200', { key: 'k', ttl: 60_000 })
    await cached()
    const [refused, waiting] = [request('/429', { lane: 'one' }), request('/200', { lane: 'one' })]
    await assert.rejects(refused, { status: 429 })
    const write = request('/200', { lane: 'write' })
    assert.equal((await cached()).source, 'cache')
    await advance(4_999)
    assert.equal(started(coord), 2)
    await request('/200', { service: 'other', url: (await connectNow(t, byPath)).server.url + '/200' })
    await advance(1)
    await Promise.all([waiting, write])
  })

  test('a shorter pause never cuts a longer one, and maxPause caps it', async (t) => {
    const { server, coord, request } = await connect(t, undefined, { maxPause: 20_000 })
    const calls = [track(request('/0')), track(request('/1'))]
    await server.hit(1)
    for (const [index, seconds] of ['30', '1'].entries()) {
      server.hits.find(({ url }) => url === `/${index}`).reply({}, { status: 429, headers: { 'retry-after': seconds } })
      await calls[index].done
      assert.equal(pausedFor(coord), 20_000)
    }
  })

  test('a 429 whose body breaks off still pauses', async (t) => {
    const { coord, request } = await connect(t, ({ res }) => res.writeHead(429).write('a', () => res.socket.end()))
    await assert.rejects(request('/'))
    assert.equal(pausedFor(coord), 5_000)
  })

  test('what decode throws reaches the caller as it is, and is not cached', async (t) => {
    const failure = new Error('inside a 200')
    const decode = ({ data }) => {
      if (data.index === 0) throw failure
      return data.index === 1 ? Promise.reject(failure) : data.index
    }
    const { request } = await connect(t, (hit, index) => hit.reply({ index }), { service: { decode } })
    const read = (call) => request('/', { key: 'k', ttl: 1_000, ...call })
    for (let count = 0; count < 2; count++) await assert.rejects(read({ retry: 2 }), (error) => error === failure)
    assert.deepEqual([(await read()).data, (await read()).data], [2, 2])
    assert.deepEqual((await read({ decode: ({ data, source }) => [data, source] })).data, [{ index: 2 }, 'cache'])
  })

  test("classify overrides only the fields it returns, and a call's hook replaces its service's", async (t) => {
    const service = { classify: () => ({ pause: 1e9 }) }
    const { server, coord, request, advance } = await connect(t, byPath, { service })
    await assert.rejects(request('/404'), { status: 404 })
    assert.equal(pausedFor(coord), 60_000)
    coord.resume()
    await assert.rejects(request('/429', { retry: 1, classify: () => ({ retryable: false }) }), { status: 429 })
    assert.deepEqual([pausedFor(coord), server.hits.length], [5_000, 2])
    coord.resume()
    await assert.rejects(request('/429', { classify: () => ({ pause: 0 }) }), { status: 429 })
    assert.equal(pausedFor(coord), 0)

    const seen = []
    const classify = ({ status }) => (seen.push(status), { retryable: true })
    await assert.rejects(hurry(advance, request('/404', { retry: 2, timeout: Infinity, classify })), { status: 404 })
    assert.deepEqual(seen, [404, 404, 404])
    await assert.rejects(request('/500', { classify: () => 'yes' }), { name: 'TypeError', message: /classify/ })
  })

  test('only network errors, timeouts, 408, 429, 500, 502, 503 and 504 are retried, and only when asked', async (t) => {
    const handle = (hit) =>
      hit.url === '/cut'
        ? hit.req.socket.destroy()
        : hit.reply({}, { status: +hit.url.slice(1), headers: { 'retry-after': '0' } })
    const { server, request, advance } = await connect(t, handle)
    const retryable = ['cut', 408, 429, 500, 502, 503, 504]
    for (const path of [...retryable, 400, 401, 404, 409, 501, 505]) {
      for (const retry of [undefined, 2]) {
        server.hits.length = 0
        await assert.rejects(hurry(advance, request(`/${path}`, { json: 1, retry, timeout: Infinity })))
        assert.equal(server.hits.length, retry && retryable.includes(path) ? 3 : 1, String(path))
      }
    }
  })

  test('a retry waits about 250 ms, doubling up to 10 s, and keeps its slot', async (t) => {
    let failures = 0
    const { coord, request, advance } = await connect(t, byPath, { service: { concurrency: 1 } })
    const call = track(request('/500', { retry: 8, timeout: Infinity, classify: () => void failures++ }))
    const next = request('/200', { timeout: Infinity })
    for (const [index, delay] of [250, 500, 1_000, 2_000, 4_000, 8_000, 10_000, 10_000].entries()) {
      await until(() => failures > index)
      let waited = 0
      for (; started(coord) === index + 1; waited += delay / 10) await advance(delay / 10)
      assert.ok(waited >= delay * 0.8 && waited <= Math.min(delay * 1.2, 10_000), `${waited} for ${delay}`)
      assert.equal(coord.stats().lanes.open.queued, 1)
    }
    await Promise.all([call.done, next])
  })

  test('a retry waits out a pause without its slot, at the front', async (t) => {
    const handle = (hit, index) => hit.reply({}, { status: index === 0 ? 503 : 200 })
    const { server, coord, request, advance } = await connect(t, handle, { service: { concurrency: 1 } })
    const calls = [request('/first', { retry: 1 }), request('/second')]
    await until(() => pausedFor(coord) > 0 && coord.stats().lanes.open.running === 0)
    await advance(5_000)
    await Promise.all(calls)
    assert.deepEqual(
      server.hits.map(({ url }) => url),
      ['/first', '/first', '/second'],
    )
  })

  test('retries keep to the bucket', async (t) => {
    const seen = new Set()
    const handle = (hit) => hit.reply({}, { status: seen.size === seen.add(hit.url).size ? 200 : 500 })
    const { coord, request, advance } = await connect(t, handle, { service: { startsPerSecond: 2, burst: 1 } })
    const all = Promise.all([1, 2, 3, 4].map((id) => request(`/${id}`, { retry: 1, timeout: Infinity })))
    let elapsed = 0
    const step = async (millis) => {
      await advance(millis)
      assert.ok(started(coord) <= 1 + (elapsed += millis) / 500)
    }
    await hurry(step, all)
    assert.equal(started(coord), 8)
  })

  test('an attempt times out after 30 s, body included, and frees its slot and socket', async (t) => {
    const { server, coord, request, advance } = await connect(t, ({ url, res }) => url === '/body' && res.write('a'))
    for (const [index, url] of ['/head', '/body'].entries()) {
      const call = track(request(url))
      const { closed } = await server.hit(index)
      await advance(29_999)
      assert.equal(call.state, 'pending')
      await advance(1)
      const { error } = await call.done
      assert.deepEqual([error.code, error.sent, coord.stats().lanes.open.running], ['ERR_TIMEOUT', true, 0])
      await closed
    }
  })

  test('the timeout is for each attempt, and the queue does not count', async (t) => {
    const { server, coord, request, advance } = await connect(t, (hit, index) => index > 0 && hit.reply({}))
    coord.pause('api', 5_000)
    const call = request('/', { timeout: 1_000, retry: 1 })
    await advance(5_000)
    await server.hit(0)
    await advance(1_300)
    assert.equal((await call).status, 200)
  })

  test('an expired entry with an ETag is revalidated for ten minutes, and a 304 renews it', async (t) => {
    const headers = { etag: 'W/"1"', 'content-encoding': 'gzip', 'content-type': 'application/json' }
    const { server, coord, request, advance } = await connect(t, (hit) =>
      hit.headers['if-none-match']
        ? hit.reply(undefined, { status: 304, headers })
        : hit.reply(gzipSync('[1]'), { headers }),
    )
    const read = async (call) => {
      const { data, status } = await request('/', { key: 'k', ttl: 1_000, ...call })
      assert.deepEqual([data, status], [[1], 200])
      data.pop()
    }
    for (const wait of [1_000, 999, 600_000, 601_001, 1_000]) {
      await read()
      await advance(wait)
    }
    coord.invalidate('k')
    await read()
    await advance(1_000)
    await read({ json: 'a read by POST' })
    const offered = server.hits.map((hit) => hit.headers['if-none-match'] === 'W/"1"')
    assert.deepEqual(offered, [false, true, true, false, false, false])
  })

  test("a changed reply replaces the revalidated entry, and a caller's own 304 is an HttpError", async (t) => {
    const { server, request, advance } = await connect(t, (hit, index) =>
      hit.reply([index], { status: index < 3 ? 200 : 304, headers: { etag: `"${index}"` } }),
    )
    for (const index of [0, 1, 2]) {
      assert.deepEqual((await request('/', { key: 'k', ttl: 10 })).data, [index])
      await advance(10)
    }
    await assert.rejects(request('/', { key: 'k', ttl: 10, headers: { 'if-none-match': '"own"' } }), { status: 304 })
    assert.deepEqual(
      server.hits.map(({ headers }) => headers['if-none-match']),
      [undefined, '"0"', '"1"', '"own"'],
    )
  })
})

test('a reply that came in time counts even if the JavaScript thread was busy', async (t) => {
  const script = async ({ Coordinator, url, blocker, require }) => {
    let now = 0
    const coord = new Coordinator({ clock: () => now })
    const call = coord.request({ lane: 'write', url: `${url}/held`, timeout: 1 })
    coord.request({ lane: 'write', url: `${url}/probe` })
    require('node:child_process').execFileSync(process.execPath, blocker)
    now = 1_000
    return (await call).data
  }
  assert.deepEqual(await inChild(script, await serveWhileBlocked(t, ['/'])), ['/'])
})
