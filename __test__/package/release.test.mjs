import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { parseTriple } from '@napi-rs/cli'
import { build } from 'esbuild'
import { checkout, emptyProject, MAIN_JOB_DONE, manifest, projectWith, tarball } from '../support/project.mjs'

const PACK_RELEASE = join(checkout, 'scripts/pack-release.mjs')
const targets = manifest.napi.targets.map((triple) => parseTriple(triple))
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'))

test('each target has a package that npm installs only there', () => {
  assert.deepEqual(readdirSync(join(checkout, 'npm')).sort(), targets.map((target) => target.platformArchABI).sort())
  for (const { platformArchABI, platform, arch, abi } of targets) {
    const actual = readJson(join(checkout, 'npm', platformArchABI, 'package.json'))
    const binary = `arkme-coordinator.${platformArchABI}.node`
    assert.deepEqual(actual, {
      ...actual,
      name: `arkme-coordinator-${platformArchABI}`,
      version: manifest.version,
      license: manifest.license,
      engines: manifest.engines,
      os: [platform],
      cpu: [arch],
      ...(platform === 'linux' && { libc: [abi === 'gnu' ? 'glibc' : abi] }),
      main: binary,
      files: [binary],
    })
  }
})

test('a release that lacks a binary is refused', (t) => {
  const project = emptyProject(t)
  assert.throws(() => project.node(PACK_RELEASE, '.', 'release'), /\.node is not in/)
  assert.equal(existsSync(project.path('release')), false)
})

test('a release has no script, and takes its binary from the platform package', async (t) => {
  const packer = emptyProject(t)
  packer.node(PACK_RELEASE, checkout, '.', '--partial', '--repository', 'https://git.example.com/team/project')
  const platforms = readdirSync(packer.path('platforms'))
    .filter((name) => name.includes(`${process.platform}-${process.arch}`))
    .map((name) => packer.path('platforms', name))
  const project = projectWith(t, packer.path(`${manifest.name}-${manifest.version}.tgz`), ...platforms)

  await t.test('it holds what `npm pack` holds, less the binary', () => {
    const list = ({ path }) => readdirSync(path('node_modules/arkme-coordinator'), { recursive: true }).sort()
    const packed = list(projectWith(t, tarball)).filter((name) => !name.endsWith('.node'))
    assert.deepEqual(list(project), packed)
  })

  await t.test('it depends on exactly this version of each platform package', () => {
    const { scripts, optionalDependencies } = readJson(project.path('node_modules/arkme-coordinator/package.json'))
    const expected = targets.map(({ platformArchABI }) => [`arkme-coordinator-${platformArchABI}`, manifest.version])
    assert.deepEqual(optionalDependencies, Object.fromEntries(expected))
    assert.equal(scripts, undefined)
  })

  await t.test('each of its packages names the repository, as trusted publishing needs', () => {
    const names = readdirSync(project.path('node_modules')).filter((name) => name.startsWith(manifest.name))
    assert.deepEqual(
      names.map((name) => readJson(project.path('node_modules', name, 'package.json')).repository.url),
      Array(2).fill('git+https://git.example.com/team/project.git'),
    )
  })

  await t.test('it runs the main job', () => assert.equal(project.node('main-job.cjs'), MAIN_JOB_DONE))

  await t.test('a bundle of it needs only the platform package', async () => {
    const outfile = project.path('out/host.cjs')
    await build({ entryPoints: [project.path('main-job.cjs')], bundle: true, platform: 'node', outfile })
    rmSync(project.path('node_modules/arkme-coordinator'), { recursive: true })
    assert.equal(project.node(outfile), MAIN_JOB_DONE)
  })
})
