// A call from one thread to another and back, over a `MessagePort`. The handler only gives a value that it has.

import { once } from 'node:events'
import { isMainThread, MessageChannel, Worker, workerData } from 'node:worker_threads'
import { profile, thumbnail, timeline } from '../data.mjs'
import { coordinator, loop } from '../sides.mjs'

const RESULTS = {
  profile: () => profile,
  '1 KB': () => constant(timeline(1_000)),
  '100 KB': () => constant(timeline(100_000)),
  thumbnail: () => constant(new Uint8Array(thumbnail(0))),
}

function constant(value) {
  return () => value
}

async function comlink(port) {
  const { default: nodeEndpoint } = await import('comlink/dist/umd/node-adapter.js')
  const { default: library } = await import('comlink')
  return { ...library, endpoint: nodeEndpoint(port) }
}

const HOSTS = {
  async ours(port, get) {
    const { expose } = await import('arkme-coordinator/port')
    expose(await coordinator(), port, { get: (_context, id) => get(id) })
  },
  async comlink(port, get) {
    const { expose, endpoint } = await comlink(port)
    expose({ get }, endpoint)
  },
}

if (!isMainThread) await HOSTS[workerData.host](workerData.port, RESULTS[workerData.result]())

async function portTo(host, result) {
  const { port1, port2: port } = new MessageChannel()
  await once(
    new Worker(new URL(import.meta.url), { workerData: { host, result, port }, transferList: [port] }),
    'online',
  )
  return port1
}

const roundTrip = (name, result, calls, { goal, atOnce, hasSignal } = {}) => {
  const options = { atOnce, digest: (last) => (last instanceof Uint8Array ? Buffer.from(last).toString('hex') : last) }
  return {
    name: `Port: ${name}`,
    calls,
    sides: {
      async ours() {
        const { connect } = await import('arkme-coordinator/port')
        const client = connect(await portTo('ours', result))
        const callOptions = () => (hasSignal ? { signal: new AbortController().signal } : undefined)
        return loop(calls, (id) => client.call('get', [id], callOptions()), options)
      },
      async '`comlink`'() {
        const { wrap, endpoint } = await comlink(await portTo('comlink', result))
        const remote = wrap(endpoint)
        return loop(calls, (id) => remote.get(id), options)
      },
    },
    compare: [['`comlink`', 'time', goal]],
  }
}

export const portRows = [
  roundTrip('a round trip, 25 at a time', 'profile', 20_000, { goal: 2 }),
  roundTrip('a round trip, one at a time', 'profile', 5_000, { atOnce: 1 }),
  roundTrip('a round trip with a signal of its own, which Comlink lacks', 'profile', 20_000, { hasSignal: true }),
  roundTrip('a result of 1 KB', '1 KB', 10_000),
  roundTrip('a result of 100 KB', '100 KB', 300),
  roundTrip('a result of 30 KB of bytes', 'thumbnail', 5_000),
]
