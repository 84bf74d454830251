// What erases and invalidates stored entries, and what does not.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { heldOperations, settle, track, until } from '../support/coordinator.mjs'
import { DAY, onDisk } from '../support/disk.mjs'

/** Stores `old` under one key in each of these scopes, in a run of its own. */
async function stocked(t) {
  const scene = onDisk(t)
  const coord = scene.restart()
  coord.login('ann')
  coord.addAccount('work')
  const scopes = ['ann', 'work', 'public']
  for (const scope of scopes) await scene.read('k', 'old', { scope })
  const kept = async () => {
    const values = await Promise.all(scopes.map((scope) => scene.read('k', 'new', { scope, ttl: DAY })))
    return scopes.filter((_, index) => values[index] === 'old')
  }
  return { ...scene, kept }
}

for (const [name, steps, expected] of [
  ['nothing', () => {}, ['ann', 'work', 'public']],
  [
    'signing in again',
    (c) => [c.login('ann'), c.login('ann'), c.addAccount('work'), c.addAccount('work')],
    ['ann', 'work', 'public'],
  ],
  ['logout', (c) => c.logout(), ['work', 'public']],
  ['login as another', (c) => c.login('bob'), ['work', 'public']],
  ['login as an added account', (c) => c.login('work'), ['work', 'public']],
  ['logout, with the last login now added', (c) => [c.addAccount('ann'), c.logout()], ['ann', 'work', 'public']],
  ['endScope', (c) => c.endScope('public'), ['ann', 'work']],
  ['end', (c) => c.addAccount('work').end(), ['ann', 'public']],
  [
    'the end of a generation that is over',
    (c) => [c.addAccount('work'), c.addAccount('work')][0].end(),
    ['ann', 'work', 'public'],
  ],
  ['invalidate', (c) => c.invalidate('k'), []],
  ['invalidate by text', (c) => c.invalidate({ startsWith: '' }), []],
  ['invalidate in one scope', (c) => c.invalidate('k', { scope: 'work' }), ['ann', 'public']],
  ['invalidate of other keys', (c) => [c.invalidate('kk'), c.invalidate(['k', 1])], ['ann', 'work', 'public']],
  ['a write', (c) => c.run({ lane: 'write', invalidates: ['k'], operation() {} }), []],
  ['logout after close', (c) => [c.close(), c.logout()], ['work', 'public']],
  ['end after close', (c) => [c.addAccount('work'), c.close()][0].end(), ['ann', 'public']],
]) {
  for (const when of ['the same run', 'a later run']) {
    for (const seen of name.includes('close') ? ['after a restart'] : ['at once', 'after a restart']) {
      test(`${name} in ${when} leaves [${expected}], ${seen}`, async (t) => {
        const { restart, current, kept } = await stocked(t)
        await steps(when === 'a later run' ? restart() : current())
        if (seen !== 'at once') restart()
        assert.deepEqual(await kept(), expected)
      })
    }
  }
}

test("an account's entries are read in no other scope, and the anonymous scope's end at a login", async (t) => {
  const { restart, read } = await stocked(t)
  restart()
  assert.equal(await read('k', 'anonymous'), 'anonymous')
  restart()
  assert.equal(await read('k', 'new'), 'anonymous')
  restart().login('ann')
  assert.equal(await read('k', 'new'), 'old')
  restart()
  assert.equal(await read('k', 'new'), 'new')
})

for (const [name, forget] of Object.entries({
  invalidate: (coord) => coord.invalidate('k'),
  logout: (coord) => (coord.logout(), coord.login('ann')),
})) {
  test(`a store that is on its way at ${name} is not read afterwards`, async (t) => {
    const { restart, read } = onDisk(t)
    const coord = restart()
    coord.login('ann')
    await read('k', 'old')
    forget(coord)
    restart().login('ann')
    assert.equal(await read('k', 'new'), 'new')
  })

  test(`a flight that is running at ${name} stores nothing`, async (t) => {
    const [{ restart, read }, { operation, starts }] = [onDisk(t), heldOperations()]
    const coord = restart()
    coord.login('ann')
    track(read('k', 0, { operation: operation('slow') }))
    await until(() => starts.length > 0)
    forget(coord)
    starts[0].resolve('old')
    await settle()
    restart().login('ann')
    assert.equal(await read('k', 'new'), 'new')
  })

  test(`a read that is on its way at ${name} reaches no later call`, async (t) => {
    const { restart, read } = await stocked(t)
    const coord = restart()
    coord.login('ann')
    const earlier = track(read('k', 'new'))
    forget(coord)
    assert.equal(await read('k', 'new'), 'new')
    assert.notEqual((await earlier.done).value, 'old')
  })
}

const whole = (value) => ({
  lane: undefined,
  scope: 'public',
  operation: (context) =>
    context.run({
      key: 'half',
      operation: (inner) => inner.run({ key: ['part', 1], scope: 'ann', operation: () => value }),
    }),
})

for (const [name, forget] of Object.entries({
  'a part is invalidated': (coord) => coord.invalidate('part'),
  'a part is invalidated in its scope': (coord) => coord.invalidate(['part', 1], { scope: 'ann' }),
  "a part's scope ends": (coord) => coord.endScope('ann'),
})) {
  for (const when of ['before it is read', 'while it is read', 'after it was read', 'in a run between']) {
    test(`a stored composite goes when ${name} ${when}`, async (t) => {
      const { restart, read } = onDisk(t)
      restart()
      await read('whole', 0, whole('old'))
      const coord = restart()
      if (when === 'while it is read') track(read('whole', 0, whole('new')))
      if (when === 'after it was read') assert.equal(await read('whole', 0, whole('new')), 'old')
      forget(coord)
      if (when === 'in a run between') restart()
      assert.equal(await read('whole', 0, whole('new')), 'new')
    })
  }
}

test('a composite that is made of a stored one depends on its parts, and on no others', async (t) => {
  const { restart, read } = onDisk(t)
  const inner = (value) => ({ key: 'whole', ttl: DAY, persist: true, ...whole(value) })
  const outer = (value) => read('outer', 0, { lane: undefined, operation: (context) => context.run(inner(value)) })
  await restart().run(inner('old'))
  restart()
  await outer('new')
  restart().invalidate(['part', 2])
  assert.equal(await outer('new'), 'old')
  restart().invalidate(['part', 1])
  assert.equal(await outer('new'), 'new')
})

for (const [name, change, expected] of [
  ['logout', (coord) => coord.logout(), 'new'],
  ['login as another', (coord) => coord.login('bob'), 'new'],
  ['login under that id', (coord) => coord.login('ann'), 'old'],
]) {
  test(`after the last run's login was read by its id, ${name} leaves its ${expected} values`, async (t) => {
    const [{ restart, read }, { operation, starts }] = [await stocked(t), heldOperations()]
    const [coord, scope] = [restart(), 'ann']
    await read('k', 'new', { scope })
    track(read('slow', 0, { scope, operation: operation('slow') }))
    await until(() => starts.length > 0)
    change(coord)
    starts[0].resolve('old')
    await settle()
    assert.deepEqual([await read('k', 'new', { scope }), await read('slow', 'new', { scope })], [expected, expected])
  })
}
