import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setUpFiles } from '../support/electron/set-up.mjs'
import { checkout, emptyProject, entryPoints, projectWith, tarball, tool } from '../support/project.mjs'

test('publint finds nothing wrong', (t) => {
  emptyProject(t).node(tool('publint', 'publint'), 'run', tarball, '--strict')
})

test('every entry point has the right types under every resolution', (t) => {
  emptyProject(t).node(tool('@arethetypeswrong/cli', 'attw'), tarball, '--no-definitely-typed')
})

for (const [module, moduleResolution] of [
  ['nodenext', 'nodenext'],
  ['esnext', 'bundler'],
]) {
  test(`a strict TypeScript host compiles, as ESM and as CommonJS, under ${moduleResolution}`, (t) => {
    const project = projectWith(t, tarball)
    project.write('all.ts', entryPoints.map((name, index) => `export * as entry${index} from '${name}'`).join('\n'))
    const files = ['all', 'typed-host', 'typed-drop-in'].flatMap((name) => [`${name}.mts`, `${name}.cts`])
    for (const file of files) cpSync(project.path(file.replace(/\.[mc]ts$/, '.ts')), project.path(file))
    compile(project, files, { module, moduleResolution })
  })
}

test("the set-up in the docs, and a typed desktop host, compile against Electron's own types", (t) => {
  const project = projectWith(t, tarball)
  for (const name of ['electron', '@types/react', 'csstype', '@tanstack/query-core']) {
    cpSync(join(checkout, 'node_modules', name), project.path('node_modules', name), { recursive: true })
  }
  for (const [name, code] of Object.entries(setUpFiles)) project.write(name, code)
  const options = { module: 'esnext', moduleResolution: 'bundler', lib: ['esnext', 'dom'], skipLibCheck: true }
  compile(project, ['typed-desktop.ts', ...Object.keys(setUpFiles)], options)
})

function compile(project, files, options) {
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: false,
    noEmit: true,
    target: 'es2022',
    lib: ['es2022'],
    typeRoots: [join(checkout, 'node_modules/@types')],
    ...options,
  }
  project.write('tsconfig.json', JSON.stringify({ compilerOptions, files }))
  project.node(tool('typescript', 'tsc'))
}
