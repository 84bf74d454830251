import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

/** In an empty folder, which is also its temporary one. */
async function runExample(t, name) {
  const cwd = await mkdtemp(join(tmpdir(), 'arkme-example-'))
  t.after(() => rm(cwd, { recursive: true }))
  const main = fileURLToPath(new URL(`../../examples/${name}/main.mjs`, import.meta.url))
  const env = { ...process.env, TMPDIR: cwd, TEMP: cwd }
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [main], { cwd, env })
  assert.equal(stderr, '')
  const numbers = (pattern) => (pattern.exec(stdout) ?? assert.fail(`no ${pattern} in\n${stdout}`)).slice(1).map(Number)
  return { cwd, stdout, numbers }
}

test('the chat example compares both hosts, loses no call and writes a timeline', async (t) => {
  const { cwd, stdout, numbers } = await runExample(t, 'chat')
  const [plainCalls, coordinatedCalls] = numbers(/upstream calls +(\d+) +(\d+)/)
  assert.ok(coordinatedCalls < plainCalls, stdout)
  assert.deepEqual(numbers(/failed calls +\d+ +(\d+)/), [0])
  assert.match(stdout, /429s +\d+ +\d+\n/)
  assert.match(stdout, /a click waited, longest +\d+ ms +\d+ ms/)
  assert.match(stdout, /token refreshes: 1\n.*SSE: 1\n.*sent message: yes\n.*NOT_FOUND\n.*second-account\n/)
  const [plainRefused, coordinatedRefused] = numbers(/pages refused +(\d+) +(\d+)/)
  assert.equal(coordinatedRefused, 0, `beside ${plainRefused}`)
  assert.deepEqual(numbers(/read the limit from the replies: (\d+)/), [30])

  const html = await readFile(join(cwd, 'timeline.html'), 'utf8')
  for (const lane of ['auth', 'write', 'interactive-read', 'background-read', 'image', 'no lane']) {
    assert.ok(html.includes(`<span>${lane}</span>`), lane)
  }
  assert.doesNotMatch(html, /first-account|Bearer/)
})

test('the photo example fetches each thing once, within its pools, starts offline, and leaves no file', async (t) => {
  const { cwd, stdout, numbers } = await runExample(t, 'photos')
  assert.equal(stdout.match(/shown in/g).length, 5)
  assert.match(stdout, /\[#+\] 100% of 32 MiB\n +8 intact, 1 resumed/)
  const pools = { metadata: [40, 10], thumbnails: [2_000, 25], originals: [9, 5] }
  for (const [kind, [expectedCalls, concurrency]] of Object.entries(pools)) {
    const [calls, atOnce] = numbers(new RegExp(`${kind}: (\\d+) calls, at most (\\d+)`))
    assert.equal(calls, expectedCalls, kind)
    assert.ok(atOnce <= concurrency, kind)
  }
  assert.deepEqual(numbers(/server off:\n +(\d+) photos listed.*\n +(\d+) thumbnails came from disk/), [2_000, 2_000])
  assert.deepEqual(await readdir(cwd), [])
})
