// Serves the page on loopback, and gives each tab's WebSocket as a port.

import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'
import { WebSocketServer } from 'ws'
import { socketPort } from './socket-port.mjs'

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url))
const script = buildSync({ entryPoints: [pathOf('page.mjs')], bundle: true, format: 'esm', write: false })
const FILES = new Map([
  ['/', ['text/html', readFileSync(pathOf('page.html'))]],
  ['/page.css', ['text/css', readFileSync(pathOf('page.css'))]],
  ['/page.js', ['text/javascript', script.outputFiles[0].text]],
])
const POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"

export async function servePage(onPort) {
  const server = createServer((request, response) => {
    const [type, body] = FILES.get(request.url.split('?')[0]) ?? []
    if (body === undefined) return response.writeHead(404).end()
    response.writeHead(200, { 'content-type': `${type}; charset=utf-8`, 'content-security-policy': POLICY }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const origin = `http://127.0.0.1:${server.address().port}`

  // A page from anywhere may open a WebSocket to loopback, but it cannot hide where it is from.
  const verifyClient = (client) => client.origin === origin
  new WebSocketServer({ server, verifyClient, maxPayload: 1 << 20 }).on('connection', (socket) =>
    onPort(socketPort(socket)),
  )
  return origin
}
