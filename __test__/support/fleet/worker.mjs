// One process of a fleet. It tells its parent of each start, end, failure and event.

import { subscribe } from 'node:diagnostics_channel'
import { setTimeout } from 'node:timers/promises'
import { Coordinator } from 'arkme-coordinator'
import { CLIENTS } from './clients.mjs'

const { client, ports, prefix, limits, delay } = JSON.parse(process.argv[2])
const tell = (message) => process.send({ at: Number(process.hrtime.bigint()) / 1e6, ...message })
const { send } = await CLIENTS[client](ports)

async function sendSlowly(command) {
  await setTimeout(delay / 2)
  return send(command).finally(() => setTimeout(delay / 2))
}

const coord = new Coordinator({
  share: { send: delay > 0 ? sendSlowly : send, prefix },
  lanes: { open: {} },
  services: { api: { shared: true, learn: false, concurrency: Infinity, startsPerSecond: Infinity, ...limits } },
})
subscribe('arkme-coordinator', (event) => ['share', 'pause'].includes(event.type) && tell({ ...event }))

const call = (operation, more) => coord.run({ lane: 'open', service: 'api', timeout: Infinity, operation, ...more })
let [calls, isWorking] = [0, true]

async function keepCalling(takes) {
  const operation = async () => {
    const id = ++calls
    tell({ type: 'start', id })
    await setTimeout(takes)
    tell({ type: 'end', id })
  }
  do await call(operation).catch((error) => tell({ type: 'failure', message: error.message }))
  while (isWorking)
}

const orders = {
  work({ callers, takes }) {
    for (let caller = 0; caller < callers; caller++) void keepCalling(takes)
  },
  rest: () => (isWorking = false),
  throttle({ pause }) {
    const classify = () => ({ pause })
    call(() => Promise.reject(new Error('slow down')), { classify }).catch(() => {})
  },
}
process.on('message', (order) => orders[order.type](order))
process.on('disconnect', () => process.exit())
tell({ type: 'ready' })
