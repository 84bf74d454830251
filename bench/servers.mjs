// nginx with the files that the rows read, the same at a distance, and a server that counts what is uploaded to it.

import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { startNginx } from '../__test__/support/daemons.mjs'
import { thumbnail, timeline } from './data.mjs'
import { atDistance } from './distance.mjs'

export async function startServers({ needsHugeFile }) {
  const nginx = await startNginx({
    http: `keepalive_requests 1000000000; open_file_cache max=100; gzip_static on; client_max_body_size 0;`,
    server: `error_page 405 =200 $uri;
      location /private/ { if ($http_authorization != "Bearer good") { return 401; } alias root/; }`,
  })
  const write = (name, content) => writeFileSync(join(nginx.root, name), content)
  for (const [name, bytes] of Object.entries({ '1k': 1e3, '100k': 1e5, '10m': 1e7 })) {
    write(`${name}.json`, JSON.stringify(timeline(bytes)))
  }
  write('100k-wide.json', JSON.stringify(timeline(1e5, ['谢谢', 'привет', '🙂'])))
  write('packed.json.gz', gzipSync(JSON.stringify(timeline(1e3))))
  write('32k.jpg', randomBytes(32 << 10))
  write('30k.jpg', thumbnail(0))
  write('64m.bin', randomBytes(64 << 20))
  const block = randomBytes(16 << 20)
  for (let count = 0; needsHugeFile && count < 64; count++) appendFileSync(join(nginx.root, '1g.bin'), block)
  const scratch = join(nginx.folder, 'scratch')
  mkdirSync(scratch)

  const sink = createServer((req, res) => {
    let bytes = 0
    req.on('data', (chunk) => (bytes += chunk.length))
    req.on('end', () => res.setHeader('content-type', 'application/json').end(String(bytes)))
  })
  await once(sink.listen(0, '127.0.0.1'), 'listening')
  const distant = await atDistance(nginx.urls.h2, 50)
  return {
    places: {
      ...nginx.urls,
      distant: distant.origin,
      sink: `http://127.0.0.1:${sink.address().port}`,
      root: nginx.root,
      scratch,
    },
    stop: () => Promise.all([distant.stop(), nginx.stop(), once(sink.close(), 'close')]),
  }
}
