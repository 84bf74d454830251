// Runs every js snippet of the README and the docs, each in a process and a folder of its own.
// A comment after a `console.log(…)`, or one that begins `// prints:`, is a line that the snippet must print.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { ca, serve } from '../support/server.mjs'
import { docs, read, root } from './pages.mjs'

const pages = ['README.md', ...docs]

const PRELUDE = new URL('prelude.mjs', import.meta.url).href
const ELECTRON = new URL('../support/electron/index.mjs', import.meta.url).href
const EXAMPLE_ORIGIN = /https?:\/\/(?:[\w:]+@)?(?:[\w-]+\.)*example\.(?:com|org|net)(?::\d+)?/g
const OUTSIDE_URL = /\b(?:https?|wss?|socks5h?):\/\/(?!(?:127\.0\.0\.1|localhost)[:/'"`])\S+/

function snippetsOf(page) {
  const text = read(page)
  return [...text.matchAll(/^```(?:js|javascript)\n(.*?)^```/gms)].map(({ 1: code, index }) => ({
    code,
    line: text.slice(0, index).split('\n').length,
  }))
}

function answer({ url, body, reply }) {
  const path = url.split('?')[0]
  if (path === '/api/missing') return reply({}, { status: 404 })
  if (path === '/api/events') return reply('data: hello\n\n', { headers: { 'content-type': 'text/event-stream' } })
  if (path === '/api/profiles') return reply(JSON.parse(body).ids.map((id) => ({ id })))
  reply({ code: 'OK', result: [], token: 'new-token' })
}

/** It lies in the checkout, so that it can import this package and the ones it is tested with. The named files exist. */
function makeProject(t, code) {
  mkdirSync(join(root, 'build'), { recursive: true })
  const folder = mkdtempSync(join(root, 'build', 'docs-'))
  t.after(() => rmSync(folder, { recursive: true }))
  const files = { 'snippet.mjs': code, 'company-ca.pem': ca, 'call.ogg': 'a recording' }
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content)
  return folder
}

async function run(t, code, { flags = [], origin } = {}) {
  assert.doesNotMatch(code, OUTSIDE_URL, 'a snippet may name only loopback and example hosts')
  const options = { cwd: makeProject(t, code), env: { ...process.env, DOCS_ORIGIN: origin }, timeout: 60_000 }
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, 'snippet.mjs'], options)
  const expected = [...code.matchAll(/(?:console\.log\(.*\) \/\/|\/\/ prints:) (.*)$/gm)].map(([, line]) => line)
  if (expected.length > 0) assert.deepEqual(stdout.trimEnd().split('\n'), expected)
  return expected
}

for (const page of pages) {
  for (const [index, { code, line }] of snippetsOf(page).entries()) {
    if (page === 'README.md' && index === 0) {
      test("the README's first example runs as it stands, and prints what it says", async (t) => {
        assert.notDeepEqual(await run(t, code), [])
      })
      continue
    }
    test(`the snippet at ${page}:${line} runs`, async (t) => {
      const { url: origin } = await serve(t, answer)
      const local = code.replace(EXAMPLE_ORIGIN, origin).replaceAll("from 'electron'", `from '${ELECTRON}'`)
      await run(t, local, { flags: ['--import', PRELUDE], origin })
    })
  }
}
