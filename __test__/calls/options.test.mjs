import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { Coordinator, mediaPools } from 'arkme-coordinator'
import { openCoordinator } from '../support/coordinator.mjs'

const operation = () => 'done'
const load = () => new Map()

test('a bad option of run rejects, naming it, what is allowed and what was given', async (t) => {
  const coord = openCoordinator(t)
  for (const [options, name, message] of [
    [{ lane: 'reads' }, 'TypeError', /^lane .*'interactive-read'.*got 'reads'/],
    [{ service: '' }, 'TypeError', /^service .*got an empty string/],
    [{ scope: 42 }, 'TypeError', /^scope .*got a number/],
    [{ priority: 'high' }, 'TypeError', /^priority .*'ahead'.*got 'high'/],
    [{ retry: -1 }, 'RangeError', /^retry .*0 or more.*got -1/],
    [{ retry: 1.5 }, 'RangeError', /^retry .*whole.*got 1.5/],
    [{ retry: '2' }, 'TypeError', /^retry .*got '2'/],
    [{ timeout: 0 }, 'RangeError', /^timeout .*above 0.*got 0/],
    [{ signal: new AbortController() }, 'TypeError', /^signal .*AbortSignal.*AbortController/],
    [{ invalidates: 'k' }, 'TypeError', /^invalidates .*array/],
    [{ invalidates: [[]] }, 'TypeError', /invalidates .*not empty/],
    [{ label: 1 }, 'TypeError', /^label /],
    [{ classify: {} }, 'TypeError', /^classify .*function/],
    [{ operation: undefined }, 'TypeError', /^operation .*function/],
    [{ ttl: 5 }, 'TypeError', /^ttl needs a key/],
    [{ cooldown: 5 }, 'TypeError', /^cooldown needs a key/],
    [{ key: 'k', ttl: NaN }, 'RangeError', /^ttl .*got NaN/],
    [{ key: 'k', staleIfError: 5 }, 'TypeError', /^staleIfError needs a ttl/],
    [{ key: 'k', staleWhileRevalidate: 5 }, 'TypeError', /^staleWhileRevalidate needs a ttl/],
    [{ key: 'k', fresh: 1 }, 'TypeError', /^fresh .*got 1/],
    [{ key: 'k', copy: null }, 'TypeError', /^copy .*got null/],
    [{ cacheMs: 5 }, 'TypeError', /^unknown option 'cacheMs'.*ttl/],
  ]) {
    await assert.rejects(coord.run({ lane: 'open', operation, ...options }), { name, message }, inspect(options))
  }
  for (const options of [undefined, null, operation]) await assert.rejects(coord.run(options), TypeError)
  assert.deepEqual(coord.stats().traffic, [])
})

test('a bad option of the constructor is named by its path', () => {
  for (const [options, name, message] of [
    [null, 'TypeError', /options of Coordinator/],
    [{ lane: {} }, 'TypeError', /^unknown option 'lane'/],
    [{ lanes: [] }, 'TypeError', /^lanes /],
    [{ lanes: { a: { concurrency: 0 } } }, 'RangeError', /^lanes.a.concurrency .*got 0/],
    [{ lanes: { a: { startsPerSecond: 0 } } }, 'RangeError', /^lanes.a.startsPerSecond /],
    [{ lanes: { a: { burst: 0.5 } } }, 'RangeError', /^lanes.a.burst /],
    [{ lanes: { a: { rank: NaN } } }, 'RangeError', /^lanes.a.rank /],
    [{ lanes: { a: { promotesTo: 'b' } } }, 'TypeError', /^lanes.a.promotesTo .*b/],
    [{ lanes: { a: { promotesTo: 'a' } } }, 'TypeError', /promotesTo/],
    [{ lanes: { a: { promotesTo: 'write' } } }, 'TypeError', /promotesTo/],
    [{ services: { a: { maxConcurrent: 1 } } }, 'TypeError', /^unknown option 'maxConcurrent' in services.a/],
    [{ defaultService: { reserve: -1 } }, 'RangeError', /^defaultService.reserve /],
    [{ cache: { maxBytes: '1 MB' } }, 'TypeError', /^cache.maxBytes /],
    [{ maxPause: -1 }, 'RangeError', /^maxPause /],
    [{ clock: 5 }, 'TypeError', /^clock .*function/],
    [{ clock: () => new Date() }, 'TypeError', /result of clock .*Date/],
    [{ clock: () => assert.fail() }, 'TypeError', /^clock threw/],
  ]) {
    assert.throws(() => new Coordinator(options), { name, message }, inspect(options))
  }
})

test('methods that return no promise throw for a bad argument', (t) => {
  const coord = openCoordinator(t)
  for (const [misuse, message] of [
    [() => coord.login(''), /id/],
    [() => coord.endScope(), /^scope /],
    [() => coord.invalidate([]), /^key /],
    [() => coord.invalidate({ startsWith: 1 }), /^startsWith /],
    [() => coord.invalidate('k', { lane: 'open' }), /^unknown option 'lane'/],
    [() => coord.pause(1_000), /^service /],
    [() => coord.pause('chat', -1), /^duration /],
    [() => coord.configure({ lanes: { added: {} } }), /lane .*got 'added'/],
    [() => coord.configure({ lanes: { open: { rank: 1 } } }), /^unknown option 'rank'/],
    [() => coord.batch({ load }), /^key /],
    [() => coord.batch({ key: 'k' }), /^load /],
    [() => coord.batch({ key: 'k', load, maxSize: 0 }), /^maxSize /],
    [() => coord.batch({ key: 'k', load, window: Infinity }), /^window /],
    [() => mediaPools({ contentConcurrency: 0 }), /^contentConcurrency /],
  ]) {
    assert.throws(misuse, { name: /^(Type|Range)Error$/, message }, String(misuse))
  }
})

test('an option that is undefined is absent', async (t) => {
  const absent = (names) => Object.fromEntries(names.split(' ').map((name) => [name, undefined]))
  const coord = openCoordinator(t, { ...absent('cache maxPause clock network other'), services: absent('chat') })
  const options = absent('lane service scope priority retry timeout signal invalidates classify key ttl cooldown other')
  assert.equal(await coord.run({ ...options, operation }), 'done')
})

test('Infinity and huge numbers are allowed for every count and duration', async (t) => {
  for (const huge of [Infinity, Number.MAX_VALUE, 2 ** 53]) {
    const all = (names) => Object.fromEntries(names.split(' ').map((name) => [name, huge]))
    const coord = openCoordinator(t, {
      lanes: { open: all('concurrency startsPerSecond burst maxQueued rank') },
      defaultService: all('concurrency startsPerSecond burst maxQueued reserve'),
      cache: all('maxEntries maxBytes'),
      maxPause: huge,
    })
    const call = {
      lane: 'open',
      service: 'a',
      key: 'k',
      ...all('retry timeout ttl staleWhileRevalidate staleIfError cooldown'),
    }
    assert.equal(await coord.run({ ...call, operation }), 'done')
    coord.pause('a', huge)
    assert.equal(await coord.run({ ...call, operation: assert.fail }), 'done')
    assert.equal(await coord.batch({ key: 'k', load, ...all('ttl cooldown maxSize') }).get(1), undefined)
  }
})
