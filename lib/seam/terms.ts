// What the driver takes from the rest of lib/, and gives back to it.

import type { CoordinatorError } from '../errors.js'
import type { ContentKind, EventKind, Form, SourceKind } from './kinds.js'

/** One generation of one account. */
export interface SignIn {
  readonly id: string
  readonly generation: number
}

/** With neither a name nor a sign-in, the outer call's scope or else the current one. */
export type ScopeChoice = string | SignIn | undefined

/** The operation through whose context a call is made. */
export interface Outer {
  /** `NONE` once the operation has ended; then only its scope holds. */
  readonly flightId: number
  readonly scope: string | undefined
  /** Throws if it has been cancelled or its scope has ended. */
  assertWanted(): void
}

/** A call whose options have been read and checked. Only `key` and `invalidates` can still run code of the host's. */
export interface CallTerms {
  readonly form: Form
  readonly flags: number
  readonly lane: number
  readonly priority: number
  readonly service: string | undefined
  readonly route: string | undefined
  /** By the names of quotas. */
  readonly costs: readonly (readonly [string, number])[] | undefined
  readonly scope: ScopeChoice
  readonly outer: Outer | undefined
  /** The operation or hook in which it is made. */
  readonly enclosure: { readonly flightId: number } | undefined
  readonly retry: number
  readonly timeout: number
  /** For a member of a batch, its id. */
  readonly key: unknown
  readonly invalidates: unknown
  readonly ttl: number
  readonly staleWhileRevalidate: number
  readonly staleIfError: number
  readonly cooldown: number
  readonly label: string | undefined
  readonly http: HttpTerms | undefined
  readonly batch: BatchTerms | undefined
}

export interface HttpTerms {
  readonly url: string
  readonly query: string | undefined
  readonly method: string | undefined
  readonly headers: string[] | undefined
  readonly content: string | Uint8Array | undefined
  readonly type: string | undefined
  /** `Infinity` for a stream whose length is not known. */
  readonly uploadLength: number
  readonly to: string | undefined
  readonly maxBytes: number
  /** These two by their places among the values of their options. */
  readonly format: number
  readonly bigIntegers: number
}

export interface BatchTerms {
  readonly id: number
  /** The batch's key, as bytes. */
  readonly prefix: Uint8Array
  readonly maxSize: number
  readonly window: number
}

/**
 * How one method makes the JavaScript halves of its calls. `service` is the place of the call's service among those
 * declared. {@link caller} and {@link work} run while the engine's actions are being taken in, and so must run none
 * of the host's code: they make no promise or async resource either, since those call async hooks.
 */
export interface CallKind<T extends CallTerms, C extends Caller = Caller> {
  caller(terms: T, service: number): C
  work(terms: T, service: number, caller: C): Work
  /** A shorter way for a hit, which then needs no caller. */
  fromCache?(terms: T, value: unknown): unknown
  /** Whether this hit must still go the long way. It runs none of the host's code either. */
  needsCaller?(terms: T, service: number): boolean
}

export interface Caller {
  /** Its number in the engine, for as long as the engine knows of it. */
  id: number
  /** The engine's last word: a value from that source, or with none an error. It runs none of the host's code. */
  conclude(source: SourceKind | undefined, outcome: unknown): void
  /** Gives the result of the method. It comes before {@link deliver}. */
  open(): unknown
  deliver(): void
}

/** The methods from {@link start} to {@link hearQueue} run none of the host's code. */
export interface Work {
  /** Its number in the engine, until it is released. */
  id: number
  readonly label: string | undefined
  /** Whether it takes a large body of bytes as `HeldBytes`. */
  readonly holdsBytes?: boolean
  /** Called in the async context of the call that brought the work. */
  open(): void
  start(attempt: number): void
  stop(reason: unknown): void
  timeOut(): void
  join(caller: Caller): void
  release?(): void
  /** For a member of a batch: the work of the load that it is the first member of. */
  makeLoad?(): Work
  /** For a load: its next member. */
  carry?(member: Work): void
  /** For the drop-in: what to tell `onQueue`, as JSON. */
  hearQueue?(notice: string): void
  receive?(event: ExchangeEvent): void
}

/** Makes the work that refreshes the account of that generation. */
export type MakeRefresh = (generation: number) => Work

/** A value as the disk takes it. */
export interface Stored {
  kind: ContentKind
  status: number
  size: number
  head: string
  body: string | Uint8Array | undefined
}

/** The result of a keyed flight. */
export interface Storable {
  /** `undefined` if it cannot be stored. It runs none of the host's code. */
  toStored(): Stored | undefined
}

export interface ReplyEvent {
  kind: EventKind.Reply | EventKind.Restored
  status: number
  /** The decoded bytes of the body. */
  size: number
  retryAfter?: number | undefined
  head: string
  content: ContentKind
  body: unknown
  /** For a `fetch` whose status is a failure, the body as it came. */
  bytes?: Uint8Array | undefined
}

export type ExchangeEvent =
  | ReplyEvent
  | { kind: EventKind.NotModified; head: string; stored: unknown }
  | { kind: EventKind.Opened | EventKind.CountsWanted; status: number; head: string }
  | { kind: EventKind.Readable | EventKind.ReplyChunkWanted | EventKind.NodeRootsWanted }
  | { kind: EventKind.Progress; received: number; total: number | undefined }
  | { kind: EventKind.Sent; sent: number; total: number | undefined }
  | { kind: EventKind.Transferred; size: number; unread: Uint8Array | undefined }
  | { kind: EventKind.Failed; error: CoordinatorError; unread: Uint8Array | undefined }
  | { kind: EventKind.Fetch; head: string; body: Uint8Array | undefined }
  | { kind: EventKind.UploadChunkWanted; upload: number }
