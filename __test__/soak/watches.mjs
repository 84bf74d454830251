// The soak's watches, direct and through ports. Each must hear of one change, and then stays until others push it out.

import assert from 'node:assert/strict'
import { connect, expose } from 'arkme-coordinator/port'

const KEYS = 500
const STANDING = 48

const readOf = (id) => ({ lane: 'read', service: 'api', url: `/read/${id}/`, key: ['watched', id], ttl: 60_000 })
const handlers = { item: async (context, id) => (await context.request({ ...readOf(id), persist: id % 2 === 0 })).data }

export class Watches {
  #coord
  #below
  #isExpected
  #standing = []
  counts = { watches: 0, ports: 0, values: 0, invalidations: 0, newValues: 0 }

  constructor(coord, below, isExpected) {
    this.#coord = coord
    this.#below = below
    this.#isExpected = isExpected
  }

  direct({ scope, account, owner }) {
    const id = this.#below(KEYS)
    const operation = (context) => handlers.item(context, id)
    return this.#follow(id, account, owner, (listeners) => this.#coord.watch({ scope, operation, ...listeners }))
  }

  async throughPort({ account, owner }) {
    const id = this.#below(KEYS)
    const { port1, port2 } = new MessageChannel()
    const withdraw = expose(this.#coord, port1, handlers, { scope: account })
    const client = connect(port2)
    const ends = [() => client.close(), () => port1.close(), () => (withdraw(), port2.close())]
    const end = ends[this.#below(ends.length)]
    this.counts.ports++
    try {
      assert.deepEqual(await client.call('item', [id]), { id, account: owner })
    } catch (error) {
      end()
      throw error
    }
    await this.#follow(id, account, owner, (listeners) => (client.watch('item', [id], listeners), end))
  }

  stopAll() {
    for (const stop of this.#standing.splice(0)) stop()
  }

  async #follow(id, scope, owner, start) {
    let hear
    const news = () => new Promise((resolve) => (hear = resolve))
    const first = news()
    const stop = start({
      onValue: (value) => {
        assert.deepEqual(value, { id, account: owner })
        this.counts.values++
        hear()
      },
      onError: (error) => {
        // The coordinator would catch what a listener throws.
        if (!this.#isExpected(error) && error.code !== 'ERR_CLOSED') process.nextTick(() => assert.ifError(error))
        hear(error)
      },
    })
    this.counts.watches++
    try {
      const error = await first
      if (error) throw error
      await Promise.all([news(), this.#change(id, scope)])
    } finally {
      if (this.#standing.push(stop) > STANDING) this.#standing.shift()()
    }
  }

  #change(id, scope) {
    const kind = this.#below(2) ? 'newValues' : 'invalidations'
    this.counts[kind]++
    if (kind === 'newValues') return this.#coord.request({ ...readOf(id), scope, fresh: true })
    this.#coord.invalidate(['watched', id], this.#below(2) ? { scope } : undefined)
  }
}
