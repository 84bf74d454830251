// The `chromium` on PATH (or `CHROMIUM`), headless, driven by the DevTools protocol over a pipe.

import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--remote-debugging-pipe',
  '--window-size=1280,900',
  // Chromium will not start its sandbox as root.
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]

export async function launch() {
  const folder = mkdtempSync(join(tmpdir(), 'arkme-chromium-'))
  const stdio = ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']
  const child = spawn(process.env.CHROMIUM ?? 'chromium', [...FLAGS, `--user-data-dir=${folder}`], { stdio })
  await once(child, 'spawn').catch((cause) => {
    throw new Error('chromium is not installed; on Debian: apt-get install chromium', { cause })
  })
  const exited = once(child, 'exit')
  const { messages, send } = connect(child)
  let pages = 0

  /** `problems` lists the page's exceptions, blocked content and requests for URLs that do not begin with `own`. */
  async function visit(url, own = `${new URL(url).origin}/`) {
    const { targetId } = await send('Target.createTarget', { url: 'about:blank' })
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true })
    const command = (method, params) => send(method, params, sessionId)
    const loading = (method, params) =>
      Promise.all([once(messages, `${sessionId} Page.loadEventFired`), command(method, params)])
    const problems = []
    messages.on(`${sessionId} Runtime.exceptionThrown`, (problem) => problems.push(problem))
    messages.on(`${sessionId} Log.entryAdded`, ({ entry }) => problems.push(entry.text))
    messages.on(`${sessionId} Network.requestWillBeSent`, ({ request }) => {
      if (!request.url.startsWith(own)) problems.push(request.url)
    })
    for (const domain of ['Page', 'Runtime', 'Log', 'Network']) await command(`${domain}.enable`)
    await loading('Page.navigate', { url })

    async function evaluate(inPage, ...args) {
      const expression = `(${inPage})(...${JSON.stringify(args)})`
      const options = { expression, returnByValue: true, awaitPromise: true }
      const { result, exceptionDetails } = await command('Runtime.evaluate', options)
      if (exceptionDetails) throw new Error(result.description)
      return result.value
    }
    return {
      problems,
      evaluate,
      texts: (selector) =>
        evaluate((all) => [...document.querySelectorAll(all)].map((node) => node.textContent), selector),
      hover: (x, y) => command('Input.dispatchMouseEvent', { type: 'mouseMoved', x, y }),
      reload: () => loading('Page.reload'),
      close: () => send('Target.closeTarget', { targetId }),
      async screenshot(path) {
        await command('Page.bringToFront')
        writeFileSync(path, (await command('Page.captureScreenshot')).data, 'base64')
      },
    }
  }

  return {
    visit,
    open(html) {
      const path = join(folder, `${++pages}.html`)
      const url = pathToFileURL(path).href
      writeFileSync(path, html)
      return visit(url, url)
    },
    async close() {
      await Promise.race([send('Browser.close'), exited])
      await exited
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 })
    },
  }
}

function connect(child) {
  const messages = new EventEmitter()
  let unread = ''
  let lastId = 0
  child.stdio[4].setEncoding('utf8').on('data', (text) => {
    const parts = (unread + text).split('\0')
    unread = parts.pop()
    for (const { id, sessionId, method, params, result, error } of parts.map((part) => JSON.parse(part))) {
      if (id === undefined) messages.emit(`${sessionId} ${method}`, params)
      else messages.emit(`reply ${id}`, result, error)
    }
  })
  async function send(method, params, sessionId) {
    child.stdio[3].write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`)
    const [result, error] = await once(messages, `reply ${lastId}`)
    if (error) throw new Error(`${method}: ${error.message}`)
    return result
  }
  return { messages, send }
}
