// A host that does each kind of call once against its own server. It needs no test runner, so any runtime can run it.

const assert = require('node:assert/strict')
const { mkdtempSync, readFileSync, rmSync } = require('node:fs')
const { createServer } = require('node:http')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { Coordinator } = require('arkme-coordinator')

async function main(folder) {
  let hits = 0
  const server = createServer((req, res) => {
    hits += 1
    res.setHeader('content-type', 'application/json')
    res.end(JSON.stringify({ path: req.url }))
  })
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening))
  const coord = new Coordinator({ services: { chat: { baseUrl: `http://127.0.0.1:${server.address().port}` } } })
  const call = { lane: 'interactive-read', service: 'chat' }

  const read = () => coord.request({ ...call, key: 'timeline', ttl: 60_000, url: '/timeline' })
  const replies = [...(await Promise.all([read(), read()])), await read()]
  for (const { data } of replies) assert.deepEqual(data, { path: '/timeline' })
  assert.equal(replies.map(({ source }) => source).join(), 'network,joined,cache')
  assert.equal(hits, 1)

  assert.equal(await coord.run({ ...call, operation: async ({ attempt }) => attempt }), 1)

  const { body } = await coord.stream({ ...call, url: '/events' })
  assert.deepEqual(await new Response(body).json(), { path: '/events' })

  const { path } = await coord.download({ ...call, url: '/file', to: join(folder, 'file.json') })
  assert.equal(readFileSync(path, 'utf8'), '{"path":"/file"}')

  coord.close()
  server.close()
  console.log('request join cache run stream download')
}

const folder = mkdtempSync(join(tmpdir(), 'arkme-host-'))
main(folder).finally(() => rmSync(folder, { recursive: true }))
