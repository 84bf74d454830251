import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { createServer } from 'node:tls'
import { inChild, needsLinux } from '../support/child.mjs'
import { ca, certificate, serve, serveTcp } from '../support/server.mjs'

/** Takes connections, and reads next to nothing from them. */
async function serveDeaf(t, scheme) {
  if (scheme === 'http') return (await serveTcp(t, (socket) => socket.pause())).url
  const server = createServer({ cert: certificate('localhost.pem'), key: certificate('localhost.key') }, (socket) => {
    socket.on('error', () => {}).pause()
    t.after(() => socket.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  return `https://127.0.0.1:${server.address().port}`
}

for (const scheme of ['http', 'https']) {
  test(
    `an ${scheme} upload that the server does not read leaves no socket, however it ends`,
    needsLinux('/proc'),
    async (t) => {
      const script = async ({ Coordinator, url, otherUrl, unlimited, ca, require }) => {
        const { readFileSync } = require('node:fs')
        const port = `:${Number(new URL(url).port).toString(16).toUpperCase().padStart(4, '0')}`
        // Each socket to that port which a process still holds. Timer 4 probes a peer that has no room left.
        const sockets = () =>
          readFileSync('/proc/self/net/tcp', 'utf8')
            .split('\n')
            .map((line) => line.trim().split(/\s+/))
            .filter((fields) => fields[2]?.endsWith(port) && fields[9] !== '0')
            .map((fields) => ({ unsent: parseInt(fields[4], 16), isPeerFull: parseInt(fields[5], 16) === 4 }))
        const other = new Coordinator({ lanes: { open: unlimited }, defaultService: unlimited })
        // In a round trip both threads get their turns, so an upload that could go on has done so.
        const letRun = () => other.request({ lane: 'open', url: otherUrl })
        const isStalled = async () => {
          const [before] = sockets()
          await letRun()
          return before?.isPeerFull && before.unsent === sockets()[0].unsent
        }
        const left = []
        for (const ending of ['timeout', 'abort', 'close']) {
          for (const body of [Buffer.alloc(32 << 20), new Blob([Buffer.alloc(32 << 20)])]) {
            let now = 0
            const [coord, controller] = [new Coordinator({ network: { ca }, clock: () => now }), new AbortController()]
            const call = coord
              .request({ lane: 'write', url, body, timeout: 50, signal: controller.signal })
              .catch(() => {})
            while (!(await isStalled()));
            if (ending === 'timeout') now += 50
            else if (ending === 'abort') controller.abort()
            else coord.close()
            await call
            for (let tries = 0; tries < 500 && sockets().length > 0; tries++) await letRun()
            left.push(sockets().length)
            if (sockets().length > 0) return left
          }
        }
        return left
      }
      const [url, { url: otherUrl }] = [await serveDeaf(t, scheme), await serve(t, (hit) => hit.reply())]
      assert.deepEqual(
        await inChild(script, { url, otherUrl, unlimited: { startsPerSecond: 1e6, burst: 1e6 }, ca }),
        [0, 0, 0, 0, 0, 0],
      )
    },
  )
}
