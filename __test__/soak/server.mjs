// The soak's server, in a process of its own. It fails as each call asks, and counts the writes that arrive.

import { createServer } from 'node:http'
import { gzipSync } from 'node:zlib'

const arrivals = new Uint8Array(Number(process.argv[2]))
const PACKED = gzipSync('a'.repeat(20_000))

const server = createServer((req, res) => {
  const [, kind, id, fault] = req.url.split('/')
  const [account, expired] = req.headers.authorization?.split(' ') ?? []
  if (kind === 'arrivals') return res.end(arrivals)
  if (expired) return res.writeHead(401).end()
  if (kind === 'write') arrivals[id]++
  req.resume().on('end', () => {
    if (fault === 'reset') req.socket.resetAndDestroy()
    else if (fault === 'cut') res.writeHead(200, { 'content-length': 9 }).write('a', () => res.destroy())
    else if (fault === 'junk') res.writeHead(200, { 'content-encoding': 'gzip' }).end('not gzip at all')
    else if (fault === 'stall') res.write('a')
    else if (fault) res.writeHead(Number(fault), { 'retry-after': 0 }).end()
    else if (kind === 'file') res.writeHead(200, { 'content-encoding': 'gzip' }).end(PACKED)
    else res.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ id: Number(id), account }))
  })
})
server.listen(0, '127.0.0.1', () => process.send(server.address().port))
process.on('disconnect', () => process.exit())
