/// <reference types="node" />

// For hosts that have a TypeScript `ArkmeRequestCoordinator`. New code should use `Coordinator`.
//
// No number is refused. A limit that is not finite or not above 0 takes its default, a count is rounded down to at
// least 1, and a duration that is negative or not finite is 0. An unknown option is a `TypeError`.

export type ArkmeRequestLane = 'auth' | 'write' | 'interactive-read' | 'background-read' | 'image'

/** Any name; it needs no declaring. `new ArkmeRequestCoordinator<'chat' | 'auth'>()` takes only those. */
export type ArkmeRequestService<Service extends string = string> = Service

export interface ArkmeRequestLimit {
  maxConcurrent: number
  ratePerSecond: number
  burst: number
  maxQueued: number
}

export interface ArkmeRequestCoordinatorOptions<Service extends string = string> {
  /** For all transports together. @default no bound */
  maxConcurrent?: number | undefined
  /** For all transports together. @default no bound */
  maxQueued?: number | undefined
  laneLimits?: Partial<Record<ArkmeRequestLane, Partial<ArkmeRequestLimit>>> | undefined
  serviceLimits?: Partial<Record<NoInfer<Service>, Partial<ArkmeRequestLimit>>> | undefined
  defaultServiceLimit?: Partial<ArkmeRequestLimit> | undefined
  /** For each route of each scope. @default 1 at once, 5 a second, burst 1, queue 128 */
  defaultRouteLimit?: Partial<ArkmeRequestLimit> | undefined
  /** The time in milliseconds. @default `Date.now`, as it is at each call */
  now?: (() => number) | undefined
  /** Accepted and not used. */
  random?: (() => number) | undefined
}

/** As TypeScript's own, which is newer than some hosts. */
type NoInfer<T> = [T][T extends unknown ? 0 : never]

interface ArkmeRequestPlace<Service extends string> {
  /** Trimmed; blank is `'public'`. */
  scope: string
  lane: ArkmeRequestLane
  service: Service
  /**
   * With a key, it rejects this caller, and the work goes on. With none, it aborts the work: a queued call rejects,
   * and a running one ends as its operation does. A reason that is not an `Error` becomes an `AbortError`.
   */
  signal?: AbortSignal | undefined
}

/** Calls with the same scope and key share a flight, which has the first caller's options. */
export interface ArkmeCoordinatedRequest<T, Service extends string = string> extends ArkmeRequestPlace<Service> {
  /** Trimmed; blank is none, and then the five options that follow are ignored. */
  key?: string | undefined
  /** How many milliseconds any later call with the key gets the result. @default 0 */
  cacheMs?: number | undefined
  /** How many milliseconds, at most, any later call with the key gets the error. @default 0 */
  failureCooldownMs?: number | undefined
  /** Skips a cached value. It still joins a flight, and obeys a failure cooldown. @default false */
  bypassCache?: boolean | undefined
  /** @default none: values are shared by reference */
  clone?: ((value: T) => T) | undefined
  /** Aborts the flight when its last caller leaves. @default false */
  cancelWhenUnobserved?: boolean | undefined
  /** Whether `failureCooldownMs` applies to this error. @default every error */
  shouldCooldown?: ((error: unknown) => boolean) | undefined
  /** Milliseconds to pause the whole service for the last attempt's error; 0 for none. */
  serviceCooldownMs?: ((error: unknown) => number) | undefined
  /** Names a budget of `defaultRouteLimit`, which all lanes and services of the scope share. */
  route?: string | undefined
  /**
   * A transport needs its lane, its service, the total and its route. `'route-only'` is for an operation that makes
   * further calls: it needs its `route` alone, and neither obeys nor causes a service's pause. @default 'transport'
   */
  admission?: 'transport' | 'route-only' | undefined
  recovery?: ArkmeRequestRecovery | undefined
  /** Called synchronously. What it throws is ignored. */
  onQueue?: ((event: ArkmeQueueEvent, detail: ArkmeQueueDetail<Service>) => void) | undefined
  operation(signal: AbortSignal): T | PromiseLike<T>
}

/** Between attempts a flight holds nothing. It waits, and then queues anew. */
export interface ArkmeRequestRecovery {
  /** The first one included. */
  maxAttempts: number
  /** For the whole flight, queue and waits included. A running operation is aborted, and may still succeed. */
  deadlineMs: number
  /** Milliseconds to wait, or `undefined` for an error that there is no recovery from. */
  delay(error: unknown, attempt: number): number | undefined
  /** Whether the route pauses for that delay too. */
  coolsRoute?: ((error: unknown) => boolean) | undefined
  /** The callers' error when the last one had a delay, or when the flight was aborted after a failed attempt. */
  exhausted(error: unknown, attempts: number): unknown
  /** The signal's reason at the deadline. */
  timeout(): unknown
}

/** `'cancel'` is an abort in the queue. A caller that joins a flight hears `'join'`, and nothing else. */
export type ArkmeQueueEvent = 'enter' | 'start' | 'cancel' | 'join'

export interface ArkmeQueueDetail<Service extends string = string> {
  lane: ArkmeRequestLane
  service: Service
  /** All that wait: at `'enter'` with this one, at `'start'` without. */
  queueLength?: number
  /** These four at `'enter'`. They count other transports. */
  laneQueued?: number
  serviceQueued?: number
  laneActive?: number
  serviceActive?: number
  /** At `'start'` and `'cancel'`. */
  queueWaitMs?: number
  /**
   * At `'start'` and `'cancel'`: each reason that held it, in order of first sight, joined by commas. The reasons are
   * `pool-concurrency`, and `lane-`, `service-` or `route-` with `concurrency`, `rate` or `cooldown`.
   */
  blockedBy?: string
}

export interface ArkmeStream<T> {
  value: T
  /** The slots are held until this settles, either way. */
  finished: PromiseLike<unknown>
}

export interface ArkmeStreamRequest<T, Service extends string = string> extends ArkmeRequestPlace<Service> {
  operation(signal: AbortSignal): ArkmeStream<T> | PromiseLike<ArkmeStream<T>>
}

export interface ArkmeRequestStats {
  started: number
  joined: number
  cacheHits: number
  cooldownSkips: number
  /** Flights that succeeded after their scope was invalidated. */
  staleDropped: number
  queueRejected: number
}

export declare class ArkmeRequestCoordinator<Service extends string = string> {
  constructor(options?: ArkmeRequestCoordinatorOptions<Service>)
  run<T>(request: ArkmeCoordinatedRequest<T, Service>): Promise<T>
  /** Resolves with the operation's `value`, unless it has been aborted or its scope has been invalidated by then. */
  runStream<T>(request: ArkmeStreamRequest<T, Service>): Promise<T>
  /**
   * Forgets the scope's entries, cooldowns and routes, and aborts its flights with an `ArkmeStaleRequestError`. A
   * running operation's success becomes that error, and its failure stays its own.
   */
  invalidateScope(scope: string): void
  /** Covers the scope's keys that begin with that text. Their flights answer their callers, and are not joined or stored. */
  invalidateKey(scope: string, textPrefix: string): void
  /** By `'lane:service'`. */
  snapshotStats(): Record<string, ArkmeRequestStats>
  /** Aborts every flight, and empties the cache. Running operations keep their outcome. It can be used again. */
  dispose(): void
}

export declare class ArkmeStaleRequestError extends Error {
  constructor(message?: string)
}

export declare class ArkmeRequestQueueOverflowError<Service extends string = string> extends Error {
  constructor(lane: ArkmeRequestLane, service: Service)
  readonly lane: ArkmeRequestLane
  readonly service: Service
}

export {}
