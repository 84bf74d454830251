// Waits in real time, since a limit hidden in the network stack would not follow a fake clock.

import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { openCoordinator } from '../support/coordinator.mjs'
import { SDKS } from '../support/sdks.mjs'
import { ca, serve } from '../support/server.mjs'

const THINKING_MILLIS = 65_000

describe('a first byte after 65 s arrives from one POST', { concurrency: true }, () => {
  for (const [name, { connect }] of Object.entries(SDKS)) {
    for (const protocol of ['http', 'h2']) {
      test(`${name} over ${protocol}`, async (t) => {
        const server = await serve(t, (hit) => setTimeout(hit.reply, THINKING_MILLIS, { id: 'late' }), { protocol })
        const fetch = openCoordinator(t, { network: { ca } }).asFetch({ lane: 'open' })
        const { id } = await connect(server.url, fetch, 2).post()
        assert.deepEqual([id, server.hits.length], ['late', 1])
      })
    }
  }
})
