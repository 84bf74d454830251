// Fetches the newest Bun and Deno from npm, so it has a command of its own.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MAIN_JOB_DONE, projectWith, tarball } from '../support/project.mjs'

const RUNTIMES = {
  bun: ['run'],
  deno: ['run', '--allow-ffi', '--allow-env', '--allow-read', '--allow-write', '--allow-net=127.0.0.1'],
}

for (const [name, args] of Object.entries(RUNTIMES)) {
  test(`the main job runs on ${name}`, (t) => {
    const project = projectWith(t, tarball)
    project.install(name)
    const runtime = project.path('node_modules/.bin', name)
    t.diagnostic(project.exec(runtime, '--version').split('\n')[0])
    assert.equal(project.exec(runtime, ...args, 'main-job.cjs'), MAIN_JOB_DONE)

    project.write('named.mjs', "import { Coordinator } from 'arkme-coordinator'; console.log(typeof Coordinator)")
    assert.equal(project.exec(runtime, ...args, 'named.mjs'), 'function')
  })
}
