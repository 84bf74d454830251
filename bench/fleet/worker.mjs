// One of the four processes. It makes calls that do nothing, for as long as it is told, and says when each started.

import { once } from 'node:events'
import { setTimeout } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { coordinator, OPEN, times } from '../sides.mjs'

const { side, port, name, limits, callers, keepsTimes } = JSON.parse(process.argv[2])
const now = () => Number(process.hrtime.bigint()) / 1e6
const redis = new Redis({ host: '127.0.0.1', port })
const [starts, commands] = [[], []]
let count = 0
const operation = keepsTimes ? () => void (count = starts.push(now())) : () => void count++

const SIDES = {
  async ours() {
    const send = (command) => (commands.push(now()), redis.call(...command))
    const { concurrency, maxQueued } = OPEN
    const services = { api: { shared: true, concurrency, maxQueued, ...limits } }
    const coord = await coordinator({ concurrency, share: { send, prefix: name }, services })
    return () => coord.run({ lane: 'work', service: 'api', operation })
  },
  async 'rate-limiter-flexible'() {
    const { RateLimiterRedis } = await import('rate-limiter-flexible')
    const limiter = new RateLimiterRedis({ storeClient: redis, points: limits.startsPerSecond, duration: 1 })
    return () => limiter.consume(name).then(operation)
  },
  async bottleneck() {
    const { default: Bottleneck } = await import('bottleneck')
    const connection = new Bottleneck.IORedisConnection({ client: redis })
    const amount = limits.startsPerSecond
    const refill = { reservoir: amount, reservoirRefreshAmount: amount, reservoirRefreshInterval: 1_000 }
    const limiter = new Bottleneck({ id: name, connection, ...refill })
    await limiter.ready()
    return () => limiter.schedule(operation)
  },
}

const call = await SIDES[side]()
await redis.ping()
process.send({})
const [{ ends }] = await once(process, 'message')
const keepCalling = async () => {
  while (now() < ends) await call()
}
// An idle process is known to the others: it has made one call.
await Promise.all(callers > 0 ? times(callers, keepCalling) : [call(), setTimeout(ends - now())])
process.send({ count, starts, commands, ended: now() }, () => process.exit())
