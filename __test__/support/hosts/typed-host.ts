// Only compiled, never run: what the types must allow, and what they must refuse.

import { Coordinator, HttpError, mediaPools, type Reply } from 'arkme-coordinator'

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
    // @ts-expect-error An operation that holds a slot may not wait for another.
    operation: (context) => context.request({ lane: 'metadata', url }),
  })
  // @ts-expect-error A request needs a lane.
  await coord.request({ url })
  // @ts-expect-error Durations are numbers.
  await coord.request({ lane: 'metadata', url, ttl: '5s' })

  return [reply, attempt, status]
}

export const retryAfter = (error: unknown): number | undefined =>
  error instanceof HttpError ? error.retryAfter : undefined
