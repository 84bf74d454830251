// The rate-limited archive, and a Redis of the example's own. Both listen on loopback only.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createInterface } from 'node:readline'

export const ARCHIVE = { perSecond: 100, burst: 20 }

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server.address().port
}

export async function startArchive() {
  let [tokens, filledAt, refused] = [ARCHIVE.burst, performance.now(), 0]
  const server = createServer((_, res) => {
    const now = performance.now()
    tokens = Math.min(ARCHIVE.burst, tokens + ((now - filledAt) * ARCHIVE.perSecond) / 1_000)
    filledAt = now
    if (tokens < 1) {
      refused++
      return res.writeHead(429, { 'retry-after': 1 }).end()
    }
    tokens--
    res.end('a page of old messages')
  })
  return { baseUrl: `http://127.0.0.1:${await listen(server)}`, refused: () => refused, stop: () => server.close() }
}

export async function startRedis() {
  const placeholder = createServer()
  const port = await listen(placeholder)
  await once(placeholder.close(), 'close')
  const child = spawn('redis-server', ['--bind', '127.0.0.1', '--port', String(port), '--save', ''])
  await once(child, 'spawn').catch((cause) => {
    throw new Error('this example needs redis-server on the PATH; on Debian: apt-get install redis-server', { cause })
  })
  process.once('exit', () => child.kill())
  for await (const line of createInterface(child.stdout)) {
    if (line.includes('Ready to accept connections')) return { port, stop: () => child.kill() }
  }
  throw new Error('redis-server ended before it was ready')
}
