// Runs the files of docs/electron.md: main.ts here, and the others in Chromium. A WebSocket stands in for the pipe
// between Electron's processes.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { after, test } from 'node:test'
import { build } from 'esbuild'
import { WebSocketServer } from 'ws'
import { until } from '../support/coordinator.mjs'
import * as electron from '../support/electron/index.mjs'
import { inMain } from '../support/electron/ports.mjs'
import { setUpFiles } from '../support/electron/set-up.mjs'
import { checkout } from '../support/project.mjs'
import { serve } from '../support/server.mjs'
import { launch } from './chromium.mjs'

const browser = await launch()
after(() => browser.close())

async function bundle(entry, files, options) {
  const sources = { ...setUpFiles, ...files }
  const setup = ({ onResolve, onLoad }) => {
    onResolve({ filter: /^(\.\/[\w-]+\.js|electron)$/ }, ({ path, namespace }) => {
      const name = path.replace(/^\.\/(.*)\.js$/, '$1.ts')
      return namespace !== 'file' && name in sources ? { path: name, namespace: 'docs' } : undefined
    })
    onLoad({ filter: /./, namespace: 'docs' }, ({ path }) => ({
      contents: sources[path],
      loader: 'ts',
      resolveDir: checkout,
    }))
  }
  const stdin = { contents: entry, resolveDir: checkout }
  return (await build({ stdin, bundle: true, write: false, plugins: [{ name: 'docs', setup }], ...options }))
    .outputFiles[0].text
}

async function openPage(t, scripts) {
  const html = '<link rel="icon" href="data:,"><main></main><script src="/page.js"></script>'
  const typeOf = (url) => ({ 'content-type': url in scripts ? 'text/javascript' : 'text/html' })
  const site = await serve(t, ({ url, reply }) => reply(scripts[url] ?? html, { headers: typeOf(url) }))
  const tab = await browser.visit(site.url)
  t.after(tab.close)
  return tab
}

/** Reads of chat 0 get no answer. */
async function startApp(t) {
  const chats = { 1: ['one'], 2: ['two'] }
  const api = await serve(t, ({ url, body, reply }) => {
    if (url === '/api/send') return reply(chats[JSON.parse(body).chatId].push(JSON.parse(body).text))
    const chatId = new URL(url, 'http://localhost').searchParams.get('chatId')
    if (chatId !== '0') reply(chats[chatId] ?? {}, { status: chatId in chats ? 200 : 404 })
  })
  const code = await bundle(`import './main.js'`, {}, { platform: 'node', external: ['electron', 'arkme-coordinator'] })
  const require = (name) => (name === 'electron' ? electron : createRequire(import.meta.url)(name))
  new Function('require', '__dirname', code.replace('https://chat.example.com', api.url))(require, '.')
  const [, { webContents }] = await once(electron.app, 'browser-window-created')
  t.after(() => electron.app.emit('will-quit'))

  const pipes = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  await once(pipes, 'listening')
  t.after(() => pipes.close())
  pipes.on('connection', (socket, { url }) => {
    const { port1, port2 } = new MessageChannel()
    socket.on('message', (text) => port1.postMessage(JSON.parse(text))).on('close', () => port1.close())
    port1.on('message', (message) => socket.send(JSON.stringify(message)))
    webContents.ipc.emit(url.slice(1), { ports: [inMain(port2)] })
  })
  const inRenderer = `export const ipcRenderer = {
    postMessage(channel, _message, [port]) {
      const socket = new WebSocket('ws://127.0.0.1:${pipes.address().port}/' + channel)
      socket.onmessage = ({ data }) => port.postMessage(JSON.parse(data))
      socket.onopen = () => (port.onmessage = ({ data }) => socket.send(JSON.stringify(data)))
    },
  }`

  async function openWindow(script) {
    const entry = `import './preload.js'; import { client } from './client.js'; globalThis.client = client; ${script}`
    const window = await openPage(t, { '/page.js': await bundle(entry, { electron: inRenderer }) })
    const shows = (text) => until(async () => (await window.texts('main'))[0] === text)
    const send = (chatId, text) => window.evaluate((...args) => client.call('send', args), chatId, text)
    return { ...window, shows, send }
  }
  const readsOf = (chatId) => api.hits.filter(({ url }) => url.endsWith(`chatId=${chatId}`))
  return { openWindow, readsOf }
}

const RECIPES = {
  React: `
    import { createElement, StrictMode } from 'react'
    import { createRoot } from 'react-dom/client'
    import { useWatch } from './use-watch.js'
    function Chat({ chatId }) {
      const { data, error } = useWatch('timeline', [chatId])
      return error ? error.name + ' ' + error.status : data?.join()
    }
    const root = createRoot(document.querySelector('main'))
    globalThis.show = (chatId) => root.render(createElement(StrictMode, {}, createElement(Chat, { chatId })))`,
  'TanStack Query': `
    import { QueryObserver } from '@tanstack/query-core'
    import { queryClient, watched } from './queries.js'
    let stop
    globalThis.show = (chatId) => {
      stop?.()
      stop = new QueryObserver(queryClient, watched('timeline', [chatId])).subscribe(({ data, error }) => {
        document.querySelector('main').textContent = error ? error.name + ' ' + error.status : data?.join()
      })
    }`,
}

for (const [name, script] of Object.entries(RECIPES)) {
  test(`with ${name}, a window follows what it shows, and stops following what it has left`, async (t) => {
    const { openWindow, readsOf } = await startApp(t)
    const [reader, writer] = [await openWindow(script), await openWindow('')]
    const show = (chatId) => reader.evaluate((chatId) => show(chatId), chatId)
    await show(1)
    await reader.shows('one')
    await writer.send(1, 'hello')
    await reader.shows('one,hello')

    await show(2)
    await reader.shows('two')
    await writer.send(1, 'unseen')
    await writer.send(2, 'seen')
    await reader.shows('two,seen')
    assert.equal(readsOf(1).length, 2)
    await show(1)
    await reader.shows('one,hello,unseen')

    await show(3)
    await reader.shows('HttpError 404')
    await show(0)
    await until(() => readsOf(0).length > 0)
    assert.deepEqual([...reader.problems, ...writer.problems], [])
    await reader.reload()
    await Promise.all(readsOf(0).map(({ closed }) => closed))
  })
}

test('a web worker is a port at both ends, and goes on after its client closes', async (t) => {
  // The coordinator cannot run in a browser, and the port needs only this much of it.
  const page = `import { expose } from 'arkme-coordinator/port'
    const worker = new Worker('/worker.js')
    expose({ run: async ({ operation }) => operation({}) }, worker, { echo: (_context, value) => value })
    globalThis.heard = new Promise((resolve) => worker.addEventListener('message', ({ data }) => data.said && resolve(data.said)))`
  const worker = `import { connect } from 'arkme-coordinator/port'
    const client = connect(self)
    client.call('echo', [new Map([[1n, Uint8Array.of(7)]])]).then((map) => {
      client.close()
      setTimeout(() => postMessage({ said: map.get(1n)[0] }))
    })`
  const tab = await openPage(t, { '/page.js': await bundle(page), '/worker.js': await bundle(worker) })
  assert.equal(await tab.evaluate(() => heard), 7)
})
