// Reads, stores and invalidates on one folder, and checks every value that it is given.
// Arguments: the folder, a seed, and how many calls to make. It prints how many came from disk, and the disk's problems.

import assert from 'node:assert/strict'
import { subscribe } from 'node:diagnostics_channel'
import { Coordinator } from 'arkme-coordinator'

const [path, seed, calls] = process.argv.slice(2)
const problems = new Set()
subscribe('arkme-coordinator', ({ problem }) => problem && problems.add(problem))
const coord = new Coordinator({ disk: { path, key: Buffer.alloc(32, 7), maxBytes: 20e6 }, cache: { maxEntries: 0 } })

let state = Number(seed)
const below = (bound) => (((state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 0) / 2 ** 32) * bound) | 0
const bodyOf = ({ scope, id, version }) => Buffer.alloc((id % 7) * (id % 2 ? 20_000 : 30), `${scope} ${id} ${version}`)
let [made, hits] = [0, 0]

async function call() {
  const [scope, id] = [`account ${below(3)}`, below(300)]
  if (below(500) === 0) coord.endScope('passing')
  if (below(100) === 0) coord.invalidate([id])
  const mine = { scope, id, version: `${seed} ${made}` }
  const operation = () => ({ ...mine, body: bodyOf(mine) })
  const value = await coord.run({ scope, key: [id], ttl: 1e9, persist: true, fresh: below(3) === 0, operation })
  assert.deepEqual([value.scope, value.id], [scope, id])
  assert.ok(value.body.equals(bodyOf(value)), 'a torn value')
  if (!value.version.startsWith(`${seed} `)) hits++
}

process.send?.('writing')
await Promise.all(
  Array.from({ length: 10 }, async () => {
    while (made++ < Number(calls)) await call()
  }),
)
await coord.flush()
console.log(JSON.stringify({ hits, problems: [...problems] }))
process.disconnect?.()
