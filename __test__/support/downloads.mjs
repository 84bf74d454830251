// A server that honours ranges, and downloads from it that stop half way.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { ROOT } from './child.mjs'
import { openCoordinator, until } from './coordinator.mjs'
import { serve } from './server.mjs'
import { temporaryFolder } from './transports.mjs'

export const MEBIBYTE = 1 << 20

/** Answers with the range asked for, and holds the reply at the offset `holdAt`, if there is one. */
export function sendCopy({ headers, res }, { body, validators = { etag: '"1"' }, holdAt, isChunked }) {
  const isSame = headers.range !== undefined && Object.values(validators).includes(headers['if-range'])
  const from = isSame ? Number(/\d+/.exec(headers.range)) : 0
  if (from >= body.length) return res.writeHead(416).end()
  res.writeHead(isSame ? 206 : 200, {
    ...validators,
    ...(!isChunked && { 'content-length': body.length - from }),
    ...(isSame && { 'content-range': `bytes ${from}-${body.length - 1}/${body.length}` }),
  })
  if (holdAt === undefined) return res.end(body.subarray(from))
  res.flushHeaders()
  res.write(body.subarray(from, holdAt))
}

/** A test may change `copy`, which is what the server has. `copy.handle` answers in its place, if it gives true. */
export async function resumable(t, { size = 3_000, name = 'file', ...options } = {}) {
  const copy = { body: randomBytes(size) }
  const server = await serve(t, (hit) => copy.handle?.(hit) || sendCopy(hit, copy))
  const folder = temporaryFolder(t)
  const to = join(folder, name)
  const coord = openCoordinator(t, options)
  const base = { lane: 'open', url: `${server.url}/file`, to, resume: true }
  const save = (call) => coord.download({ ...base, ...call })
  const files = () => readdirSync(folder).sort()

  /** Gives a download that has reported `count` bytes, and that the server holds there. */
  async function hold(count, call) {
    const controller = new AbortController()
    let received
    copy.holdAt = count
    const done = save({ signal: controller.signal, onProgress: (event) => (received = event.received), ...call })
    done.catch(() => {})
    await until(() => received === count)
    copy.holdAt = undefined
    const { res } = server.hits.at(-1)
    const abort = () => (controller.abort(), assert.rejects(done, { name: 'AbortError' }))
    return { done, res, abort, finish: () => (res.end(copy.body.subarray(count)), done) }
  }

  /** The same in a process of its own, which exits when its input closes. */
  async function holdInChild(count, call, { login, disk } = {}) {
    copy.holdAt = count
    const input = JSON.stringify({ call: { ...base, ...call }, count, login, disk })
    const child = spawn(process.execPath, ['-e', `(${downloadInChild})(${input}, require)`], {
      cwd: ROOT,
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    t.after(() => child.kill('SIGKILL'))
    const ended = once(child, 'exit')
    await Promise.race([once(child.stdout, 'data'), ended.then(() => assert.fail('the child ended early'))])
    copy.holdAt = undefined
    const { res } = server.hits.at(-1)
    return {
      kill: () => (child.kill('SIGKILL'), ended),
      exit: () => (child.stdin.end(), ended),
      finish: () => (res.end(copy.body.subarray(count)), ended),
    }
  }

  return {
    copy,
    server,
    folder,
    to,
    coord,
    save,
    files,
    hold,
    holdInChild,
    abortAt: async (count, call) => (await hold(count, call)).abort(),
    killAt: async (...input) => (await holdInChild(...input)).kill(),
    /** The path of the one file with that extension. */
    kept: (extension) => join(folder, files().find((file) => file.endsWith(extension)) ?? assert.fail(extension)),
    /** Checks that a download gives the server's copy and leaves nothing else. Gives the offset that it asked for. */
    async complete(call) {
      assert.equal((await save(call)).bytes, copy.body.length)
      assert.ok(readFileSync(to).equals(copy.body))
      assert.deepEqual(files(), [basename(to)])
      return Number(/\d+/.exec(server.hits.at(-1).headers.range ?? '0'))
    },
  }
}

function downloadInChild({ call, count, login, disk }, require) {
  const { Coordinator } = require('arkme-coordinator')
  const coord = new Coordinator(disk && { disk: { path: disk.path, key: Buffer.from(disk.key) } })
  if (login) coord.login(login)
  process.stdin.on('end', () => process.exit()).resume()
  const onProgress = ({ received }) => received === count && coord.flush().then(() => console.log('there'))
  coord.download({ ...call, lane: 'image', onProgress }).then(() => process.exit())
}
