// Scripts that run in a process of their own.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const needsLinux = (what) => ({ skip: process.platform !== 'linux' && `needs Linux, for ${what}` })
export const windowsOnly = { skip: process.platform !== 'win32' && 'needs Windows' }

const INHERITED = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/_proxy$|^NODE_EXTRA_CA_CERTS$|^NODE_TEST_CONTEXT$/i.test(name)),
)

/**
 * Calls `script({ ...exports, ...input, require })` in a new Node and gives its result, by way of JSON. The script
 * sees none of the test's variables. The process must end by itself, with code 0. `shell` runs first, as for `ulimit`.
 */
export async function inChild(script, input = {}, { env, shell, cwd = ROOT } = {}) {
  const source = `Promise.resolve((${script})({ ...require('arkme-coordinator'), ...${JSON.stringify(input)}, require }))
    .then((result) => console.log(JSON.stringify(result ?? null)))`
  const node = [process.execPath, '--expose-gc', '-e', source]
  const [command, ...args] = shell === undefined ? node : ['sh', '-c', `${shell} && exec "$@"`, 'sh', ...node]
  const child = spawn(command, args, { cwd, env: { ...INHERITED, ...env }, timeout: 120_000, killSignal: 'SIGKILL' })
  const [output, errors, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'exit'),
  ])
  assert.equal(signal ?? code, 0, `the child ended with ${signal ?? code}: ${errors}`)
  return output === '' ? undefined : JSON.parse(output)
}
