// Builds the release addon and the JavaScript entry points, installing the build tools first if they are missing.
// With `--js` it leaves the addon as it is.

import { execFileSync, execSync } from 'node:child_process'
import { existsSync, rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

// Tools print to stderr, since `npm pack` and `npm start` have results of their own for stdout.
const stdio = ['ignore', 2, 2]
const node = (...args) => execFileSync(process.execPath, args, { stdio })

if (!existsSync('node_modules/@napi-rs/cli')) execSync('npm ci --ignore-scripts --include=dev', { stdio })

if (!process.argv.includes('--js')) {
  const flags = [
    '--release',
    '--platform',
    '--no-js',
    '--const-enum',
    '--dts',
    'lib/seam/addon.d.ts',
    '--output-dir',
    '.',
  ]
  node('node_modules/@napi-rs/cli/dist/cli.js', 'build', ...flags)
}

// tsc, and not esbuild, writes the addon's enums into the code as numbers. One file then loads faster than many.
rmSync('build', { recursive: true, force: true })
node('node_modules/typescript/bin/tsc')
const { build } = await import('esbuild')
const options = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', logLevel: 'warning' }
const leaveOut = (name) => ({
  name: `leave ${name} out`,
  setup: ({ onResolve }) =>
    onResolve({ filter: new RegExp(`/${name}\\.js$`) }, () => ({ path: `./${name}.js`, external: true })),
})
// Messages name classes, so those keep their names, also through a host's own bundler.
await build({ ...options, entryPoints: ['build/shared.js'], keepNames: true, plugins: [leaveOut('error-classes')] })
const plugins = [leaveOut('shared'), leaveOut('error-classes')]
const entries = ['arkme', 'electron', 'timeline'].map((name) => [name, `build/${name}/index.js`])
await build({ ...options, entryPoints: { index: 'build/index.js', ...Object.fromEntries(entries) }, plugins })

/** For what a page loads: plain assignments, since esbuild's own code for exports adds 500 bytes to each file. */
function buildLight(name, source, names, plugins) {
  const contents = `import { ${names} } from './build/${source}'\n${names.map((it) => `exports.${it} = ${it}`).join('\n')}`
  return build({
    ...options,
    stdin: { contents, resolveDir: '.' },
    outdir: undefined,
    outfile: `dist/${name}.js`,
    plugins,
  })
}
const errorClasses = ['CoordinatorError', 'HttpError']
await buildLight('error-classes', 'error-classes.js', errorClasses, [])
await buildLight('port', 'port/index.js', [...errorClasses, 'connect', 'expose'], plugins)
