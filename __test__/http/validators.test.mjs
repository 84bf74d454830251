import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { fakeTime, until } from '../support/coordinator.mjs'
import { builtIn, hurry, overBothTransports, temporaryFolder } from '../support/transports.mjs'

const TAGGED = { etag: '"1"', 'content-type': 'text/plain' }

/** `/latest` leads to each of `targets` in turn. */
const moving = (targets, handle) => (hit) =>
  hit.url === '/latest' ? hit.reply('', { status: 302, headers: { location: targets.shift() } }) : handle(hit)

const conditionally = ({ url, headers, reply }) =>
  headers['if-none-match'] === '"1"' ? reply('', { status: 304, headers: TAGGED }) : reply(url, { headers: TAGGED })

overBothTransports((connect) => {
  test("an entry is not renewed by another resource's 304", async (t) => {
    const { clock, advance } = fakeTime(t)
    const { request } = await connect(t, moving(['/a', '/b'], conditionally), { clock })
    assert.equal((await request('/latest', { key: 'k', ttl: 10 })).data, '/a')
    await advance(10)
    assert.equal((await request('/latest', { key: 'k', ttl: 10 })).data, '/b')
  })

  test("fresh sends the ETag, and a 304's headers replace the stored ones, for decode too", async (t) => {
    const handle = ({ headers, reply }, index) =>
      headers['if-none-match'] === '"1"'
        ? reply('', { status: 304, headers: { link: `page ${index}` } })
        : reply('body', { headers: { ...TAGGED, link: 'page 0', 'x-kept': 'yes' } })
    const { server, request } = await connect(t, handle)
    const call = { key: 'k', ttl: 60_000 }
    const decode = ({ data, headers }) => `${data}, ${headers.get('link')}`
    await request('/', call)
    const { status, data, headers } = await request('/', { ...call, fresh: true })
    assert.deepEqual([status, data, headers.get('link'), headers.get('x-kept')], [200, 'body', 'page 1', 'yes'])
    assert.equal((await request('/', { ...call, fresh: true, decode })).data, 'body, page 2')
    assert.equal((await request('/', { ...call, decode })).data, 'body, page 2')
    assert.equal(server.hits.length, 3)
  })

  test('an attempt that gains ground spends no retry, and one that gains none does', async (t) => {
    const { clock, advance } = fakeTime(t)
    const file = 'abcdefgh'
    for (const [steps, outcome] of [
      [[2, 2, 2, 2], file],
      [[2, 0, 0], 'ERR_NETWORK'],
    ]) {
      const { server, download } = await connect(t, undefined, { clock })
      const to = join(temporaryFolder(t), 'file')
      let received = 0
      const call = download('/', { to, retry: 1, timeout: Infinity, onProgress: (at) => ({ received } = at) }).then(
        () => readFileSync(to, 'utf8'),
        ({ code }) => code,
      )
      for (const [index, step] of steps.entries()) {
        const [{ res }, from] = [await hurry(advance, server.hit(index)), received]
        const range = from > 0 && { 'content-range': `bytes ${from}-7/8` }
        if (step > 0) res.writeHead(range ? 206 : 200, { ...TAGGED, 'content-length': 8 - from, ...range })
        if (step > 0) res.write(file.slice(from, from + step))
        await until(() => received === from + step)
        if (received < file.length) res.destroy()
      }
      assert.deepEqual([await call, server.hits.length], [outcome, steps.length])
    }
  })

  test('a download is not continued from another resource with the same ETag', async (t) => {
    const { clock, advance } = fakeTime(t)
    const serveFile = ({ url, headers, res, reply }) => {
      if (url === '/a') return res.writeHead(200, { ...TAGGED, 'content-length': 8 }).write('AAAA')
      if (headers.range === undefined) return reply('BBBBBBBB', { headers: TAGGED })
      reply('BBBB', { status: 206, headers: { ...TAGGED, 'content-range': 'bytes 4-7/8' } })
    }
    const { server, download } = await connect(t, moving(['/a', '/b'], serveFile), { clock })
    const to = join(temporaryFolder(t), 'file')
    let received = 0
    const call = download('/latest', { to, retry: 1, timeout: Infinity, onProgress: (at) => ({ received } = at) })
    await until(() => received === 4)
    server.hits[1].res.destroy()
    await hurry(advance, call)
    assert.equal(readFileSync(to, 'utf8'), 'BBBBBBBB')
  })
})

test('an entry behind a signed redirect is revalidated, whatever the query', async (t) => {
  const { clock, advance } = fakeTime(t)
  const { request } = await builtIn(t, moving(['/a?sign=1', '/a?sign=2'], conditionally), { clock })
  await request('/latest', { key: 'k', ttl: 10 })
  await advance(10)
  assert.equal((await request('/latest', { key: 'k', ttl: 10 })).data, '/a?sign=1')
})
