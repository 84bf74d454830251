// A photo server on loopback: pages of metadata, thumbnails, and originals that can be resumed.

import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'

const PHOTOS = 2_000
const PAGE_SIZE = 50
const LATENCY = 25
const CHUNK = 256 * 1_024
const ORIGINAL = randomBytes(16 * CHUNK)
const SHA256 = createHash('sha256').update(ORIGINAL).digest('hex')

export async function startServer() {
  const pool = () => ({ calls: 0, open: 0, mostOpen: 0 })
  const counts = { metadata: pool(), thumbnails: pool(), originals: pool(), resumed: 0 }
  let hasDroppedOne = false

  /** Each gives the last of its body. */
  const routes = {
    metadata(page, _req, res) {
      const ids = Array.from({ length: PAGE_SIZE }, (_, index) => page * PAGE_SIZE + index)
      const photos = ids.map((id) => ({ id, bytes: ORIGINAL.length, sha256: SHA256 }))
      res.setHeader('content-type', 'application/json')
      return JSON.stringify({ pages: PHOTOS / PAGE_SIZE, photos })
    },
    thumbnails: () => Buffer.alloc(4_096),
    async originals(id, req, res) {
      const { length } = ORIGINAL
      const etag = `"${id}"`
      let at = req.headers['if-range'] === etag ? Number(/\d+/.exec(req.headers.range)) : 0
      if (at > 0) {
        counts.resumed++
        res.statusCode = 206
        res.setHeader('content-range', `bytes ${at}-${length - 1}/${length}`)
      }
      res.setHeader('etag', etag).setHeader('accept-ranges', 'bytes')
      res.setHeader('content-length', length - at)
      for (; at + CHUNK < length; at += CHUNK) {
        // One connection breaks half way, as some always do.
        if (at >= length / 2 && !hasDroppedOne) {
          hasDroppedOne = true
          return void res.socket.end()
        }
        res.write(ORIGINAL.subarray(at, at + CHUNK))
        await sleep(LATENCY)
      }
      return ORIGINAL.subarray(at)
    },
  }

  const server = createServer(async (req, res) => {
    const [, kind, id] = req.url.split('/')
    if (!Object.hasOwn(routes, kind)) return res.writeHead(404).end()
    const count = counts[kind]
    count.calls++
    count.mostOpen = Math.max(count.mostOpen, ++count.open)
    await sleep(LATENCY)
    const rest = await routes[kind](Number(id), req, res)
    count.open--
    if (rest !== undefined) res.end(rest)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    baseUrl: `http://127.0.0.1:${server.address().port}`,
    counts,
    close: () => server.close().closeAllConnections(),
  }
}
