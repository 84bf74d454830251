import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { copyFileSync, cpSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { inChild, ROOT } from '../support/child.mjs'
import { serve } from '../support/server.mjs'
import { temporaryFolder } from '../support/transports.mjs'

function buildWithFaults() {
  const args = ['build', '--features', 'fault-injection', '--message-format', 'json-render-diagnostics', '--quiet']
  const messages = execFileSync('cargo', args, { cwd: ROOT, encoding: 'utf8', maxBuffer: Infinity }).trim().split('\n')
  const { filenames } = messages
    .map((line) => JSON.parse(line))
    .findLast(({ reason }) => reason === 'compiler-artifact')
  return filenames.find((path) => /\.(so|dylib|dll)$/.test(path))
}

/** A copy of the package whose addon has a panic planted on each thread. Under Wine that has been built before. */
function packageWithFaults(t) {
  const addon = process.env.ARKME_FAULTY_ADDON ?? buildWithFaults()
  const folder = temporaryFolder(t)
  for (const name of ['package.json', 'dist']) cpSync(join(ROOT, name), join(folder, name), { recursive: true })
  for (const name of readdirSync(ROOT).filter((name) => name.endsWith('.node'))) {
    copyFileSync(addon, join(folder, name))
  }
  return folder
}

async function provoke({ Coordinator, url }) {
  const outcome = (call) =>
    call.then(
      () => 'answered',
      ({ code }) => code,
    )
  const get = (coord, headers) => outcome(coord.request({ lane: 'auth', url, headers }))
  const [coord, bystander] = [new Coordinator(), new Coordinator()]
  const ioThread = { call: await get(coord, { 'x-inject-panic': '1' }), later: await get(coord) }
  const [running, queued, beside] = [get(coord), get(coord), get(bystander)]
  coord.pause('inject-panic')
  const engine = { running: await running, queued: await queued, later: await get(coord), beside: await beside }
  return { ioThread, engine }
}

test('a panic on the I/O thread fails its call, one in the engine fails its coordinator, and Node lives', async (t) => {
  const cwd = packageWithFaults(t)
  const { url } = await serve(t, (hit) => hit.reply({}))
  assert.deepEqual(await inChild(provoke, { url }, { cwd }), {
    ioThread: { call: 'ERR_INTERNAL', later: 'answered' },
    engine: { running: 'ERR_INTERNAL', queued: 'ERR_INTERNAL', later: 'ERR_INTERNAL', beside: 'answered' },
  })
})

test('the release addon cannot be made to panic', async (t) => {
  const { url } = await serve(t, (hit) => hit.reply({}))
  const { ioThread, engine } = await inChild(provoke, { url })
  assert.deepEqual(new Set([ioThread, engine].flatMap(Object.values)), new Set(['answered']))
})
