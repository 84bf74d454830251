// A reset in whole Unix seconds may be up to a second late, which is much of a short window.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fakeTime, openCoordinator, settle, track, UNLIMITED } from '../support/coordinator.mjs'
import { left } from '../support/limited.mjs'
import { range } from '../support/scene.mjs'

const EPOCH_SECONDS = 1_600_000_000

/** Sends calls for 20 s to a server that answers at once. `endOf(now)` is when a window opened then would end. */
async function flood(t, limit, endOf) {
  const { clock, advance } = fakeTime(t)
  const seen = { accepted: 0, refused: 0 }
  let window = { used: 0, end: 0 }
  async function fetch() {
    if (clock() >= window.end) window = { used: 0, end: endOf(clock()) }
    const isAccepted = ++window.used <= limit
    seen[isAccepted ? 'accepted' : 'refused']++
    const resetIn = EPOCH_SECONDS + Math.ceil(window.end / 1_000)
    const date = new Date(EPOCH_SECONDS * 1_000 + clock()).toUTCString()
    const headers = { date, ...left(Math.max(0, limit - window.used), { limit, resetIn }) }
    return new Response(null, { status: isAccepted ? 200 : 429, headers })
  }
  const coord = openCoordinator(t, {
    clock,
    defaultService: { ...UNLIMITED, fetch },
    lanes: { one: { concurrency: 1, maxQueued: Infinity } },
  })
  await advance(100)
  range(11 * limit).forEach(() => track(coord.request({ lane: 'one', url: 'http://127.0.0.1/' })))
  for (let tenth = 0; tenth < 199; tenth++) {
    do await settle()
    while (coord.stats().lanes.one.running > 0)
    await advance(100)
  }
  return seen
}

test('a window that opens with its first call is found to end early, with no refusal', async (t) => {
  const { accepted, refused } = await flood(t, 60, (now) => now + 2_000)
  assert.deepEqual({ accepted, refused }, { accepted: 10 * 59, refused: 0 })
})

test('a window that keeps to the clock is used in full, with no refusal', async (t) => {
  const { accepted, refused } = await flood(t, 60, (now) => now - (now % 2_000) + 2_000)
  assert.ok(accepted >= 10 * 60 - 1 && refused === 0, `${accepted} accepted, ${refused} refused`)
})

test('a tight limit spares no call to ask early', async (t) => {
  assert.deepEqual(await flood(t, 2, (now) => now + 4_000), { accepted: 8, refused: 0 })
})
