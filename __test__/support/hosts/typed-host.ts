// Only compiled, never run: what the types must allow, and what they must refuse.

import { Coordinator, HttpError, mediaPools, type Reply, type Request } from 'arkme-coordinator'

export async function host(url: string): Promise<unknown[]> {
  using coord = new Coordinator(mediaPools({ contentConcurrency: 2 }))

  const reply: Reply<string[]> = await coord.request<string[]>({ lane: 'metadata', key: ['album', 7], ttl: 500, url })
  const attempt: number = await coord.run({ lane: 'metadata', operation: (context) => context.attempt })
  const status: number = await coord.run({
    key: 'album',
    operation: async (context) => (await context.request({ lane: 'metadata', url })).status,
  })

  await coord.run({
    lane: 'metadata',
    operation: (context) => context.request({ lane: 'metadata', url }),
  })
  // @ts-expect-error A request needs a lane.
  await coord.request({ url })
  // @ts-expect-error Durations are numbers.
  await coord.request({ lane: 'metadata', url, ttl: '5s' })

  return [reply, attempt, status]
}

interface Filter {
  album: number
  tags?: string[]
}

export async function keysAndQueries(coord: Coordinator, url: string, filter: Filter): Promise<void> {
  const call = { lane: 'metadata', url }
  await coord.request({ ...call, key: ['photos', filter, [filter], { filter }, new Set([filter])], query: filter })
  await coord.request({ ...call, query: { since: new Date() }, invalidates: [['photos', filter]] })
  coord.invalidate(['photos', filter])

  // @ts-expect-error A key holds no Date,
  await coord.request({ ...call, key: [new Date()] })
  // @ts-expect-error nor one in an array,
  await coord.request({ ...call, key: [[new Date()]] })
  // @ts-expect-error nor one in an object that is written in place,
  await coord.request({ ...call, key: [{ since: new Date() }] })
  // @ts-expect-error nor a function,
  await coord.request({ ...call, key: [() => 1] })
  // @ts-expect-error nor a promise that nobody awaited.
  await coord.request({ ...call, key: [Promise.resolve(1)] })
  // @ts-expect-error A query is not a string.
  await coord.request({ ...call, query: 'album=7' })
}

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

export async function decoded(coord: Coordinator, call: Request): Promise<unknown[]> {
  const { lane, url } = call
  const direct = await coord.request({ lane, url, decode: (reply) => reply.status })
  const awaited = await coord.request({ lane, url, decode: async (reply) => String(reply.data) })
  const inner = await coord.run({ operation: ({ request }) => request({ lane, url, decode: () => [1] }) })
  const named = await coord.request<Filter>({ lane, url, decode: (reply) => reply.data.result })
  const prepared = await coord.request<Filter>(call)
  const unnamed = await coord.request({ lane, url })
  // @ts-expect-error What decode gives must be what was asked for.
  await coord.request<Filter>({ lane, url, decode: () => 'text' })

  return [
    true satisfies Same<typeof direct.data, number>,
    true satisfies Same<typeof awaited.data, string>,
    true satisfies Same<typeof inner.data, number[]>,
    true satisfies Same<typeof named.data, Filter>,
    true satisfies Same<typeof prepared.data, Filter>,
    true satisfies Same<typeof unnamed.data, any>,
  ]
}

export const retryAfter = (error: unknown): number | undefined =>
  error instanceof HttpError ? error.retryAfter : undefined
