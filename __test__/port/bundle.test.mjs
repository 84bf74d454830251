import assert from 'node:assert/strict'
import { basename } from 'node:path'
import { test } from 'node:test'
import { build } from 'esbuild'
import { checkout } from '../support/project.mjs'

test('all of it bundles for a browser, with no addon and no Node module, in under 10 KB', async () => {
  const stdin = {
    contents: `import * as port from 'arkme-coordinator/port'; globalThis.port = port`,
    resolveDir: checkout,
  }
  const { outputFiles, metafile } = await build({ stdin, bundle: true, minify: true, write: false, metafile: true })
  assert.deepEqual(
    Object.keys(metafile.inputs)
      .map((path) => basename(path))
      .sort(),
    ['<stdin>', 'error-classes.js', 'port.js'],
  )
  assert.ok(outputFiles[0].contents.length < 10_000, `${outputFiles[0].contents.length} bytes`)
})
