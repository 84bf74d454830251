import assert from 'node:assert/strict'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { checkout, entryPoints, MAIN_JOB_DONE, projectWith, tarball } from '../support/project.mjs'

function binariesOf(project) {
  const folder = project.path('node_modules/arkme-coordinator')
  return readdirSync(folder)
    .filter((name) => name.endsWith('.node'))
    .map((name) => join(folder, name))
}

function loadError(project, { platform, arch } = process) {
  project.write(
    'load.cjs',
    `Object.defineProperties(process, { platform: { value: '${platform}' }, arch: { value: '${arch}' } })
    try { require('arkme-coordinator') } catch (error) { console.log(error.message) }`,
  )
  return project.node('load.cjs')
}

test("the README's first example runs from ESM", (t) => {
  const project = projectWith(t, tarball)
  const [, example] = /^```js\r?\n(.*?)^```/ms.exec(readFileSync(join(checkout, 'README.md'), 'utf8'))
  project.write('example.mjs', example)
  const promised = [...example.matchAll(/console\.log\(.*\) \/\/ (.*)/g)].map(([, line]) => line)
  assert.notEqual(promised.length, 0, 'the example says in a comment what it prints')
  assert.deepEqual(project.node('example.mjs').split('\n'), promised)
})

test('the main job runs from CommonJS', (t) => {
  assert.equal(projectWith(t, tarball).node('main-job.cjs'), MAIN_JOB_DONE)
})

test('import and require give the same things from every entry point', (t) => {
  const project = projectWith(t, tarball)
  project.write(
    'both.mjs',
    `import assert from 'node:assert/strict'
    import { createRequire } from 'node:module'
    const [imported, required] = [await import(process.argv[2]), createRequire(import.meta.url)(process.argv[2])]
    assert.notEqual(Object.keys(required).length, 0)
    for (const name of Object.keys(required)) assert.equal(imported[name], required[name], name)`,
  )
  for (const entryPoint of entryPoints) project.node('both.mjs', entryPoint)
})

test('a missing binary names the package to install, on every platform that has one', (t) => {
  const project = projectWith(t, tarball)
  for (const binary of binariesOf(project)) rmSync(binary)
  for (const name of readdirSync(join(checkout, 'npm'))) {
    const [platform, arch] = name.split('-')
    const advice = new RegExp(`found no binary .* arkme-coordinator-${name}.*--omit=optional.*external.*npm run build`)
    assert.match(loadError(project, { platform, arch }), advice)
  }
})

test('a platform with no published binary is told to build one', (t) => {
  const message = loadError(projectWith(t, tarball), { platform: 'aix', arch: 'ppc64' })
  assert.match(message, /for aix-ppc64\. None is published for this platform\..*npm run build/)
})

test('a binary that cannot be loaded says why', (t) => {
  const project = projectWith(t, tarball)
  for (const binary of binariesOf(project)) writeFileSync(binary, 'damaged')
  assert.match(loadError(project), /could not load its binary \(.*\.node.*reinstall/s)
})
