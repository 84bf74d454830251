import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { join, posix } from 'node:path'
import { test } from 'node:test'
import { docs, read, root } from './pages.mjs'

const proseOf = (page) => read(page).replace(/^```.*?^```/gms, '')

/** As GitHub makes them. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-')

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)$|<a id="(.*?)">/gm)].map(([, heading, id]) => id ?? anchorOf(heading))

function relativeLinksOf(page) {
  return [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    file: path === '' ? page : posix.join(posix.dirname(page), path),
    anchor,
  }))
}

const resolves = ({ file, anchor }) =>
  existsSync(join(root, file)) && (anchor === undefined || anchorsOf(file).includes(anchor))

for (const page of ['README.md', 'CHANGELOG.md', ...docs]) {
  test(`every link in ${page} leads to a file and a heading that exist`, () => {
    const broken = relativeLinksOf(page).filter((link) => !resolves(link))
    assert.deepEqual(broken, [])
  })
}

test('the README links to every page of the docs', () => {
  const linked = new Set(relativeLinksOf('README.md').map(({ file }) => file))
  const unlinked = docs.filter((page) => !linked.has(page))
  assert.deepEqual(unlinked, [])
})
