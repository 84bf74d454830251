import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { freePorts, startDaemon, startNginx } from '../support/daemons.mjs'
import { ca } from '../support/server.mjs'

async function startPeers(t, directives = '') {
  const nginx = await startNginx()
  t.after(() => nginx.stop())
  writeFileSync(join(nginx.root, 'data.json'), '[1]')
  const [port] = await freePorts(1)
  const proxy = await startDaemon('tinyproxy', port, (folder) => {
    const lines = [`Port ${port}`, 'Listen 127.0.0.1', 'Timeout 60', `LogFile "${folder}/log"`, 'LogLevel Connect']
    writeFileSync(join(folder, 'conf'), [...lines, directives, ''].join('\n'))
    return ['-d', '-c', join(folder, 'conf')]
  })
  t.after(() => proxy.stop())
  return {
    urls: nginx.urls,
    log: () => readFileSync(join(proxy.folder, 'log'), 'utf8'),
    get(origin, login = '') {
      const coord = openCoordinator(t, { network: { ca, proxy: `http://${login}127.0.0.1:${port}` } })
      return coord.request({ lane: 'open', url: `${origin}/data.json` })
    },
  }
}

test('HTTP, HTTPS and HTTP/2 go through the proxy', async (t) => {
  const { urls, get, log } = await startPeers(t)
  assert.match((await get(urls.http)).headers.get('via'), /tinyproxy/)
  for (const origin of [urls.https, urls.h2]) {
    assert.deepEqual((await get(origin)).data, [1])
    await until(() => log().includes(`CONNECT ${new URL(origin).host}`))
  }
})

test('a proxy with a password takes the right one, and its refusal is clear and holds none', async (t) => {
  const { urls, get } = await startPeers(t, 'BasicAuth me secret')
  for (const origin of Object.values(urls)) assert.deepEqual((await get(origin, 'me:secret@')).data, [1])
  for (const login of ['', 'me:wrong-secret@']) {
    const error = await get(urls.https, login).catch((error) => error)
    assert.deepEqual([error.code, error.sent], ['ERR_NETWORK', false])
    assert.match(error.message, /proxy/)
    assert.doesNotMatch(error.message, /secret/)
  }
})
