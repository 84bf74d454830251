import assert from 'node:assert/strict'
import { cpSync, readdirSync, rmSync } from 'node:fs'
import { test } from 'node:test'
import { build } from 'esbuild'
import { entryPoints, MAIN_JOB_DONE, projectWith, tarball } from '../support/project.mjs'

const FORMATS = {
  cjs: { format: 'cjs', outfile: 'out/host.cjs' },
  esm: {
    format: 'esm',
    outfile: 'out/host.mjs',
    banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
  },
}

function bundle(project, options) {
  project.write('host.cjs', [...entryPoints, './main-job.cjs'].map((name) => `require('${name}')`).join('\n'))
  return build({ absWorkingDir: project.path(), entryPoints: ['host.cjs'], bundle: true, platform: 'node', ...options })
}

for (const [name, format] of Object.entries(FORMATS)) {
  test(`a host bundled as ${name} runs with the package left external`, async (t) => {
    const project = projectWith(t, tarball)
    await bundle(project, { ...format, external: ['arkme-coordinator'] })
    assert.equal(project.node(format.outfile), MAIN_JOB_DONE)
  })

  test(`a host bundled as ${name} and minified runs with only the binary beside it`, async (t) => {
    const project = projectWith(t, tarball)
    await bundle(project, { ...format, minify: true })
    assert.throws(() => project.node(format.outfile), /Error: arkme-coordinator found no binary/)

    const installed = project.path('node_modules/arkme-coordinator')
    for (const file of readdirSync(installed).filter((name) => name.endsWith('.node'))) {
      cpSync(`${installed}/${file}`, project.path('out', file))
    }
    rmSync(project.path('node_modules'), { recursive: true })
    assert.equal(project.node(format.outfile), MAIN_JOB_DONE)
  })
}
