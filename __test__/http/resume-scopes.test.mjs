import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { KEY, onDisk } from '../support/disk.mjs'
import { resumable } from '../support/downloads.mjs'

const CUT = 1_000

for (const [way, begin, end] of [
  ['logout', (coord) => void coord.login('a'), (coord) => coord.logout()],
  ['a login as another', (coord) => void coord.login('a'), (coord) => coord.login('b')],
  ['endScope', () => 'window', (coord) => coord.endScope('window')],
  ['account.end', (coord) => coord.addAccount('a'), (_, account) => account.end()],
]) {
  test(`${way} removes a partial file before it returns, in use or not`, async (t) => {
    const { coord, to, hold, abortAt, files } = await resumable(t)
    const scope = begin(coord)
    await abortAt(CUT, { scope, to: `${to}2` })
    const { done } = await hold(CUT, { scope })
    assert.equal(files().length, 4)
    end(coord, scope)
    assert.deepEqual(files(), [])
    await assert.rejects(done)
  })
}

test('signing in again, and close, keep the partial file', async (t) => {
  const { coord, server, to, hold } = await resumable(t)
  coord.login('a')
  await hold(CUT)
  coord.login('a')
  await hold(2 * CUT)
  coord.close()
  const next = openCoordinator(t)
  next.login('a')
  await next.download({ lane: 'open', url: `${server.url}/file`, to, resume: true })
  assert.deepEqual(
    server.hits.map(({ headers }) => headers.range),
    [undefined, `bytes=${CUT}-`, `bytes=${2 * CUT}-`],
  )
})

test('the end of a scope leaves what another scope has kept under the same name since', async (t) => {
  const { coord, abortAt, complete } = await resumable(t)
  await abortAt(CUT, { scope: 'a' })
  await abortAt(CUT, { scope: 'b' })
  coord.endScope('a')
  assert.equal(await complete({ scope: 'b' }), CUT)
})

test('the end of a scope leaves a file that another process is using', async (t) => {
  const { copy, coord, to, killAt, save, holdInChild, files } = await resumable(t)
  await killAt(CUT, { scope: 'a' })
  copy.handle = (hit) => (hit.reply('', { status: 500 }), true)
  await assert.rejects(save({ scope: 'a' }), { status: 500 })
  copy.handle = undefined
  const child = await holdInChild(2 * CUT, { scope: 'a' })
  coord.endScope('a')
  assert.deepEqual(await child.finish(), [0, null])
  assert.deepEqual([readFileSync(to), files()], [copy.body, ['file']])
})

test('the end of a scope removes many partial files', async (t) => {
  const { coord, to, copy, save, files } = await resumable(t)
  const reached = new Set()
  copy.holdAt = CUT
  const controller = new AbortController()
  const calls = Array.from({ length: 50 }, (_, index) => {
    const onProgress = ({ received }) => received === CUT && reached.add(index)
    return save({ scope: 'a', to: `${to}${index}`, signal: controller.signal, onProgress })
  })
  await until(() => reached.size === calls.length)
  controller.abort()
  await Promise.allSettled(calls)
  assert.equal(files().length, 2 * calls.length)
  coord.endScope('a')
  await until(() => files().length === 0)
})

test('with a disk, a later run removes what a killed one kept, unless the same account signs in', async (t) => {
  const { path, restart } = onDisk(t)
  const { killAt, files } = await resumable(t)
  await killAt(CUT, {}, { login: 'a', disk: { path, key: [...KEY] } })
  const coord = restart()
  coord.login('a')
  await coord.flush()
  assert.equal(files().length, 2)
  restart().login('b')
  await until(() => files().length === 0)
})

test("with a disk, the end of a scope leaves the next scope's download to the same path", async (t) => {
  const { path } = onDisk(t)
  const { coord, hold, abortAt, files } = await resumable(t, { disk: { path, key: KEY } })
  coord.login('a')
  await abortAt(CUT)
  coord.login('b')
  const { finish } = await hold(CUT)
  await coord.flush()
  await finish()
  assert.deepEqual(files(), ['file'])
  coord.close()
})
