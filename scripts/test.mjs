// Runs the test files in the named folders of `__test__`. Node 20 takes no patterns, and neither does every shell.

import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'

const files = process.argv.slice(2).flatMap((folder) =>
  readdirSync(join('__test__', folder))
    .filter((name) => name.endsWith('.test.mjs'))
    .map((name) => join('__test__', folder, name)),
)
const flags = ['--test', '--test-reporter=spec', '--test-concurrency=3', '--test-timeout=300000']
process.exitCode = spawnSync(process.execPath, [...flags, ...files], { stdio: 'inherit' }).status ?? 1
