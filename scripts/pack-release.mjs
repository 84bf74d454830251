// Packs what a release publishes: a tarball for each platform, and the main one, which depends on them.
// It works on copies, so that a checkout never depends on packages of a version that is not yet published.
//
//   node scripts/pack-release.mjs <folder of .node files> <output folder> [--partial] [--repository <URL>]
//
// `--partial` passes over platforms that have no binary, for a dry run. `--repository` goes into each package.json:
// npm takes a package from a workflow only if it names that workflow's repository.

import { execSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'

const options = { partial: { type: 'boolean' }, repository: { type: 'string' } }
const { values, positionals } = parseArgs({ allowPositionals: true, options })
if (positionals.length !== 2) {
  fail('usage: pack-release.mjs <folder of .node files> <output folder> [--partial] [--repository <URL>]')
}
const origin = values.repository && { repository: { type: 'git', url: `git+${values.repository}.git` } }
const [binaries, output] = positionals.map((path) => resolve(path))
process.chdir(fileURLToPath(new URL('..', import.meta.url)))

const { scripts, devDependencies, napi, ...main } = readManifest('.')
const platforms = readdirSync('npm').map((name) => ({ folder: join('npm', name), ...readManifest(join('npm', name)) }))
const built = platforms.filter((platform) => existsSync(join(binaries, platform.main)))

if (!existsSync(main.main)) fail(`${main.main} is missing: run \`npm run build\``)
for (const platform of platforms) {
  if (platform.version !== main.version) fail(`${platform.name} is not at ${main.version}: run \`npx napi version\``)
  if (!values.partial && !built.includes(platform)) fail(`${platform.main} is not in ${binaries}`)
}

for (const platform of built) {
  pack(join(output, 'platforms'), readManifest(platform.folder), (stage) => {
    cpSync(platform.folder, stage, { recursive: true })
    cpSync(join(binaries, platform.main), join(stage, platform.main))
  })
}

const files = main.files.filter((pattern) => pattern !== '*.node')
const optionalDependencies = Object.fromEntries(platforms.map(({ name, version }) => [name, version]))
pack(output, { ...main, files, optionalDependencies }, (stage) => {
  const isListed = (name) => files.some((entry) => (entry[0] === '*' ? name.endsWith(entry.slice(1)) : name === entry))
  for (const name of ['README.md', ...readdirSync('.').filter(isListed)]) {
    cpSync(name, join(stage, name), { recursive: true })
  }
})

function pack(destination, manifest, fill) {
  mkdirSync(destination, { recursive: true })
  const stage = mkdtempSync(join(destination, 'stage-'))
  try {
    fill(stage)
    writeFileSync(join(stage, 'package.json'), `${JSON.stringify({ ...manifest, ...origin }, null, 2)}\n`)
    cpSync('LICENSE', join(stage, 'LICENSE'))
    execSync('npm pack --loglevel=warn --pack-destination ..', { cwd: stage, stdio: 'inherit' })
  } finally {
    rmSync(stage, { recursive: true })
  }
}

function readManifest(folder) {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
}

function fail(message) {
  console.error(message)
  process.exit(1)
}
