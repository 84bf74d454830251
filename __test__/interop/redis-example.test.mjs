import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { ROOT } from '../support/child.mjs'

test('the fleet example fetches every page in each of its set-ups, and ends by itself', async () => {
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['examples/fleet/main.mjs'], { cwd: ROOT })
  assert.equal(stderr, '')
  for (const setUp of ['each has the whole limit', 'each has a quarter', 'they share it']) {
    assert.match(stdout, new RegExp(`^${setUp}( +[\\d.]+ s, \\d+ refused){2}$`, 'm'))
  }
})
