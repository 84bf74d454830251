import assert from 'node:assert/strict'
import { test } from 'node:test'
import { builtIn } from '../support/transports.mjs'

const answer = (hit) => hit.reply([1], { headers: { etag: '"a"', 'set-cookie': ['a=1', 'b=2'] } })

/** Wraps whatever is read through it, as Vue's `reactive` does. */
const reactive = (target) =>
  new Proxy(target, {
    get(target, key, receiver) {
      const value = Reflect.get(target, key, receiver)
      return Object.prototype.toString.call(value) === '[object Object]' ? reactive(value) : value
    },
  })

for (const [how, wrap] of Object.entries({
  'through a Proxy': reactive,
  'in a spread': (reply) => ({ ...reply }),
  'in an heir': Object.create,
  'when frozen': Object.freeze,
})) {
  test(`a reply keeps its headers ${how}`, async (t) => {
    const reply = await (await builtIn(t, answer)).request('/')
    const wrapped = wrap(reply)
    assert.deepEqual([wrapped.data, wrapped.headers.get('etag')], [[1], '"a"'])
    assert.equal(wrapped.headers, reply.headers)
  })
}

test('a spread of a reply has its four fields and nothing more', async (t) => {
  const reply = await (await builtIn(t, answer)).request('/')
  assert.deepEqual(Reflect.ownKeys({ ...reply }), ['data', 'status', 'source', 'headers'])
})

test("setting an heir's headers leaves the reply's alone", async (t) => {
  const reply = await (await builtIn(t, answer)).request('/')
  const heir = Object.assign(Object.create(reply), { headers: new Headers() })
  assert.deepEqual([heir.headers.get('etag'), reply.headers.get('etag')], [null, '"a"'])
})

for (const [what, finish] of Object.entries({
  'a reply': (reply) => reply,
  'a reply whose headers were read': (reply) => (reply.headers.get('etag'), reply),
  'a reply whose headers were replaced': (reply) => Object.assign(reply, { headers: new Headers(reply.headers) }),
  'a reply with a field added': (reply) => Object.assign(reply, { cursor: 'c' }),
  'a spread of a reply': (reply) => ({ ...reply }),
  'a reactive reply': reactive,
})) {
  test(`each caller of a composite that gives ${what} has its own data and headers`, async (t) => {
    const { coord, request } = await builtIn(t, answer)
    let original
    const operation = async () => [(original = finish(await request('/')))]
    for (let caller = 0; caller < 3; caller++) {
      const [reply] = await coord.run({ key: 'k', ttl: 1e9, operation })
      assert.deepEqual(Object.keys(reply), Object.keys(original))
      assert.deepEqual([reply.data, reply.status, reply.source], [[1], 200, 'network'])
      assert.deepEqual([reply.headers.get('etag'), reply.headers.getSetCookie()], ['"a"', ['a=1', 'b=2']])
      for (const { data, headers } of [reply, original]) {
        data.push('mine')
        headers.set('etag', 'mine')
      }
    }
  })
}

test('neither a call nor a copy builds the headers', async (t) => {
  const { coord, request } = await builtIn(t, answer)
  const append = t.mock.method(Headers.prototype, 'append')
  const reply = await coord.run({ key: 'k', operation: async () => Object.assign(await request('/'), { page: 1 }) })
  await coord.run({ key: 'k', operation: () => request('/') })
  assert.equal(append.mock.callCount(), 0)
  assert.ok(reply.headers.has('etag') && append.mock.callCount() > 0)
})
