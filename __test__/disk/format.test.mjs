// Folders that earlier releases wrote. A new format adds one, by `stock`, and none is ever changed.

import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { until } from '../support/coordinator.mjs'
import { dump, onDisk } from '../support/disk.mjs'
import { listen } from '../support/events.mjs'
import { ENTRIES, OPTIONS } from '../support/stored-entries.mjs'

function opened(t, version) {
  const scene = onDisk(t, OPTIONS)
  cpSync(new URL(`fixtures/version-${version}`, import.meta.url), scene.path, { recursive: true })
  return scene
}

for (const version of [1]) {
  test(`each entry of version ${version} opens, with no network`, async (t) => {
    const coord = opened(t, version).restart()
    coord.login('ann')
    for (const [name, { read, stored }] of Object.entries(ENTRIES)) {
      assert.deepEqual(await read(coord, 'a miss'), name === 'invalidated' ? 'a miss' : stored, name)
    }
  })

  test(`version ${version} keeps its last login, its ETags and what its composites read`, async (t) => {
    const { restart } = opened(t, version)
    const offered = []
    const fetch = async (url, { headers }) => {
      offered.push(new Headers(headers).get('if-none-match'))
      return Object.defineProperty(new Response(null, { status: 304 }), 'url', { value: url })
    }
    let coord = restart({ services: { api: { ...OPTIONS.services.api, fetch } } })
    coord.login('ann')
    assert.deepEqual([await ENTRIES.json.read(coord, undefined, { ttl: 1 }), offered], [ENTRIES.json.stored, ['"v1"']])
    coord.invalidate('part')
    assert.equal(await ENTRIES.composite.read(coord, 'a miss'), 'a miss')

    coord = opened(t, version).restart()
    coord.login('bob')
    coord.login('ann')
    assert.equal(await ENTRIES.value.read(coord, 'a miss'), 'a miss')
  })
}

test('a newer format is a miss that is told of, and is left as it is', async (t) => {
  const [{ restart, path }, { ofType }] = [opened(t, 1), listen(t)]
  const header = Buffer.from('arkme-cache\n\xff\0\0\0', 'latin1')
  writeFileSync(join(path, 'arkme-format'), Buffer.concat([header, createHash('sha256').update(header).digest()]))
  const before = dump(path)
  const coord = restart()
  coord.login('ann')
  assert.equal(await ENTRIES.value.read(coord, 'a miss'), 'a miss')
  coord.logout()
  await until(() => ofType('disk').some(({ problem }) => problem === 'newer-format'))
  coord.close()
  assert.ok(dump(path).equals(before))
})
