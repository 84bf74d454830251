// Runs the named test files, and those in the named folders of `__test__`. Node 20 takes no patterns, and neither does
// every shell.

import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'

const isTest = (name) => name.endsWith('.test.mjs')
const testsIn = (folder) =>
  readdirSync(folder)
    .filter(isTest)
    .map((name) => join(folder, name))

const files = process.argv.slice(2).flatMap((name) => (isTest(name) ? name : testsIn(join('__test__', name))))
// For each file as a whole.
const timeout = process.env.ARKME_TEST_TIMEOUT ?? 300_000
const flags = ['--test', '--test-reporter=spec', '--test-concurrency=3', `--test-timeout=${timeout}`]
process.exitCode = spawnSync(process.execPath, [...flags, ...files], { stdio: 'inherit' }).status ?? 1
