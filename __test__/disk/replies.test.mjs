// HTTP replies on disk.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { track, until } from '../support/coordinator.mjs'
import { DAY, dump, KEPT, servedOnDisk } from '../support/disk.mjs'
import { listen } from '../support/events.mjs'
import { aborter, range, total } from '../support/scene.mjs'

const counting = (hit, index) => hit.reply({ index })
const typed = (type) => ({ headers: { 'content-type': type, 'x-note': 'caf\xe9' } })

for (const [name, body, type, data] of [
  ['JSON', '{"a":["é😀",1]}', 'application/json', { a: ['é😀', 1] }],
  [
    'big integers',
    '[9007199254740993,"9007199254740993"]',
    'application/json',
    [9007199254740993n, '9007199254740993'],
  ],
  ['text in another charset', Buffer.from('caf\xe9', 'latin1'), 'text/plain; charset=latin1', 'café'],
  ['text with two byte order marks', '\ufeff\ufeffa', 'text/plain', '\ufeffa'],
  ['bytes', Buffer.alloc(300_000, 'ab\xff'), 'image/png', Buffer.alloc(300_000, 'ab\xff')],
  ['nothing', '', 'text/plain', undefined],
]) {
  test(`${name} comes back in the next run, with its status and headers`, async (t) => {
    const { restart, request, server } = await servedOnDisk(t, (hit) =>
      hit.reply(Buffer.from(body), { status: 203, ...typed(type) }),
    )
    restart()
    const first = await request('/')
    restart()
    const [stored, cached] = [await request('/'), await request('/')]
    assert.deepEqual([first.data, stored.data, cached.data], [data, data, data])
    assert.deepEqual([stored.source, cached.source, stored.status, server.hits.length], ['disk', 'cache', 203, 1])
    assert.deepEqual([...stored.headers], [...first.headers])
  })
}

test('a look on disk takes no slot or token, works in a pause, and serves all who ask', async (t) => {
  const { restart, request } = await servedOnDisk(t, counting)
  restart()
  await request('/')
  const coord = restart()
  const { events } = listen(t)
  coord.pause()
  const replies = await Promise.all(range(3).map(() => request('/')))
  assert.deepEqual(
    replies.map(({ source, data }) => [source, data]),
    range(3).map(() => ['disk', { index: 0 }]),
  )
  assert.notEqual(replies[0].data, replies[1].data)
  assert.deepEqual([total(coord, 'started'), total(coord, 'cacheHits')], [0, 3])
  assert.deepEqual(
    events.map(({ type }) => type),
    ['pause', 'cache-hit', 'cache-hit', 'cache-hit'],
  )
})

test('an entry that memory has no room for is read from disk each time', async (t) => {
  const { restart, request } = await servedOnDisk(t, counting)
  restart({ cache: { maxEntries: 0 } })
  const sources = []
  for (let turn = 0; turn < 3; turn++) sources.push((await request('/')).source)
  assert.deepEqual(sources, ['network', 'disk', 'disk'])
})

test('ages go on across restarts, and each caller goes by its own ttl', async (t) => {
  const { restart, request, time } = await servedOnDisk(t, counting)
  restart()
  await request('/')
  time.now += DAY - 1
  restart()
  assert.equal((await request('/')).source, 'disk')
  time.now += 1
  assert.equal((await request('/')).source, 'network')
  time.now += 60_000
  restart()
  const replies = await Promise.all([request('/', { ttl: 60_000 }), request('/'), request('/', { fresh: true })])
  assert.deepEqual(
    replies.map(({ source, data }) => `${source} ${data.index}`),
    ['network 2', 'disk 1', 'joined 2'],
  )
})

test('an entry that is dated in the future has expired', async (t) => {
  const { restart, request, time } = await servedOnDisk(t, counting)
  restart()
  await request('/', { ttl: Infinity })
  time.now -= 60_000
  restart()
  assert.equal((await request('/', { ttl: Infinity })).source, 'network')
})

test('a clock that starts anew does not give an old entry its stale time again', async (t) => {
  const { restart, request, time } = await servedOnDisk(t, counting)
  const read = () => request('/', { ttl: 1, staleWhileRevalidate: 5 })
  restart()
  await read()
  // Six real milliseconds: from one run to the next, an entry also ages by the machine's own date.
  const storedBy = Date.now()
  await until(() => Date.now() > storedBy + 6)
  time.now = 0
  restart()
  assert.equal((await read()).source, 'network')
})

test('staleWhileRevalidate answers from disk, and stores the renewal', async (t) => {
  const { restart, request, time } = await servedOnDisk(t, counting)
  const read = () => request('/', { staleWhileRevalidate: DAY })
  restart()
  await read()
  time.now += DAY
  restart()
  assert.deepEqual(await read().then(({ source, data }) => [source, data.index]), ['stale', 0])
  await until(async () => (await read()).source === 'cache')
  restart()
  assert.deepEqual(await read().then(({ source, data }) => [source, data.index]), ['disk', 1])
})

for (const [name, prepare] of Object.entries({
  'a failure': () => {},
  'a pause': (coord) => coord.pause('api'),
  'a pause that begins while it is queued': (coord) => {
    coord.configure({ lanes: { open: { concurrency: 1 } } })
    track(coord.run({ lane: 'open', operation: () => new Promise(() => {}) }))
    void until(() => coord.stats().lanes.open.queued === 1).then(() => coord.pause('api'))
  },
})) {
  test(`staleIfError gives what is on disk in place of ${name}, until that is too old`, async (t) => {
    const { restart, request, time } = await servedOnDisk(t, (hit, index) =>
      hit.reply({}, { status: index ? 500 : 200 }),
    )
    const read = () => request('/', { staleIfError: DAY })
    restart()
    await read()
    time.now += 2 * DAY - 1
    prepare(restart(name === 'a failure' ? { cache: { maxEntries: 0 } } : {}))
    assert.equal((await read()).source, 'stale')
    time.now += 1
    restart()
    await assert.rejects(read(), { status: 500 })
  })
}

test('an open breaker and a full queue refuse only what the disk lacks', async (t) => {
  const breaker = { failures: 1 }
  const { restart, request } = await servedOnDisk(t, (hit, index) => hit.reply({}, { status: index ? 502 : 200 }), {
    breaker,
  })
  restart()
  await request('/')
  restart()
  await assert.rejects(request('/other'), { status: 502 })
  await assert.rejects(request('/other'), { code: 'ERR_SERVICE_DOWN', sent: false })
  assert.equal((await request('/')).source, 'disk')
  restart({ lanes: { open: { maxQueued: 0 } } }).pause()
  await assert.rejects(request('/other'), { code: 'ERR_QUEUE_FULL' })
  assert.equal((await request('/')).source, 'disk')
})

test('an old entry offers its ETag, and a 304 renews it on disk with the new headers', async (t) => {
  const { restart, request, time, server } = await servedOnDisk(t, (hit, index) => {
    const headers = { etag: '"v1"', 'x-seen': String(index) }
    hit.reply(index ? undefined : [1n << 60n].map(String), { status: index ? 304 : 200, headers })
  })
  restart()
  const { data } = await request('/')
  for (const seen of ['1', '2']) {
    time.now += 30 * DAY
    restart()
    assert.deepEqual((await Promise.all([request('/'), request('/')]))[1].data, data)
    restart()
    const reply = await request('/')
    assert.deepEqual([reply.source, reply.data, reply.headers.get('x-seen')], ['disk', data, seen])
  }
  assert.deepEqual(
    server.hits.map(({ headers }) => headers['if-none-match']),
    [undefined, '"v1"', '"v1"'],
  )
})

test('a reply is stored as it came, and not at all if decode refuses it', async (t) => {
  const { restart, request } = await servedOnDisk(t, counting)
  const decode = ({ data }) => (data.index += 10)
  restart()
  await assert.rejects(request('/', { decode: () => assert.fail('refused') }), /refused/)
  restart()
  assert.deepEqual(
    (await Promise.all([request('/', { decode }), request('/', { decode })])).map(({ data }) => data),
    [11, 11],
  )
  restart()
  assert.deepEqual([(await request('/', { decode })).data, (await request('/')).data], [11, { index: 1 }])
  restart()
  await assert.rejects(request('/', { maxBytes: 5 }), { code: 'ERR_BODY_TOO_LARGE' })
})

test('another request, form, lane, baseUrl or set of service headers is a miss', async (t) => {
  const { restart, request, server } = await servedOnDisk(t, counting)
  const api = { baseUrl: server.url, headers: { a: '1', b: '2' } }
  const sourceWith = async (service, url, call) => {
    restart({ services: { api: { ...api, ...service } }, lanes: { other: {} } })
    return (await request(url, { match: url === '/signed' ? 'key' : undefined, ...call })).source
  }
  for (const url of ['/', '/signed']) await sourceWith({}, url)
  assert.equal(await sourceWith({ headers: { B: '2', a: '1' } }, '/'), 'disk')
  assert.equal(await sourceWith({}, '/signed', { query: { signature: 2 } }), 'disk')
  for (const other of [
    [{}, '/?page=2'],
    [{}, '/', { as: 'text' }],
    [{}, '/', { lane: 'other' }],
    [{ headers: { a: '1', b: '3' } }, '/'],
    [{ baseUrl: `${server.url}/v2` }, '/signed'],
  ]) {
    assert.equal(await sourceWith(...other), 'network', JSON.stringify(other))
  }
})

test('a keyed asFetch persists', async (t) => {
  const { restart, server } = await servedOnDisk(t, counting)
  for (let turn = 0; turn < 2; turn++) {
    const response = await restart().asFetch({ ...KEPT, key: 'sdk' })(`${server.url}/a`)
    assert.deepEqual(
      [response.url, response.statusText, await response.json()],
      [`${server.url}/a`, 'OK', { index: 0 }],
    )
  }
})

test('a caller may leave while the disk is being asked', async (t) => {
  const { restart, request, server } = await servedOnDisk(t, counting)
  const coord = restart()
  const { signal, abort, reason } = aborter()
  const [left, stayed, alone] = [request('/', { signal }), request('/'), request('/alone', { signal })].map(track)
  abort()
  await stayed.done
  await coord.flush()
  assert.deepEqual([left.error, alone.error, stayed.value.data, server.hits.length], [reason, reason, { index: 0 }, 1])
})

for (const key of [undefined, false]) {
  test(`with ${key === false ? 'no key, no credentials or cookies' : 'a key, nothing'} can be read from the files`, async (t) => {
    const headers = { 'set-cookie': 'secret-cookie', etag: '"private-etag"' }
    const { restart, request, path, server } = await servedOnDisk(t, (hit) =>
      hit.reply({ a: 'private-body' }, { headers }),
    )
    const run = () => {
      const coord = restart({
        disk: key === false ? { key } : {},
        services: { api: { baseUrl: server.url, headers: { 'x-api-key': 'secret-service' } } },
      })
      coord.login('private-account', { services: ['api'], headers: { authorization: 'secret-token' } })
      coord.invalidate('private-prefix')
      return request('/private-url', { key: 'private-key', headers: { 'x-own': 'secret-own' } })
    }
    assert.equal((await run()).headers.get('set-cookie'), 'secret-cookie')
    const { source, headers: stored } = await run()
    assert.deepEqual([source, stored.get('set-cookie')], ['disk', null])
    assert.ok(dump(path).length > 0 && !dump(path).includes('secret-'))
    assert.ok(key === false || !dump(path).includes('private-'))
  })
}

test('JSON is stored when the first caller to persist comes after others have read it', async (t) => {
  const { restart, request } = await servedOnDisk(t, counting)
  restart()
  for (const persist of [false, false, true]) await request('/', { persist })
  restart()
  const { source, data } = await request('/')
  assert.deepEqual([source, data], ['disk', { index: 0 }])
})
