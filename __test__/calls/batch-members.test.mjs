// A batch among other calls: contexts, scopes, primed values, cycles and failures.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { settle, track } from '../support/coordinator.mjs'
import { aborter, openScene } from '../support/scene.mjs'

/** Each load is held, and named by its ids. */
function batchScene(t, options) {
  const scene = openScene(t)
  const load = (ids, context) => scene.operation(ids.join())(context)
  const users = scene.coord.batch({ key: 'user', ttl: 60_000, load, ...options })
  return { ...scene, users, answer: (id, value) => scene.finish(`${id}`, new Map([[id, value]])) }
}

test('an id asked for with a context takes on its scope and its cancellation', async (t) => {
  const { coord, users, start, answer } = batchScene(t)
  const { signal, abort } = aborter()
  track(coord.run({ scope: 'mine', signal, operation: (context) => users.getMany([1], { context }) }))
  await answer(1, 'one')
  assert.equal(await users.get(1, { scope: 'mine' }), 'one')
  track(coord.run({ signal, operation: (context) => users.get(1, { context }) }))
  await settle()
  abort()
  assert.equal(start('1').context.signal.aborted, true)
})

test("an id's scope goes before the batch's, and scopes never share a load", async (t) => {
  const { coord, users, started } = batchScene(t, { scope: 'public' })
  const asked = [users.get(1), users.get(2, { scope: 'mine' }), users.get(3, { scope: 'mine' })].map(track)
  assert.deepEqual((await started()).sort(), ['1', '2,3'])
  coord.endScope('mine')
  await settle()
  assert.deepEqual(
    asked.map(({ error }) => error?.code),
    [undefined, 'ERR_STALE_ACCOUNT', 'ERR_STALE_ACCOUNT'],
  )
})

test('a context that is not whole, or of another coordinator, is a TypeError', async (t) => {
  const { coord, users } = batchScene(t)
  const refusal = { name: 'TypeError', message: /^context must be/ }
  await assert.rejects(coord.run({ operation: ({ signal }) => users.get(1, { context: { signal } }) }), refusal)
  await assert.rejects(new coord.constructor().run({ operation: (context) => users.get(1, { context }) }), refusal)
})

test("a primed value is a copy, is served for the batch's ttl, and stays in its scope", async (t) => {
  const { users, advance, started } = batchScene(t)
  const value = { name: 'one' }
  users.prime(1, value)
  users.prime(2, value, { scope: 'public' })
  value.name = 'changed'
  assert.deepEqual([await users.get(1), await users.get(2, { scope: 'public' })], Array(2).fill({ name: 'one' }))
  track(users.get(2))
  await advance(60_000)
  track(users.get(1))
  assert.deepEqual(await started(), ['2', '1'])
})

test('prime replaces an entry and a cooldown, and a load under way cannot replace it', async (t) => {
  const { users, answer, fail } = batchScene(t, { cooldown: 60_000 })
  track(users.get(2))
  await fail('2')
  const loading = users.get(1)
  await settle()
  for (const value of ['first', 'second']) for (const id of [1, 2]) users.prime(id, value)
  await answer(1, 'loaded')
  assert.deepEqual([await loading, await users.get(1), await users.get(2)], ['loaded', 'second', 'second'])
})

test('a value that can be read only once is refused from load and from prime', async (t) => {
  const { users, answer } = batchScene(t)
  const refusal = { name: 'TypeError', message: /read only once/ }
  assert.throws(() => users.prime(1, new Response('')), refusal)
  await Promise.all([assert.rejects(users.get(1), refusal), answer(1, [1].values())])
})

test('an Account serves wherever a scope is taken, and only for its own generation', async (t) => {
  const { coord, read } = openScene(t)
  const old = coord.login('me')
  const account = coord.login('me')
  const loader = (scope) => coord.batch({ key: 'user', ttl: 60_000, scope, load: () => new Map([[1, 'loaded']]) })
  loader().prime(1, 'primed', { scope: account })
  loader().prime(1, 'from the last generation', { scope: old })
  coord.invalidate('user', { scope: old })
  coord.endScope(old)
  assert.deepEqual([await loader(account).get(1), await loader().get(1, { scope: account })], ['primed', 'primed'])
  for (const stale of [loader(old).get(1), loader().get(1, { scope: old }), read('k', 1, { scope: old })]) {
    await assert.rejects(stale, { code: 'ERR_STALE_ACCOUNT' })
  }
  coord.invalidate('user', { scope: account })
  assert.equal(await loader().get(1), 'loaded')
  coord.endScope(account)
  assert.deepEqual([coord.account, account.signal.aborted], [undefined, true])
})

for (const [how, wait] of Object.entries({
  'with its context': ({ users, context }) => users.get(1, { context }),
  'without its context': ({ users }) => users.get(1),
  'among other ids': ({ users }) => users.getMany([9, 1]),
  'through a composite': ({ users, context }) =>
    context.run({ operation: (inner) => users.get(1, { context: inner }) }),
  'through another batch': ({ coord, users }) => coord.batch({ key: 'team', load: () => users.get(1) }).get(5),
})) {
  test(`a load that waits for its own id ${how} is a TypeError`, async (t) => {
    const { coord } = openScene(t)
    const users = coord.batch({
      key: 'user',
      load: async (ids, context) => (ids.includes(1) && (await wait({ coord, users, context })), new Map()),
    })
    const asked = track(users.get(1))
    await settle()
    assert.match(String(asked.error), /^TypeError: .* waiting for this one/)
  })
}

test('a load may wait for other ids of its own batch', async (t) => {
  const { coord } = openScene(t)
  const depths = coord.batch({ key: 'd', load: async ([id]) => new Map([[id, id && (await depths.get(id - 1)) + 1]]) })
  assert.equal(await depths.get(20), 20)
})

test('an operation may join its own key without its context, as a listener does that it never awaits', async (t) => {
  const { coord } = openScene(t)
  let heard
  const read = () => coord.run({ key: 'k', operation: () => ((heard = read()), 'value') })
  assert.deepEqual([await read(), await heard], ['value', 'value'])
})

test('a getMany that fails stops its other loads, except those that someone else wants', async (t) => {
  const { users, start, fail, answer } = batchScene(t, { maxSize: 1 })
  const [many, one] = [users.getMany([1, 2, 3]), users.get(3)].map(track)
  await fail('1')
  assert.deepEqual([many.error.message, start('2').context.signal.aborted], ['1', true])
  await answer(3, 'three')
  assert.equal(one.value, 'three')
})

test('a getMany that meets a cooldown or a bad id loads nothing', async (t) => {
  const { users, fail, started } = batchScene(t, { cooldown: 60_000 })
  track(users.get(1))
  await fail('1')
  await assert.rejects(users.getMany([2, 1, 3]), { message: '1' })
  await assert.rejects(users.getMany([2, NaN]), TypeError)
  assert.deepEqual(await started(), ['1'])
})
