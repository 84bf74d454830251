import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fakeTime, settle, track, until } from '../support/coordinator.mjs'
import { builtIn, hurry, overBothTransports } from '../support/transports.mjs'

const KEYED = { lane: 'open', key: 'sdk', ttl: 1_000 }
const EVENTS = { 'content-type': 'Text/Event-Stream; charset=utf-8' }
const count = (hit, index) => hit.reply(String(index))
const textOf = async (call) => (await call).text()

overBothTransports((connect, { isNodeFetch }) => {
  test('equal requests share one reply, and each caller gets a Response of its own', async (t) => {
    const { server, coord } = await connect(t)
    const fetch = coord.asFetch(KEYED)
    const calls = [fetch(`${server.url}/a?x=1&y=2`), fetch(new Request(`${server.url}/a?y=2&x=1`))]
    ;(await server.hit(0)).reply('abc', { status: 201, headers: { link: '</2>' } })
    for (const response of [...(await Promise.all(calls)), await fetch(`${server.url}/a?x=1&y=2`)]) {
      assert.deepEqual([response.status, response.statusText, response.headers.get('link')], [201, 'Created', '</2>'])
      const { value } = await response.body.getReader().read()
      assert.equal(Buffer.from(value).toString(), 'abc')
      value.fill(0)
    }
    assert.equal(server.hits.length, 1)
  })

  test('one key serves a whole client: other URLs, other headers and writes go out', async (t) => {
    const { server, coord } = await connect(t, count)
    const fetch = coord.asFetch(KEYED)
    const texts = []
    for (const [path, init] of [
      ['/a'],
      ['/b'],
      ['/a', { headers: { authorization: 'other' } }],
      ['/a', { method: 'POST', body: 'x' }],
      ['/a', { method: 'POST', body: 'x' }],
      ['/a', { method: 'DELETE' }],
      ['/a', { method: 'HEAD' }],
      ['/a', { method: 'head' }],
      ['/a'],
    ]) {
      texts.push(await textOf(fetch(server.url + path, init)))
    }
    assert.deepEqual([texts, server.hits.length], [['0', '1', '2', '3', '4', '5', '', '', '0'], 7])
  })

  test('an old entry is revalidated by its ETag, and served when the server fails', async (t) => {
    const { clock, advance } = fakeTime(t)
    const replies = [
      ['body', { headers: { etag: '"1"', link: 'old' } }],
      ['', { status: 304, headers: { link: 'new' } }],
      ['down', { status: 500 }],
    ]
    const { server, coord } = await connect(t, (hit, index) => hit.reply(...replies[index]), { clock })
    const fetch = coord.asFetch({ ...KEYED, staleIfError: 5_000 })
    for (const link of ['old', 'new', 'new']) {
      const response = await fetch(server.url)
      assert.deepEqual([response.status, response.headers.get('link'), await response.text()], [200, link, 'body'])
      await advance(1_000)
    }
    const { 'if-none-match': etag, pragma } = server.hits[1].headers
    assert.deepEqual([etag, pragma, server.hits.length], ['"1"', isNodeFetch ? 'no-cache' : undefined, 3])
  })

  test('a stream of events goes to its first caller, and those who had joined send their own', async (t) => {
    const { server, coord } = await connect(t)
    const fetch = coord.asFetch(KEYED)
    const calls = [fetch(server.url), fetch(server.url), fetch(server.url)]
    const readers = []
    for (let index = 0; index < 4; index++) {
      if (index === 3) calls.push(fetch(server.url))
      ;(await server.hit(index)).res.writeHead(200, EVENTS).write(String(index))
    }
    for (const call of calls) readers.push((await call).body.getReader())
    const first = await Promise.all(readers.map(async (reader) => Buffer.from((await reader.read()).value).toString()))
    assert.deepEqual([first[0], first.toSorted()], ['0', ['0', '1', '2', '3']])
    for (const { res } of server.hits) res.end()
    for (const reader of readers) assert.ok((await reader.read()).done)
    assert.equal(coord.stats().cache.entries, 0)
  })

  test('a failure is shared and resolves for each caller, and only a cooldown keeps it', async (t) => {
    const { server, coord } = await connect(t, (hit, index) => hit.reply(`no ${index}`, { status: 404 }))
    const [plain, cooled] = [coord.asFetch(KEYED), coord.asFetch({ ...KEYED, cooldown: 60_000 })]
    const shared = await Promise.all([plain(server.url), plain(server.url)])
    const all = [...shared, await cooled(server.url), await cooled(server.url)]
    const seen = await Promise.all(all.map(async (response) => `${response.status} ${await response.text()}`))
    assert.deepEqual(seen, ['404 no 0', '404 no 0', '404 no 1', '404 no 1'])
  })
})

test('the function form sees each request and chooses for it', async (t) => {
  const { server, coord } = await builtIn(t, count)
  const seen = []
  const fetch = coord.asFetch(({ method, url, headers, ...rest }) => {
    seen.push([method, url.pathname, headers.get('x-a'), rest])
    return rest.body?.includes('query') ? KEYED : { lane: 'write', invalidates: ['sdk'] }
  })
  const post = (body) => [`${server.url}/graphql`, { method: 'post', body, headers: { 'x-a': '1' } }]
  const texts = []
  for (const args of [post('query'), [new Request(...post('query'))], post(new Uint8Array(1)), post('query')]) {
    texts.push(await textOf(fetch(...args)))
  }
  assert.deepEqual(texts, ['0', '0', '1', '2'])
  const query = ['POST', '/graphql', '1', { body: 'query' }]
  assert.deepEqual(seen, [query, query, ['POST', '/graphql', '1', {}], query])
})

test('bad options are refused, at once where that can be', async (t) => {
  const { server, coord } = await builtIn(t, count)
  for (const options of [{ signal: AbortSignal.abort() }, { ttl: 5 }, { match: 'url' }, { url: '/' }, null]) {
    assert.throws(() => coord.asFetch(options), TypeError)
    await assert.rejects(coord.asFetch(() => options)(server.url), TypeError)
  }
  await assert.rejects(coord.asFetch(async () => ({}))(server.url), /given at once/)
  await assert.rejects(coord.asFetch(() => KEYED)(server.url, { method: 'PUT' }), /mutation/)
  assert.equal(server.hits.length, 0)
})

test("cache: 'no-store' passes the entry by, and 'reload' and 'no-cache' replace it", async (t) => {
  const { server, coord } = await builtIn(t, count)
  const fetch = coord.asFetch(KEYED)
  const texts = []
  for (const cache of ['default', 'no-store', 'default', 'reload', 'force-cache', 'no-cache', 'default']) {
    texts.push(await textOf(fetch(server.url, { cache })))
  }
  assert.deepEqual(texts, ['0', '1', '0', '2', '2', '3', '3'])
})

test('staleWhileRevalidate answers at once, and a renewal that turns into a stream of events is ended', async (t) => {
  const { clock, advance } = fakeTime(t)
  const handle = (hit, index) => (index === 0 ? hit.reply('old') : hit.res.writeHead(200, EVENTS).write('a'))
  const { server, coord } = await builtIn(t, handle, { clock })
  const fetch = coord.asFetch({ ...KEYED, staleWhileRevalidate: 5_000 })
  await fetch(server.url)
  await advance(1_000)
  assert.equal(await textOf(fetch(server.url)), 'old')
  await (
    await server.hit(1)
  ).closed
  assert.equal(coord.stats().lanes.open.running, 0)
  assert.equal(await textOf(fetch(server.url)), 'old')
})

test('an abort spares those who share the reply, and a logout ends a body that is still unread', async (t) => {
  const { server, coord } = await builtIn(t)
  coord.login('a')
  const [fetch, controller] = [coord.asFetch(KEYED), new AbortController()]
  const [leaving, staying] = [fetch(server.url, { signal: controller.signal }), fetch(server.url)]
  const hit = await server.hit(0)
  controller.abort()
  await assert.rejects(leaving, { name: 'AbortError' })
  hit.reply('mine')
  assert.equal(await textOf(staying), 'mine')
  const unread = await fetch(server.url)
  coord.logout()
  await assert.rejects(unread.text(), { code: 'ERR_STALE_ACCOUNT' })
})

test("maxBytes is each caller's own, also on a hit, and binds a stream of events only when it is given", async (t) => {
  const large = Buffer.alloc((64 << 20) + 1)
  const { server, coord } = await builtIn(t, (hit) =>
    hit.url === '/' ? hit.reply('abc') : hit.reply(large, { headers: hit.url === '/events' ? EVENTS : {} }),
  )
  const [plain, limited] = [coord.asFetch(KEYED), coord.asFetch({ ...KEYED, maxBytes: 2 })]
  await plain(server.url)
  for (const call of [
    () => limited(server.url),
    () => limited(`${server.url}/events`),
    () => plain(`${server.url}/big`),
  ]) {
    await assert.rejects(call(), { code: 'ERR_BODY_TOO_LARGE' })
  }
  assert.equal((await (await plain(`${server.url}/events`)).arrayBuffer()).byteLength, large.length)
})

test('the timeout is 300 s without progress, also for a reply that is read whole', async (t) => {
  const { clock, advance } = fakeTime(t)
  let body
  const fetch = async () => new Response(new ReadableStream({ start: (controller) => (body = controller) }))
  const { server, coord } = await builtIn(t, undefined, { clock, service: { fetch } })
  const call = track(coord.asFetch(KEYED)(server.url))
  await until(() => body)
  for (let step = 0; step < 3; step++) {
    await advance(299_000)
    body.enqueue(new Uint8Array(1))
    await settle()
  }
  assert.equal(call.state, 'pending')
  await advance(300_000)
  assert.deepEqual([call.error.message, call.error.code], ['fetch failed', 'ERR_TIMEOUT'])
})

test('with retry, a status that is still a failure at the end resolves, and classify sees each', async (t) => {
  const { clock, advance } = fakeTime(t)
  const { server, coord } = await builtIn(t, (hit, index) => hit.reply([index], { status: 500 }), { clock })
  const seen = []
  const fetch = coord.asFetch({
    lane: 'open',
    retry: 2,
    timeout: Infinity,
    classify: ({ data }) => void seen.push(data),
  })
  const response = await hurry(advance, fetch(server.url, { method: 'POST', body: 'x' }))
  assert.deepEqual([response.status, await response.json(), seen], [500, [2], [[0], [1], [2]]])
})
