// A user's project: an empty folder outside the checkout, into which the package is installed.

import { execFileSync, execSync } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const checkout = fileURLToPath(new URL('../..', import.meta.url))
export const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'))

/** What `npm pack` left in the checkout. */
export const tarball = join(checkout, `${manifest.name}-${manifest.version}.tgz`)

/** Every name that a host can import code by. */
export const entryPoints = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => manifest.name + path.slice(1))

/** What `hosts/main-job.cjs` prints when all went well. */
export const MAIN_JOB_DONE = 'request join cache run stream download'

/** Removed when the test ends. Its commands give what they printed, and throw with it when they fail. */
export function emptyProject(t) {
  const folder = mkdtempSync(join(tmpdir(), 'arkme-project-'))
  t.after(() => rmSync(folder, { recursive: true, force: true }))
  const path = (...parts) => join(folder, ...parts)
  const write = (name, text) => writeFileSync(path(name), text)
  write('package.json', '{ "private": true }')
  cpSync(new URL('hosts', import.meta.url), folder, { recursive: true })

  const options = { cwd: folder, encoding: 'utf8', stdio: 'pipe', env: { ...process.env, FORCE_COLOR: '0' } }
  const exec = (program, ...args) => {
    try {
      return execFileSync(program, args, { ...options, timeout: 120_000 }).trim()
    } catch (error) {
      throw new Error(`${error.message}\n${error.stdout}`)
    }
  }
  // npm is a batch file on Windows, which only a shell can run.
  const npm = (...args) => execSync(`npm ${args.map((arg) => `"${arg}"`).join(' ')}`, options).trim()
  return {
    path,
    write,
    exec,
    node: (...args) => exec(process.execPath, ...args),
    install: (...args) => npm('install', '--no-audit', '--no-fund', ...args),
  }
}

/** Has these tarballs installed, with no script run and no registry asked. */
export function projectWith(t, ...tarballs) {
  const project = emptyProject(t)
  project.install('--ignore-scripts', '--offline', ...tarballs)
  return project
}

/** The script behind a command of one of the checkout's development tools. */
export function tool(packageName, command) {
  const folder = join(checkout, 'node_modules', packageName)
  const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  return join(folder, typeof bin === 'string' ? bin : bin[command])
}
