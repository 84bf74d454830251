/// <reference types="node" />

// For hosts that have a TypeScript `ArkmeRequestCoordinator`. New code should use `Coordinator`.

export type ArkmeRequestLane = 'auth' | 'write' | 'interactive-read' | 'background-read' | 'image'

/** Any name; it needs no declaring. */
export type ArkmeRequestService = string

export interface ArkmeRequestLimit {
  maxConcurrent: number
  ratePerSecond: number
  burst: number
  maxQueued: number
}

export interface ArkmeRequestCoordinatorOptions {
  laneLimits?: Partial<Record<ArkmeRequestLane, Partial<ArkmeRequestLimit>>> | undefined
  serviceLimits?: Partial<Record<ArkmeRequestService, Partial<ArkmeRequestLimit>>> | undefined
  defaultServiceLimit?: Partial<ArkmeRequestLimit> | undefined
  /** The time in milliseconds. @default `Date.now`, as it is at each call */
  now?: (() => number) | undefined
  /** Accepted and not used. */
  random?: (() => number) | undefined
}

export interface ArkmeCoordinatedRequest<T> {
  /** Trimmed; blank is `'public'`. */
  scope: string
  lane: ArkmeRequestLane
  service: ArkmeRequestService
  /** Trimmed; blank is none, and then the three options that follow are ignored. */
  key?: string | undefined
  /** Milliseconds. @default 0 */
  cacheMs?: number | undefined
  /** Milliseconds. @default 0 */
  failureCooldownMs?: number | undefined
  /** @default false */
  bypassCache?: boolean | undefined
  /** Rejects this caller. Keyed work goes on; unkeyed work is aborted. */
  signal?: AbortSignal | undefined
  /** @default none: values are shared by reference */
  clone?: ((value: T) => T) | undefined
  /** Whether `failureCooldownMs` applies to this error. @default every error */
  shouldCooldown?: ((error: unknown) => boolean) | undefined
  /** Milliseconds to pause the whole service for this error; 0 for none. */
  serviceCooldownMs?: ((error: unknown) => number) | undefined
  operation(signal: AbortSignal): T | PromiseLike<T>
}

export interface ArkmeRequestStats {
  started: number
  joined: number
  cacheHits: number
  cooldownSkips: number
  staleDropped: number
  queueRejected: number
}

export declare class ArkmeRequestCoordinator {
  constructor(options?: ArkmeRequestCoordinatorOptions)
  run<T>(request: ArkmeCoordinatedRequest<T>): Promise<T>
  /** A running operation's signal aborts at once, and its call rejects when the operation has ended. */
  invalidateScope(scope: string): void
  /** Covers the scope's keys that begin with that text. */
  invalidateKey(scope: string, textPrefix: string): void
  /** By `'lane:service'`. */
  snapshotStats(): Record<string, ArkmeRequestStats>
  dispose(): void
}

export declare class ArkmeStaleRequestError extends Error {
  constructor(message?: string)
}

export declare class ArkmeRequestQueueOverflowError extends Error {
  constructor(lane: ArkmeRequestLane, service: ArkmeRequestService)
  readonly lane: ArkmeRequestLane
  readonly service: ArkmeRequestService
}
