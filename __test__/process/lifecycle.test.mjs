import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import * as imported from 'arkme-coordinator'
import { inChild, needsLinux } from '../support/child.mjs'
import { serve } from '../support/server.mjs'
import { flood, overBothTransports, temporaryFolder } from '../support/transports.mjs'

test('import and require give the same classes', () => {
  const required = createRequire(import.meta.url)('arkme-coordinator')
  assert.deepEqual(Object.keys(required).sort(), ['Coordinator', 'CoordinatorError', 'HttpError', 'mediaPools'])
  for (const name of Object.keys(required)) assert.equal(imported[name], required[name])
})

test('entries, a pause, an open connection and an unread stream do not keep Node alive', async (t) => {
  const server = await serve(t, (hit) => (hit.url === '/' ? hit.reply([1]) : hit.res.write('a')))
  const script = async ({ Coordinator, url }) => {
    const coord = (globalThis.kept = new Coordinator())
    globalThis.unread = await coord.stream({ url: `${url}/stream` })
    const { data } = await coord.request({ lane: 'image', url, key: 'k', ttl: 1e9 })
    coord.pause(undefined, 1e9)
    return data
  }
  assert.deepEqual(await inChild(script, { url: server.url }), [1])
})

test('a call keeps Node alive while it is paused, running, backing off or being read', async (t) => {
  const server = await serve(t, ({ res, reply }, index) => {
    if (index === 0) return reply('', { status: 500 })
    if (index === 1) return res.write('a')
    server.hits[1].res.end('b')
    reply()
  })
  const script = async ({ Coordinator, url }) => {
    const coord = new Coordinator()
    // Real time, since it is the real timers that must keep Node alive.
    coord.pause(undefined, 100)
    setInterval(globalThis.gc, 20).unref()
    const { body } = await coord.stream({ lane: 'image', url, retry: 1 })
    // This timer cannot keep Node alive, so it asks for the body's end only if the read has.
    setTimeout(() => fetch(url), 20).unref()
    return new Response(body).text()
  }
  assert.equal(await inChild(script, { url: server.url }), 'ab')
})

overBothTransports((connect) => {
  for (const [end, code] of [
    ['close', 'ERR_CLOSED'],
    ['logout', 'ERR_STALE_ACCOUNT'],
  ]) {
    test(`${end} rejects calls that are running, joined, backing off and queued, and says which were sent`, async (t) => {
      const handle = (hit) => hit.url === '/fails' && hit.reply({}, { status: 500 })
      const { server, coord, request } = await connect(t, handle, { service: { concurrency: 2 }, clock: () => 0 })
      const account = coord.login('a')
      const calls = []
      await new Promise((classify) => calls.push(request('/fails', { retry: 1, classify })))
      calls.push(request('/', { key: 'k' }), request('/', { key: 'k' }), request('/'))
      const { closed } = await server.hit(1)
      coord[end]()
      calls.push(request('/', { scope: account }))
      const errors = await Promise.all(calls.map((call) => call.catch((error) => [error.code, error.sent])))
      assert.deepEqual(
        errors,
        [true, true, true, false, false].map((sent) => [code, sent]),
      )
      await closed
      assert.equal(server.hits.length, 2)
    })
  }
})

test('a forgotten coordinator is collected with its entries, and its connection closes', async (t) => {
  const server = await serve(t, (hit) => hit.reply(server.sockets.map(({ destroyed }) => destroyed)))
  const script = async ({ Coordinator, url, require }) => {
    const use = async (coord) => {
      coord.login('a', { services: [], headers: {}, refresh: () => ({ a: typeof coord }) })
      const { data } = await coord.request({ lane: 'image', url, key: 'k', ttl: 1e9, copy: false })
      coord.pause('any', 1e9)
      return [new WeakRef(coord), new WeakRef(data)]
    }
    const references = await use(new Coordinator())
    const isClosed = async () => (await new Coordinator().request({ lane: 'image', url })).data[0]
    for (let round = 0; round < 1_000; round++) {
      await require('node:timers/promises').setImmediate()
      globalThis.gc()
      if (references.every((reference) => reference.deref() === undefined) && (await isClosed())) return 'collected'
    }
  }
  assert.equal(await inChild(script, { url: server.url }), 'collected')
})

test(
  '10,000 coordinators made and dropped leave no memory, thread or socket behind',
  needsLinux('/proc'),
  async (t) => {
    const server = await serve(t, (hit) => hit.reply([1]))
    const script = async ({ Coordinator, url, require }) => {
      const { readdirSync } = require('node:fs')
      const samples = []
      for (let round = 0; round < 20; round++) {
        for (let count = 0; count < 500; count++) {
          const call = { lane: 'image', key: 'k'.repeat(10_000), ttl: 1e9 }
          await (count < 10
            ? new Coordinator().request({ ...call, url })
            : new Coordinator().run({ ...call, operation: Date }))
        }
        for (let pass = 0; pass < 2; pass++) await require('node:timers/promises').setImmediate().then(globalThis.gc)
        const [threads, files] = ['task', 'fd'].map((name) => readdirSync(`/proc/self/${name}`).length)
        samples.push({ threads, files, memory: process.memoryUsage.rss() })
      }
      return [samples[4], samples.at(-1)]
    }
    const [warm, last] = await inChild(script, { url: server.url })
    assert.equal(last.threads, warm.threads)
    assert.ok(last.files < warm.files + 30 && last.memory < warm.memory + (40 << 20), JSON.stringify({ warm, last }))
  },
)

test('100 workers terminated mid-request leave no thread, socket or file, and Node goes on', async (t) => {
  const server = await serve(t, (hit) => (hit.url === '/' ? hit.reply([1]) : hit.res.write('a')))
  const folder = temporaryFolder(t)
  const script = async ({ Coordinator, url, to, require }) => {
    const { Worker } = require('node:worker_threads')
    const { once } = require('node:events')
    const { readdirSync } = require('node:fs')
    const source = `
      const { parentPort, workerData: { url, to } } = require('node:worker_threads')
      const coord = new (require('arkme-coordinator').Coordinator)({ lanes: { open: {} }, defaultService: { startsPerSecond: Infinity } })
      const again = () => coord.request({ lane: 'open', url }).then(again)
      coord.download({ lane: 'open', url: url + '/held', to, onProgress: () => parentPort.postMessage(0) })
      coord.request({ lane: 'open', url: url + '/held' })
      again(), again()`
    const terminateOne = async () => {
      const worker = new Worker(source, { eval: true, workerData: { url, to } })
      await once(worker, 'message')
      await worker.terminate()
    }
    const coord = new Coordinator()
    const count = async () => {
      await coord.request({ lane: 'write', url })
      // Only Linux lets threads and sockets be counted.
      return ['task', 'fd'].map((name) => (process.platform === 'linux' ? readdirSync(`/proc/self/${name}`).length : 0))
    }
    await terminateOne()
    const before = await count()
    for (let round = 0; round < 50; round++) await Promise.all([terminateOne(), terminateOne()])
    return [before, await count()]
  }
  const [before, after] = await inChild(script, { url: server.url, to: join(folder, 'file') })
  assert.ok(after[0] <= before[0] + 2 && after[1] <= before[1] + 2, `${before} became ${after}`)
  assert.deepEqual(readdirSync(folder), [])
})

test('process.exit or an uncaught error mid-download leaves no file, also from a worker', async (t) => {
  const server = await serve(t, ({ res }) => flood(res))
  const folder = temporaryFolder(t)
  const script = ({ url, to, way, require }) => {
    const begin = (onProgress) => `new (require('arkme-coordinator').Coordinator)().download({
      ...${JSON.stringify({ lane: 'image', url, to })}, onProgress: ({ received }) => received > 0 && ${onProgress} })`
    const { Worker } = require('node:worker_threads')
    process.on('exit', () => way === 'throw' && (process.exitCode = 0))
    if (way === 'worker') {
      new Worker(begin("require('node:worker_threads').parentPort.postMessage(0)"), { eval: true }).on(
        'message',
        process.exit,
      )
    } else {
      new Function('require', begin(way === 'exit' ? 'process.exit()' : 'setImmediate(() => { throw 1 })'))(require)
    }
  }
  for (const way of ['exit', 'throw', 'worker']) {
    await inChild(script, { url: server.url, to: join(folder, 'file'), way })
    assert.deepEqual(readdirSync(folder), [], way)
  }
  assert.equal(server.hits.length, 3)
})
