import { execFile } from 'node:child_process'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

test('10,000 mixed calls with faults leak nothing, no write arrives unasked and no account gets the data of another', async () => {
  const main = fileURLToPath(new URL('../soak/main.mjs', import.meta.url))
  await promisify(execFile)(process.execPath, ['--expose-gc', main, '10000'])
})
