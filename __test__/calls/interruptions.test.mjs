// Async hooks and stack overflows, which can come between any two steps of a method.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inChild } from '../support/child.mjs'

/** Runs in the child. Makes each kind of call under the interruption, and gives what went wrong. */
async function interrupted({ Coordinator, require, interruption }) {
  const [lane, url] = ['narrow', 'http://127.0.0.1:9/']
  const fetch = async (address) => Response.json(Number(address.slice(url.length)))
  const coord = new Coordinator({
    lanes: { narrow: { concurrency: 2, maxQueued: Infinity } },
    defaultService: { fetch, concurrency: 2, startsPerSecond: Infinity, burst: Infinity, maxQueued: Infinity },
  })
  const batch = coord.batch({ key: 'b', ttl: 1e6, scope: 'public', load: (ids) => new Map(ids.map((id) => [id, id])) })
  const run = (id, more) => coord.run({ lane, scope: 'public', operation: () => id, ...more })
  const http = (id, more) => ({ lane, scope: 'public', url: url + id, ...more })
  const read = ({ body }) => new Response(body).json()
  const ended = (promise, id) => promise.catch(() => id)
  // Each gives its id, or a promise of that.
  const methods = {
    run,
    keyed: (id) => run(id, { key: [id], ttl: 1e6, signal: new AbortController().signal }),
    joined: (id) => (run(id, { key: [id] }).catch(() => {}), run(id, { key: [id] })),
    request: async (id) => (await coord.request(http(id, { key: [id], decode: ({ data }) => data }))).data,
    stream: async (id) => read(await coord.stream(http(id))),
    asFetch: async (id) => read(await coord.asFetch({ lane, scope: 'public' })(url + id)),
    batch: (id) => batch.get(id),
    prime: (id) => (batch.prime(id, id), batch.get(id)),
    invalidate: (id) => (coord.invalidate('b'), id),
    pause: (id) => (coord.pause('other', 1), coord.resume(), id),
    configure: (id) => (coord.configure({ lanes: { narrow: { concurrency: 2 } } }), coord.stats(), id),
    endScope: (id) => [ended(run(id, { scope: 'brief' }), id), coord.endScope('brief')][0],
    login: (id) => [ended(run(id, { scope: undefined }), id), coord.login(`user ${id}`)][0],
    refresh: (id) =>
      ended(coord.login('me', { services: [], headers: {}, refresh: () => ({}) }).refresh(), id).then(() => id),
  }

  const [problems, open] = [[], new Set()]
  let ids = 0
  const make = (name) => {
    const id = ++ids
    made.push([name, id, methods[name](id)])
  }
  const made = []
  // A promise that is made at the very end of the stack may be rejected before a handler can be put on it.
  process.on('unhandledRejection', (error) => error instanceof RangeError || problems.push(String(error)))
  const finishAll = async () => {
    for (const [name, id, result] of made.splice(0)) {
      open.add(id)
      const judge = (outcome) => {
        if (outcome !== id && !(outcome instanceof RangeError)) problems.push(`${name} gave ${outcome} for ${id}`)
        open.delete(id)
      }
      Promise.resolve(result).then(judge, judge)
    }
    const deadline = Date.now() + 10_000
    const isBusy = () => open.size > 0 || Object.values(coord.stats().lanes.narrow).some((count) => count > 0)
    while (isBusy() && Date.now() < deadline) await new Promise(setImmediate)
    return !isBusy()
  }

  const interruptions = {
    /** The hook calls in at the first async resource that the method makes, then at the second, and so on. */
    hook(name) {
      for (const inner of ['keyed', 'request', 'batch', 'login']) {
        for (let skip = 0, hasFired = true; hasFired; skip++) {
          let left = skip
          const init = () => left-- === 0 && make(inner)
          const hook = require('node:async_hooks').createHook({ init }).enable()
          make(name)
          hook.disable()
          hasFired = left < 0
        }
      }
    },
    overflow(name) {
      let successes = 0
      const dive = () => {
        try {
          dive()
        } catch {}
        if (successes === 600) return
        make(name)
        successes++
      }
      dive()
    },
  }
  for (const name of Object.keys(methods)) {
    make(name)
    await finishAll()
    interruptions[interruption](name)
    if (!(await finishAll()))
      return [...problems, `${name} left ${open.size} calls: ${JSON.stringify(coord.stats().lanes.narrow)}`]
  }
  return problems
}

test('an async hook that calls the coordinator inside any method loses no call and crosses no answer', async () => {
  assert.deepEqual(await inChild(interrupted, { interruption: 'hook' }), [])
})

test('a stack overflow inside any method fails that call alone, and loses no slot', async () => {
  assert.deepEqual(await inChild(interrupted, { interruption: 'overflow' }), [])
})
