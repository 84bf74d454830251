// Keeps each part to its job: the engine pure, each outside library behind one folder, and lib/ free of circles.

import { readdirSync, readFileSync } from 'node:fs'
import { posix, sep } from 'node:path'

/** What the files whose paths match may not name. */
const FORBIDDEN = [
  [
    /^src\/engine\//,
    /\b(napi|tokio|reqwest|boot_time|Instant|SystemTime|Mutex|RwLock|Atomic\w+|thread_local|thread::(spawn|sleep|scope|Builder)|(std|crate)::(net|fs|io|http|disk|binding))\b/,
  ],
  [/^src\/(?!engine\/(mod\.rs|life\/))/, /\bimpl (\w+::)*Engine\b/],
  [/^src\/http\//, /\b(napi|crate::(binding|engine))\b/],
  [/^src\/disk\//, /\b(napi|tokio|reqwest|crate::(binding|engine|http))\b/],
  [/^src\/binding\//, /\b(tokio|reqwest|rusqlite)\b/],
  [/^src\/(?!binding\/wire\/)/, /\bunsafe\b/],
  [/^lib\/(?!seam\/)/, /\/(addon|load-addon|native|mailbox|driver|tables)\.js\b/],
  [/^lib\/(port\/|error-classes\.ts)/, /'node:|\b(Buffer|process)\b/],
  [/^lib\//, /'electron'/],
]

const sources = new Map(
  ['src', 'lib']
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name.replaceAll(sep, '/')}`),
    )
    .filter((path) => /(\.rs|(?<!\.d)\.ts)$/.test(path))
    .map((path) => [path, readFileSync(path, 'utf8').replace(/\/\/.*/g, '')]),
)

function complain(problem) {
  console.error(problem)
  process.exitCode = 1
}

for (const [path, text] of sources) {
  for (const [where, what] of FORBIDDEN) {
    const found = where.test(path) && what.exec(text)
    if (found) complain(`${path} must not name ${found[0]}`)
  }
}

/** Those that are there at run time, and so not `import type`. */
function importsOf(path) {
  const found = sources.get(path).matchAll(/^(?:import|export) (?!type\b)[^'=]*?'(\.[^']*)\.js'/gm)
  const paths = [...found].map(([, name]) => posix.join(posix.dirname(path), `${name}.ts`))
  return paths.filter((imported) => sources.has(imported))
}

const checked = new Set()

function lookForCircle(path, trail) {
  if (trail.includes(path)) return complain(`a circle: ${[...trail.slice(trail.indexOf(path)), path].join(' -> ')}`)
  if (checked.has(path)) return
  for (const imported of importsOf(path)) lookForCircle(imported, [...trail, path])
  checked.add(path)
}

for (const path of sources.keys()) if (path.startsWith('lib/')) lookForCircle(path, [])
