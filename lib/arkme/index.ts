// The drop-in for hosts that have a TypeScript `ArkmeRequestCoordinator`: a mapping onto the public API.

import type * as arkme from '../../arkme.js'
import type * as api from '../../index.js'
import { Coordinator, CoordinatorError, type Extends } from '../index.js'
import { untilAborted } from './until-aborted.js'

export class ArkmeStaleRequestError extends Error {
  override name = 'ArkmeStaleRequestError'

  constructor(message = 'the scope that this request belongs to was invalidated') {
    super(message)
  }
}

export class ArkmeRequestQueueOverflowError extends Error {
  override name = 'ArkmeRequestQueueOverflowError'
  readonly lane: arkme.ArkmeRequestLane
  readonly service: string

  constructor(lane: arkme.ArkmeRequestLane, service: string) {
    super(`the request queue is full for ${lane}:${service}`)
    this.lane = lane
    this.service = service
  }
}

/** An operation that has begun and not ended. */
interface Running {
  readonly signal: AbortSignal
  readonly ended: Promise<unknown>
}

export class ArkmeRequestCoordinator implements arkme.ArkmeRequestCoordinator {
  readonly #coordinator: Coordinator
  /** By {@link identityOf} their requests. One that was invalidated can run beside its successor. */
  readonly #running = new Map<unknown, Set<Running>>()

  constructor({ laneLimits, serviceLimits, defaultServiceLimit, now }: arkme.ArkmeRequestCoordinatorOptions = {}) {
    const options = {
      [Symbol.for('arkme-coordinator.drop-in')]: true,
      lanes: limitsByName(laneLimits),
      services: limitsByName(serviceLimits),
      defaultService: toLimits(defaultServiceLimit),
      clock: now ?? (() => Date.now()),
    }
    this.#coordinator = new Coordinator(options)
  }

  async run<T>(request: arkme.ArkmeCoordinatedRequest<T>): Promise<T> {
    const { lane, service, signal, clone } = request
    const key = keyOf(request)
    signal?.throwIfAborted()
    const result = this.#coordinator.run<T>({
      lane,
      service,
      scope: scopeOf(request.scope),
      key,
      ttl: key === undefined ? undefined : duration(request.cacheMs),
      cooldown: key === undefined ? undefined : duration(request.failureCooldownMs),
      fresh: request.bypassCache,
      copy: false,
      signal: key === undefined ? signal : undefined,
      classify: classifyOf(request),
      operation: (context) => this.#perform(request, context.signal, key === undefined ? undefined : clone),
    })
    const mapped = result.catch((error) => this.#rethrow(request, error))
    const value = await (key === undefined || signal === undefined ? mapped : untilAborted(mapped, signal))
    return clone === undefined ? value : clone(value)
  }

  invalidateScope(scope: string): void {
    this.#coordinator.endScope(scopeOf(scope))
  }

  invalidateKey(scope: string, textPrefix: string): void {
    this.#coordinator.invalidate({ startsWith: textPrefix.trim() }, { scope: scopeOf(scope) })
  }

  snapshotStats(): Record<string, arkme.ArkmeRequestStats> {
    const rows = this.#coordinator.stats().traffic.filter(({ lane }) => lane !== undefined)
    return Object.fromEntries(rows.map(({ lane, service, retried: _, ...counts }) => [`${lane}:${service}`, counts]))
  }

  dispose(): void {
    this.#coordinator.close()
  }

  async #perform<T>(
    request: arkme.ArkmeCoordinatedRequest<T>,
    signal: AbortSignal,
    clone?: (value: T) => T,
  ): Promise<T> {
    let end!: (value?: unknown) => void
    const running = { signal, ended: new Promise((resolve) => (end = resolve)) }
    const identity = identityOf(request)
    const alike = this.#running.get(identity) ?? new Set()
    this.#running.set(identity, alike.add(running))
    try {
      const value = await request.operation(signal)
      return clone === undefined ? value : clone(value)
    } finally {
      alike.delete(running)
      if (alike.size === 0) this.#running.delete(identity)
      end()
    }
  }

  async #rethrow(request: arkme.ArkmeCoordinatedRequest<any>, error: unknown): Promise<never> {
    if (error instanceof TypeError && error.cause instanceof BrokenHook) throw error.cause
    if (!(error instanceof CoordinatorError)) throw error
    if (error.code === 'ERR_QUEUE_FULL') throw new ArkmeRequestQueueOverflowError(request.lane, request.service)
    if (error.code !== 'ERR_STALE_ACCOUNT') throw error
    // The request's own operation is the one that the same invalidation stopped.
    const serving = [...(this.#running.get(identityOf(request)) ?? [])].filter(({ signal }) => signal.reason === error)
    await Promise.all(serving.map(({ ended }) => ended))
    throw new ArkmeStaleRequestError()
  }
}

function scopeOf(scope: string): string {
  return scope?.trim() || 'public'
}

function keyOf(request: arkme.ArkmeCoordinatedRequest<any>): string | undefined {
  return request.key?.trim() || undefined
}

/** Equal for requests that can share an operation. */
function identityOf(request: arkme.ArkmeCoordinatedRequest<any>): unknown {
  const key = keyOf(request)
  const lane = request.lane === 'background-read' ? 'interactive-read' : request.lane
  return key === undefined ? request : JSON.stringify([scopeOf(request.scope), lane, request.service, key])
}

/** Hosts work durations out by subtraction, so a negative one means none. */
function duration(millis: number | undefined): number | undefined {
  return typeof millis === 'number' && !(millis > 0) ? 0 : millis
}

/** Names the hook as the host knows it, which is not as `classify`. */
class BrokenHook extends TypeError {}

function classifyOf({ shouldCooldown, serviceCooldownMs }: arkme.ArkmeCoordinatedRequest<any>): api.Call['classify'] {
  return (error) => {
    const remember = shouldCooldown === undefined || Boolean(ask('shouldCooldown', shouldCooldown, error))
    const pause = serviceCooldownMs === undefined ? 0 : (ask('serviceCooldownMs', serviceCooldownMs, error) ?? 0)
    if (typeof pause === 'number') return { remember, pause: duration(pause) }
    throw new BrokenHook(`the result of serviceCooldownMs must be a number; got a ${typeof pause}`)
  }
}

function ask<T>(name: string, hook: (error: unknown) => T, error: unknown): T {
  try {
    return hook(error)
  } catch (cause) {
    throw new BrokenHook(`${name} threw; its error is the cause of this one`, { cause })
  }
}

function toLimits(limit: Partial<arkme.ArkmeRequestLimit> = {}): api.Limits {
  const { maxConcurrent: concurrency, ratePerSecond: startsPerSecond, burst, maxQueued } = limit
  return { concurrency, startsPerSecond, burst, maxQueued }
}

function limitsByName(limits: arkme.ArkmeRequestCoordinatorOptions['serviceLimits'] = {}): Record<string, api.Limits> {
  return Object.fromEntries(Object.entries(limits).map(([name, limit]) => [name, toLimits(limit)]))
}

export type Conformance = Extends<typeof import('./index.js'), typeof arkme>
