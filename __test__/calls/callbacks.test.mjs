import assert from 'node:assert/strict'
import { test } from 'node:test'
import { AsyncLocalStorage } from 'node:async_hooks'
import { fakeTime, openCoordinator, settle, track } from '../support/coordinator.mjs'
import { listen } from '../support/events.mjs'
import { aborter, openScene, range } from '../support/scene.mjs'
import { builtIn } from '../support/transports.mjs'

test('each of 100 queued operations, its retry and its classify see the store of their own call', async (t) => {
  const { call, advance } = openScene(t, { lanes: { open: { concurrency: 10 } } })
  const storage = new AsyncLocalStorage()
  const seen = range(100).map((index) => {
    const stores = []
    const note = () => void stores.push(storage.getStore())
    storage.run(index, call, 'a', { retry: 1, classify: note, operation: () => (note(), Promise.reject()) })
    return stores
  })
  await advance(60_000)
  assert.deepEqual(
    seen,
    range(100).map((index) => Array(4).fill(index)),
  )
})

test('a load sees the store of a call that asked for it', async (t) => {
  const storage = new AsyncLocalStorage()
  const load = ([id]) => new Map([[id, storage.getStore()]])
  const batch = storage.run('maker', () => openCoordinator(t).batch({ key: 'k', load, maxSize: 1 }))
  assert.deepEqual(await Promise.all(['a', 'b'].map((id) => storage.run(id, batch.get, id))), ['a', 'b'])
})

test('an operation never runs inside the call that starts it', async (t) => {
  const { coord, call, names } = openScene(t)
  call('at once')
  coord.pause('chat')
  call('on resume', { service: 'chat' })
  coord.resume()
  assert.deepEqual(names(), [])
  await settle()
  assert.deepEqual(names(), ['at once', 'on resume'])
})

const onEvent = (type) => (t, _, callBack) => void listen(t, (event) => event.type === type && callBack())
const getter = (object, name, value, callBack) =>
  Object.defineProperty(object, name, { enumerable: true, get: () => (callBack(), value) })

// Each gives the options of a call in whose course `callBack` is called.
const PLACES = {
  'an operation': (t, _, callBack) => ({ operation: callBack }),
  classify: (t, _, callBack) => ({ retry: 1, classify: callBack, operation: () => Promise.reject('no') }),
  'classify after a timeout': (t, { late }, callBack) => ({
    timeout: 10,
    retry: 1,
    classify: callBack,
    operation: late,
  }),
  'an abort listener': (t, { late }, callBack) => ({
    timeout: 10,
    retry: 1,
    operation: ({ signal }) => (signal.addEventListener('abort', callBack), late()),
  }),
  'a load': (t, { coord }, callBack) => ({
    lane: undefined,
    operation: () => coord.batch({ key: 'b', load: () => (callBack(), new Map()) }).getMany([1, 2]),
  }),
  'a getter in a key': (t, _, callBack) => ({ key: [getter({}, 'id', 1, callBack)] }),
  'a getter in a result': (t, _, callBack) => ({ key: 'k', ttl: 50, operation: () => getter({}, 'id', 1, callBack) }),
  'the clock': (t, { onClock }, callBack) => onClock(callBack),
  ...Object.fromEntries(
    ['queued', 'started', 'joined', 'settled'].map((type) => [`a subscriber told "${type}"`, onEvent(type)]),
  ),
  ...Object.fromEntries(
    Object.entries({ key: 'k', copy: true, label: 'l', lane: 'open', classify() {} }).map(([name, value]) => [
      `a getter for ${name}`,
      (t, _, callBack) => getter({}, name, value, callBack),
    ]),
  ),
}

// `add` makes one more call, which must settle as the others do.
const DEEDS = {
  'log out': ({ coord }) => coord.logout(),
  'log in': ({ coord, add }) => (coord.login('next'), add()),
  close: ({ coord }) => coord.close(),
  abort: ({ abort, add }) => (abort(), add()),
  call: ({ add }) => (add(), add()),
  reconfigure: ({ coord }) => (coord.invalidate('k'), coord.pause('chat', 5), coord.configure({}), coord.stats()),
}

for (const [place, optionsFor] of Object.entries(PLACES)) {
  test(`${place} can call back in, and no call is lost or gets another's answer`, async (t) => {
    let onClock
    const { timers, advance } = fakeTime(t)
    for (const [deed, act] of Object.entries(DEEDS)) {
      const clock = () => (onClock?.(), timers.now)
      const coord = openCoordinator(t, { clock, lanes: { open: { concurrency: 2 } } })
      const { signal, abort } = aborter()
      const calls = []
      const add = (index = calls.length) =>
        calls.push({ index, call: track(coord.run({ lane: 'open', key: [index], signal, operation: () => index })) })
      let turns = 0
      const callBack = () => void (turns++ < 8 && act({ coord, abort, add }))
      const late = () => new Promise((resolve) => setTimeout(resolve, 20))
      const own = optionsFor(t, { coord, late, onClock: (hook) => void (onClock = hook) }, callBack) ?? {}
      const options = Object.setPrototypeOf(own, { lane: 'open', service: 'chat', signal, operation: () => 'own' })
      const subject = track(coord.run(options))
      for (const index of [100, 101, 102, 102]) add(index)
      await settle()
      await advance(5_000)

      assert.ok(turns > 0, deed)
      turns = Infinity
      for (const call of [subject, ...calls.map(({ call }) => call)]) {
        assert.notEqual(call.state, 'pending', deed)
        assert.notEqual(call.error?.code, 'ERR_INTERNAL', deed)
      }
      for (const { index, call } of calls) if (call.state === 'resolved') assert.equal(call.value, index, deed)
      assert.deepEqual(coord.stats().lanes.open, { running: 0, queued: 0 }, deed)
    }
  })
}

test('an operation that logs out does not resolve', async (t) => {
  const coord = openCoordinator(t)
  await assert.rejects(coord.run({ operation: () => coord.logout() }), { code: 'ERR_STALE_ACCOUNT' })
})

test('a call that a listener makes on hearing of a login belongs to the new account', async (t) => {
  const { coord, call, start, read } = openScene(t)
  const made = []
  const { signal } = coord.login('ann')
  call('running')
  await settle()
  for (const each of [signal, start('running').context.signal]) {
    each.addEventListener('abort', () => made.push(read('k', coord.account.id)))
  }
  coord.login('bob')
  assert.deepEqual([await Promise.all(made), await read('k', 'none', { scope: 'bob' })], [['bob', 'bob'], 'bob'])
})

test('a getter in a key that makes a call of its own is a TypeError, and that call is unharmed', async (t) => {
  const { read } = openScene(t)
  let inner
  const key = [getter({}, 'id', 1, () => (inner = read('inner', 'unharmed')))]
  await assert.rejects(read(key), { name: 'TypeError', message: /getter/ })
  assert.equal(await inner, 'unharmed')
})

test("a getter among a request's options can make a call, and neither is lost", async (t) => {
  const { coord, server } = await builtIn(t, (hit) => hit.reply([hit.url]))
  for (const name of ['copy', 'decode', 'classify', 'label', 'ttl', 'fresh']) {
    const inner = []
    const callBack = () => inner.push(coord.run({ lane: 'open', operation: () => 'inner' }))
    const call = coord.request(
      getter({ lane: 'open', key: name, url: `${server.url}/${name}` }, name, undefined, callBack),
    )
    assert.deepEqual((await call).data, [`/${name}`])
    assert.deepEqual(new Set(await Promise.all(inner)), new Set(['inner']))
  }
})

test('an inner call whose options end the account as they are read does not start', async (t) => {
  const { coord, operation, started } = openScene(t)
  const options = getter({ operation: operation('inner') }, 'retry', 0, () => coord.login('ann'))
  coord.login('ann')
  track(coord.run({ operation: ({ run }) => run(options) }))
  assert.deepEqual(await started(), [])
})

test("getMany gives no mix of two accounts' values when a subscriber logs in part way", async (t) => {
  const coord = openCoordinator(t)
  const batch = coord.batch({
    key: 'k',
    ttl: Infinity,
    load: (ids) => new Map(ids.map((id) => [id, coord.account.id])),
  })
  coord.login('ann')
  await batch.get(1)
  listen(t, ({ type }) => type === 'cache-hit' && coord.login('bob'))
  await assert.rejects(batch.getMany([1, 2]), { code: 'ERR_STALE_ACCOUNT' })
})

test('a result that throws when it is copied fails its own flight', async (t) => {
  const { read } = openScene(t, { lanes: { open: { concurrency: 1 } } })
  const error = new Error('unreadable')
  const [broken, other] = [
    read(
      'broken',
      getter({}, 'id', 1, () => assert.fail(error)),
    ),
    read('other', 'fine'),
  ]
  await assert.rejects(broken, error)
  assert.equal(await other, 'fine')
})
