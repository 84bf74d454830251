import assert from 'node:assert/strict'
import { once } from 'node:events'
import { test } from 'node:test'
import { createServer } from 'node:tls'
import { inChild, linuxOnly } from '../support/child.mjs'
import { ca, certificate, serveTcp } from '../support/server.mjs'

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
  test(`an ${scheme} upload that the server does not read leaves no socket, however it ends`, linuxOnly, async (t) => {
    const script = async ({ Coordinator, url, ca, require }) => {
      const { readFileSync } = require('node:fs')
      const { setTimeout } = require('node:timers/promises')
      const port = `:${Number(new URL(url).port).toString(16).toUpperCase().padStart(4, '0')}`
      // Of each socket to that port which a process still holds, the bytes that the server has not taken.
      const unsent = () =>
        readFileSync('/proc/self/net/tcp', 'utf8')
          .split('\n')
          .map((line) => line.trim().split(/\s+/))
          .filter((fields) => fields[2]?.endsWith(port) && fields[9] !== '0')
          .map((fields) => parseInt(fields[4], 16))
      const left = []
      for (const ending of ['timeout', 'abort', 'close']) {
        for (const body of [Buffer.alloc(32 << 20), new Blob([Buffer.alloc(32 << 20)])]) {
          let now = 0
          const [coord, controller] = [new Coordinator({ network: { ca }, clock: () => now }), new AbortController()]
          const call = coord
            .request({ lane: 'write', url, body, timeout: 50, signal: controller.signal })
            .catch(() => {})
          for (let before; !(before > 0 && before === unsent()[0]); await setTimeout(100)) [before] = unsent()
          if (ending === 'timeout') now += 50
          else if (ending === 'abort') controller.abort()
          else coord.close()
          await call
          for (let tries = 0; tries < 500 && unsent().length > 0; tries++) await setTimeout(10)
          left.push(unsent().length)
          if (unsent().length > 0) return left
        }
      }
      return left
    }
    assert.deepEqual(await inChild(script, { url: await serveDeaf(t, scheme), ca }), [0, 0, 0, 0, 0, 0])
  })
}
