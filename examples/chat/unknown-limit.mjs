// An archive server whose limit no host is told. Like many APIs, it says in each reply what is left.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { Coordinator } from 'arkme-coordinator'

export const ARCHIVE = { pages: 90, perSecond: 30 }
const AT_ONCE = 10

export async function exportArchive(host) {
  let window = { used: 0, end: 0 }
  let refused = 0
  const server = createServer((req, res) => {
    const now = performance.now()
    if (now >= window.end) window = { used: 0, end: now + 1_000 }
    const left = ARCHIVE.perSecond - ++window.used
    const seconds = Math.ceil((window.end - now) / 1_000)
    res.setHeader('ratelimit', `limit=${ARCHIVE.perSecond}, remaining=${Math.max(0, left)}, reset=${seconds}`)
    if (left >= 0) return res.end('a page of old messages')
    refused++
    res.writeHead(429, { 'retry-after': seconds }).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const urls = Array.from(
    { length: ARCHIVE.pages },
    (_, page) => `http://127.0.0.1:${server.address().port}/?p=${page}`,
  )
  const began = performance.now()
  const report = await host(urls)
  server.close().closeAllConnections()
  return { ...report, refused, total: performance.now() - began }
}

export async function withFetch(urls) {
  async function work() {
    while (urls.length > 0) {
      const url = urls.pop()
      const response = await fetch(url)
      await response.text()
      if (response.status !== 429) continue
      await sleep(response.headers.get('retry-after') * 1_000)
      urls.push(url)
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work))
}

export async function withCoordinator(urls) {
  const coord = new Coordinator({
    lanes: { export: { concurrency: AT_ONCE } },
    services: { archive: { concurrency: Infinity, startsPerSecond: Infinity, burst: Infinity } },
  })
  await Promise.all(urls.map((url) => coord.request({ lane: 'export', service: 'archive', url, retry: 3 })))
  return { learnedLimit: coord.stats().services.archive.quotas.requests.limit }
}
