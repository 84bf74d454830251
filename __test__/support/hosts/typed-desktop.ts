// Only compiled, never run: what the types of `port` and `electron` must allow, and what they must refuse.

import { MessageChannel as NodeChannel, parentPort, Worker as NodeWorker } from 'node:worker_threads'
import { MessageChannelMain, net, powerMonitor, session, utilityProcess } from 'electron'
import { type Context, Coordinator, type Reply } from 'arkme-coordinator'
import { followPower, netFetch } from 'arkme-coordinator/electron'
import { connect, expose, HttpError, type Port } from 'arkme-coordinator/port'

const fetch = netFetch(net, { session: session.fromPartition('a'), credentials: 'include', cache: 'default' })
const coord = new Coordinator({ services: { a: { fetch }, b: { fetch: netFetch(net) } } })
followPower(coord, powerMonitor)()
// @ts-expect-error A session is an object.
netFetch(net, { session: 'a' })
// @ts-expect-error It takes all of `net`.
netFetch(net.fetch)

export const ports: Port[] = [
  new MessageChannelMain().port1,
  utilityProcess.fork('a'),
  process.parentPort,
  new MessageChannel().port1,
  new Worker('a'),
  new NodeChannel().port1,
  new NodeWorker('a'),
  parentPort!,
]
// @ts-expect-error A WebSocket must be wrapped.
connect(new WebSocket('a'))

const handlers = {
  list: (context: Context, page: number, filter?: string) =>
    context.request<string[]>({ lane: 'image', url: '/', query: { page, filter } }),
  version: () => 1,
}
expose(coord, ports[0]!, handlers, { scope: coord.addAccount('a') })
expose(coord, ports[0]!, { attempt: (context) => context.attempt })
const client = connect<typeof handlers>(ports[0]!)

export async function window(): Promise<unknown[]> {
  const reply: Reply<string[]> = await client.call('list', [1], { priority: 'ahead' })
  const version: number = await client.call('version', [])
  client.watch('list', [1, 'a'], {
    onValue: ({ data }) => data[0]?.length,
    onError: (error) => error instanceof HttpError,
  })
  // @ts-expect-error No such handler.
  await client.call('lost', [])
  // @ts-expect-error A page is a number.
  await client.call('list', ['1'])
  // @ts-expect-error A page is needed.
  await client.call('list', [])
  // @ts-expect-error A version is a number.
  client.watch('version', [], { onValue: (value: string) => value })
  return [reply, version, (await connect(ports[0]!).call('untyped', [1])).anything]
}
