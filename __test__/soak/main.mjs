// Makes many mixed calls with faults, checks that nothing leaks, is sent unasked or reaches another account, and prints its figures.
// node --expose-gc __test__/soak/main.mjs [calls] [seed]

import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setImmediate } from 'node:timers/promises'
import { Coordinator } from 'arkme-coordinator'
import { Accounts } from './accounts.mjs'
import { Watches } from './watches.mjs'

const [CALLS = 1_000_000, SEED = 1] = process.argv.slice(2).map(Number)
const CALLERS = 64
const ROUNDS = 20
const WARM_ROUNDS = 5
const FAULTS = ['reset', 'cut', 'junk', 'stall', '429', '500', '503', '404']
const EXPECTED = /^(ERR_(QUEUE_FULL|STALE_ACCOUNT|HTTP|TIMEOUT|NETWORK|DECODE)|aborted)$/
const isExpected = (error) => EXPECTED.test(error.code)
const FILE_BYTES = 20_000

setTimeout(() => assert.fail('the soak ran out of time; has a call been lost?'), 120_000 + 5 * CALLS).unref()

let state = SEED
const below = (limit) => (state = (state * 48_271) % 0x7fffffff) % limit

const server = fork(new URL('server.mjs', import.meta.url), [CALLS])
const baseUrl = `http://127.0.0.1:${(await once(server, 'message'))[0]}`
const folder = mkdtempSync(join(tmpdir(), 'arkme-soak-'))
process.on('exit', () => rmSync(folder, { recursive: true, force: true }))

const coord = new Coordinator({
  lanes: { read: { concurrency: 24 }, send: { concurrency: 8, maxQueued: 16, mutations: true } },
  defaultService: { concurrency: 28, startsPerSecond: Infinity, burst: Infinity },
  services: { api: { baseUrl }, own: { baseUrl, fetch } },
  cache: { maxEntries: 2_000 },
  disk: { path: join(folder, 'cache'), key: randomBytes(32), maxBytes: 8 << 20 },
})
const accounts = new Accounts(coord)
const watches = new Watches(coord, below, isExpected)
const profiles = coord.batch({
  key: 'profile',
  ttl: 50,
  persist: true,
  async load(ids, context) {
    const { data } = await context.request({ lane: 'read', service: 'api', url: '/read/0/' })
    return new Map(ids.map((id) => [id, { id, account: data.account }]))
  },
})

/** How often each write may arrive, and how often it must have. */
const atMost = new Uint8Array(CALLS)
const atLeast = new Uint8Array(CALLS)
const outcomes = { ok: 0 }
const sources = {}
const writes = { made: 0, unsent: 0 }

async function read(call, id, fault, account) {
  const { data, source } = await coord.request({ ...call, url: `/read/${id}/${fault}` })
  assert.deepEqual(data, { id, account })
  sources[source] = (sources[source] ?? 0) + 1
}

async function write(call, id, fault) {
  writes.made++
  atMost[id] = 1 + call.retry
  // The server speaks no TLS, so those writes never leave.
  const url = `${below(100) === 0 ? baseUrl.replace('http', 'https') : ''}/write/${id}/${fault}`
  const body = below(20) === 0 ? new Blob(['upload']) : 'text'
  try {
    await coord.request({ ...call, lane: 'send', url, body, invalidates: [['item', id % 3_000]] })
    atLeast[id] = 1
  } catch (error) {
    if (error.sent === false) [atMost[id], writes.unsent] = [0, writes.unsent + 1]
    throw error
  }
}

async function act(call, id, fault, user) {
  const { owner, scope } = user
  const choice = below(1_000)
  const url = `/file/0/${fault}`
  const item = below(3_000)
  const own = { id: item, account: owner }
  if (choice < 30) return watches.direct(user)
  if (choice < 40) return watches.throughPort(user)
  if (choice < 140)
    return read({ ...call, key: ['item', item % 300, 'kept'], ttl: 60_000, persist: true }, item % 300, fault, owner)
  if (choice < 300)
    return read({ ...call, key: ['item', item], ttl: 500, staleWhileRevalidate: 100, cooldown: 5 }, item, fault, owner)
  if (choice < 450) return read({ ...call, key: ['cursor', id], ttl: 1 }, id, fault, owner)
  if (choice < 600) return read(call, id, fault, owner)
  if (choice < 800) return write(call, id, fault)
  if (choice < 880)
    return assert.deepEqual(
      await coord.run({ ...call, key: [item], ttl: 5_000, persist: item % 2 === 0, operation: () => own }),
      own,
    )
  if (choice < 960) return assert.deepEqual(await profiles.get(item, { scope }), own)
  if (choice < 988) return assert.equal((await text((await coord.stream({ ...call, url })).body)).length, FILE_BYTES)
  if (choice < 998) return read({ ...call, service: 'own' }, id, fault, owner)
  assert.equal((await coord.download({ ...call, url, to: join(folder, 'file') })).bytes, FILE_BYTES)
}

async function makeCall(id) {
  if (id % 2_000 === 0) accounts.replace(id / 2_000)
  if (id % 2_000 === 700) accounts.renew(below(1_000))
  if (id % 2_000 === 1_400) accounts.expire(below(1_000))
  if (id % 5_000 === 1) coord.pause('api', 2)

  const fault = below(40) === 0 ? FAULTS[below(FAULTS.length)] : ''
  const controller = below(50) === 0 ? new AbortController() : undefined
  if (controller) setTimeout(() => controller.abort({ code: 'aborted' }), below(3))
  const user = accounts.pick(below)
  const call = {
    scope: user.scope,
    lane: 'read',
    service: 'api',
    priority: below(3) === 0 ? 'background' : 'visible',
    retry: below(100) === 0 ? 1 : 0,
    timeout: fault === 'stall' ? 10 : undefined,
    signal: controller?.signal,
  }
  try {
    await act(call, id, fault, user)
    outcomes.ok++
  } catch (error) {
    if (!isExpected(error)) throw error
    outcomes[error.code] = (outcomes[error.code] ?? 0) + 1
    // A refusal takes no turn of the event loop, so its caller would use up the round by itself.
    await setImmediate()
  }
}

function sample() {
  globalThis.gc()
  const count = (name) => (process.platform === 'linux' ? readdirSync(`/proc/self/${name}`).length : 0)
  return {
    mebibytes: process.memoryUsage.rss() >> 20,
    heap: process.memoryUsage().heapUsed >> 20,
    descriptors: count('fd'),
    threads: count('task'),
  }
}

const began = performance.now()
const samples = []
for (let round = 1, next = 0; round <= ROUNDS; round++) {
  const caller = async () => {
    while (next < (CALLS * round) / ROUNDS) await makeCall(next++)
  }
  await Promise.all(Array.from({ length: CALLERS }, caller))
  samples.push(sample())
}
const seconds = Math.round((performance.now() - began) / 1_000)

watches.stopAll()
accounts.endAll()
await coord.flush()
const { lanes, cache, traffic } = coord.stats()
const { data: arrivals } = await coord.request({ lane: 'read', service: 'api', url: '/arrivals' })
coord.close()
server.disconnect()

const starts = traffic.reduce((sum, { started }) => sum + started, 0)
const series = (name) => samples.map((each) => each[name])
console.log({
  calls: CALLS,
  seed: SEED,
  seconds,
  starts,
  outcomes,
  sources,
  writes,
  signIns: accounts.signIns,
  ...watches.counts,
})
for (const name in samples[0]) console.log(`${name}: ${series(name).join(' ')}`)

assert.equal(
  arrivals.findIndex((count, id) => count > atMost[id]),
  -1,
  'a write arrived unasked',
)
assert.equal(
  arrivals.findIndex((count, id) => count < atLeast[id]),
  -1,
  'a write succeeded and never arrived',
)
assert.ok(outcomes.ok > CALLS / 2 && writes.unsent > 0, 'the mix of outcomes proves too little')
assert.ok(sources.disk > 0 && Object.values(watches.counts).every(Boolean), 'a feature was never reached')
assert.ok(
  Object.values(lanes).every(({ running, queued }) => running + queued === 0),
  'a slot leaked',
)
assert.deepEqual(cache, { entries: 0, bytes: 0 })
assert.deepEqual(
  readdirSync(folder).filter((name) => name !== 'file' && name !== 'cache'),
  [],
)
// The slack is for what comes and goes: heap pages, pooled connections and threads that write files.
for (const [name, slack] of Object.entries({
  mebibytes: CALLS < 500_000 ? 96 : 32,
  heap: 8,
  descriptors: 40,
  threads: 8,
})) {
  const warm = Math.max(...series(name).slice(0, WARM_ROUNDS))
  assert.ok(series(name).at(-1) <= warm + slack, `${name} grew after the warm-up`)
}
