// A host of the drop-in, which takes its types from `run` and narrows its services.

import { ArkmeRequestCoordinator, type ArkmeRequestService } from 'arkme-coordinator/arkme'

type Service = ArkmeRequestService<'chat' | 'auth'>
type Request = Parameters<ArkmeRequestCoordinator<Service>['run']>[0]

export async function host(): Promise<unknown[]> {
  const where = { scope: 'user', lane: 'write', service: 'chat' } satisfies Omit<Request, 'operation'>
  const narrow = new ArkmeRequestCoordinator<Service>({ maxConcurrent: 4, serviceLimits: { chat: { burst: 2 } } })
  const seen: Service[] = []
  const count: number = await narrow.run({
    ...where,
    onQueue: (_, { service }) => seen.push(service),
    operation: () => 1,
  })
  const body: string = await narrow.runStream({
    ...where,
    operation: async () => ({ value: 'body', finished: Promise.resolve() }),
  })
  // @ts-expect-error
  await narrow.run({ ...where, service: 'other', operation() {} })

  // Naming one service's limits narrows nothing.
  const wide = new ArkmeRequestCoordinator({ serviceLimits: { chat: { burst: 2 } } })
  return [count, body, await wide.run({ ...where, service: 'other', operation() {} })]
}
