// A stored reply by itself, from the compiled sources, since the package does not export it.

import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { runInThisContext } from 'node:vm'
import { buildSync } from 'esbuild'
import { ROOT } from '../support/child.mjs'
import { settle } from '../support/coordinator.mjs'

const JSON_KIND = 3
const MARKED_JSON_KIND = 4

function load() {
  const contents = "export * from './http/payload.js'; export * from './mailbox.js'"
  const stdin = { contents, resolveDir: join(ROOT, 'build') }
  const [{ text }] = buildSync({ stdin, bundle: true, platform: 'node', write: false }).outputFiles
  const [module, folder] = [{}, join(ROOT, 'dist')]
  runInThisContext(`(module, require, __dirname) => { ${text} }`)(
    module,
    createRequire(join(folder, 'index.js')),
    folder,
  )
  return module.exports
}

const { Payload, addon } = load()

function verified(body, parts) {
  const payload = new Payload({ status: 200, size: 1, head: '', kind: JSON_KIND, body, isShared: true, ...parts })
  payload.verify()
  return payload
}

const PAIRS = JSON.stringify(Array(1_000).fill([1, 2]))

for (const [when, takes] of [
  ['a second caller', [true, true, true]],
  ['a caller with copy: false', [false, true, false]],
]) {
  test(`a reply that keeps its tree for ${when} reports its new size, once`, () => {
    const payload = verified(PAIRS)
    const sizes = []
    payload.onResize = (bytes) => sizes.push(bytes)
    assert.ok(payload.bytes < 7_000)
    for (const isCopied of takes) assert.deepEqual(payload.take(isCopied), JSON.parse(PAIRS))
    assert.deepEqual(sizes, [payload.bytes])
    assert.ok(payload.bytes > 60_000 && payload.bytes < 90_000, `${payload.bytes}`)
  })
}

test('a reply that nobody takes does not keep the tree that verified it', async (t) => {
  const payload = verified(PAIRS)
  await settle()
  const parse = t.mock.method(JSON, 'parse')
  payload.take(true)
  assert.equal(parse.mock.callCount(), 1)
})

test('a big integer is a bigint, a string or a number, as asked', () => {
  const digits = '-9007199254740993'
  const body = `{"id":["${addon.bigIntegerMarker()}","${digits}"]}`
  const read = (bigIntegers) => verified(body, { kind: MARKED_JSON_KIND, bigIntegers }).renewed('').take(true).id
  const expected = [BigInt(digits), BigInt(digits), digits, JSON.parse(digits)]
  assert.deepEqual([undefined, 'bigint', 'string', 'number'].map(read), expected)
})

test("a 304 replaces the headers that it names, except the body's length, and leaves the old reply as it was", () => {
  const head = 'http://moved/\ncontent-length\n3\nlink\na\nlink\nb\nx-kept\n1'
  const stored = verified('[1]', { head })
  const shared = stored.take(false)
  const renewed = stored.renewed('\nlink\nc\ncontent-length\n0\nx-new\n2')
  assert.equal(renewed.head, 'http://moved/\ncontent-length\n3\nx-kept\n1\nlink\nc\nx-new\n2')
  assert.deepEqual([stored.head, renewed.status], [head, 200])
  assert.equal(renewed.take(false), shared)
})
