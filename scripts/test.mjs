// Runs the test files of one folder. Node 20 takes no patterns, and neither does every shell.

import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'

const [folder] = process.argv.slice(2)
const files = readdirSync(folder)
  .filter((name) => name.endsWith('.test.mjs'))
  .map((name) => join(folder, name))
const flags = ['--test', '--test-reporter=spec', '--test-concurrency=3', '--test-timeout=300000']
process.exitCode = spawnSync(process.execPath, [...flags, ...files], { stdio: 'inherit' }).status ?? 1
