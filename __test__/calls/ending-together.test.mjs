// With many operations under way, their successes reach the engine together, a microtask later.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { heldOperations, openCoordinator, settle, track } from '../support/coordinator.mjs'
import { listen } from '../support/events.mjs'
import { range } from '../support/scene.mjs'

async function crowded(t) {
  const [coord, { starts, operation }] = [openCoordinator(t), heldOperations()]
  const calls = range(8).map((n) => track(coord.run({ scope: 'x', key: [n], ttl: 1e9, operation: operation(n) })))
  await settle()
  return { coord, starts, calls }
}

for (const microtasks of range(5)) {
  const wait = async () => {
    for (let count = 0; count < microtasks; count++) await undefined
  }

  test(`an invalidation ${microtasks} microtasks after they end leaves no entry, and each caller has its own`, async (t) => {
    const { coord, starts, calls } = await crowded(t)
    for (const { name, resolve } of starts) resolve(name)
    await wait()
    for (const n of range(8)) coord.invalidate([n])
    await settle()
    assert.deepEqual([calls.map(({ value }) => value), coord.stats().cache.entries], [range(8), 0])
  })

  test(`a listener that signs another account in cannot run inside a call made ${microtasks} microtasks later`, async (t) => {
    const { coord, starts } = await crowded(t)
    const ann = coord.login('ann')
    const users = coord.batch({ key: 'user', ttl: 1e9, load: () => new Map() })
    listen(t, ({ type }) => type === 'settled' && coord.account === ann && coord.login('bob'))
    starts[0].resolve()
    await wait()
    if (coord.account === ann) users.prime(1, "ann's")
    await settle()
    assert.deepEqual([coord.account.id, await users.get(1)], ['bob', undefined])
  })
}
