// The real script against the simulation's model of it.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { ROOT } from '../child.mjs'
import { CLIENTS } from './clients.mjs'
import { startRedis } from './servers.mjs'

const KEYS = ['records', 'lapses', 'slot-line', 'token-line']

/** Gives a function that runs the script at a moment of the caller's choice, and gives its reply. */
export async function loadScript(send) {
  const text = readFileSync(`${ROOT}src/binding/share/lease.lua`, 'utf8')
  const name = await send(['SCRIPT', 'LOAD', text.replace("redis.call('TIME')", '{ ARGV[4], ARGV[5] }')])
  return async ({ id, terms, request, time }) => {
    const words = [id, JSON.stringify(terms), JSON.stringify(request), ...time.map(String)]
    return JSON.parse(await send(['EVALSHA', name, '4', ...KEYS, ...words]))
  }
}

export function testScript(name, serverOptions) {
  test(`${name} answers thousands of simulated commands exactly as the model of the script does`, async (t) => {
    const words = ['test', '--quiet', 'transcript_of_the_model', '--', '--ignored', '--nocapture']
    const { stdout } = await promisify(execFile)('cargo', words, { cwd: ROOT, maxBuffer: 1 << 28 })
    const lines = stdout.match(/^\{.*$/gm).map((line) => JSON.parse(line))
    assert.ok(lines.length > 10_000)
    const server = await startRedis(serverOptions)
    const { send, close } = await CLIENTS.ioredis(server.ports)
    t.after(() => (close(), server.stop()))
    const run = await loadScript(send)
    for (const [index, line] of lines.entries()) {
      if (line.isEmpty) await send(['DEL', ...KEYS])
      const [reply, lifetime] = await Promise.all([run(line), send(['PTTL', KEYS[0]])])
      assert.deepEqual({ index, ...line, reply }, { index, ...line })
      if (reply.granted) assert.ok(lifetime <= line.lifetime && lifetime > line.lifetime - 3_000, `at ${index}`)
    }
  })
}
