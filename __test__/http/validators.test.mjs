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
