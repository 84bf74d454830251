/// <reference types="node" />
/// <reference lib="esnext.disposable" />

// Durations are milliseconds. An option set to `undefined` is absent. A bad or unknown option is a `TypeError` or a
// `RangeError`, which methods that return a promise reject with and the others throw.

/** Schedules, shares and caches the calls of one host. */
export declare class Coordinator {
  constructor(options?: CoordinatorOptions)

  /** Makes an HTTP request and reads its whole reply. A status outside 200–299 rejects with an {@link HttpError}. */
  request<T = any>(call: Request<T>): Promise<Reply<T>>

  /**
   * Runs any async function, such as a call of your own client, under the same rules. With a `lane` it takes a slot,
   * which it lends to the calls made inside it. With none it only shares and caches, and those calls take the slots.
   */
  run<T>(call: Run<T>): Promise<T>

  /** Gathers the ids asked for together into few loads, and shares and caches each id by itself. */
  batch<Id, T>(options: Batch<Id, T>): BatchLoader<Id, T>

  /**
   * Runs an operation now, and again whenever a key that it read through its context is invalidated or gets a new
   * value. Gives the function that stops it. A watch does not keep Node alive.
   */
  watch<T>(options: Watch<T>): () => void

  /** Streams a reply to a file, which appears whole or not at all. A retry resumes it when the server allows. */
  download(call: Download): Promise<Downloaded>

  /**
   * Resolves at the headers, and reads the body at most 1 MiB ahead of you. With a `lane` it holds its slot until the
   * body has arrived or is cancelled, but gives it back while nobody has read for 1 s. With none (SSE, model output)
   * it is outside every limit and pause.
   */
  stream(call: Stream): Promise<Streamed>

  /**
   * A `fetch` for an SDK, with lanes as for {@link Coordinator.stream}. In an object, `key` and what goes with it apply
   * to GET and HEAD only; a function chooses for each request. It adds credentials only when `scope` is an
   * {@link Account}. A failure of the network is `TypeError('fetch failed')`, with the `code` and `sent` of its `cause`.
   */
  asFetch(options?: FetchOptions | FetchChooser): typeof fetch

  /** Ends the current generation, even of the same account, and makes `id` the scope of calls that name none. */
  login(id: string, credentials?: Credentials): Account

  /**
   * Signs in an account beside the others. Calls reach it through `scope`. `login` and `logout` leave it alone, but
   * signing in again under its id, in either way, ends its generation.
   */
  addAccount(id: string, credentials?: Credentials): Account

  /**
   * Ends the current generation: its calls reject with `ERR_STALE_ACCOUNT`; its entries and credentials are gone. On
   * disk, this and `login` also erase the last `login` account of an earlier run, unless `login` names it.
   */
  logout(): void

  /** The account of the last `login`, while it lasts. */
  readonly account: Account | undefined

  /** Ends the generation of a scope, and erases what it has on disk. For the `login` account's it is {@link Coordinator.logout}. */
  endScope(scope: string | Account): void

  /**
   * Drops the entries and cooldowns of every key that begins with those whole parts, or whose first part begins with
   * that text, in every scope unless one is named, and on disk too. Composites that read such a key go with it. Flights already started still answer their callers, but store
   * nothing and take no more.
   */
  invalidate(key: Key | { startsWith: string }, options?: Pick<Call, 'scope'>): void

  /** Starts nothing at that service, or with none named at any, for `duration` or else until `resume`. */
  pause(service?: string, duration?: number): void

  /**
   * Ends the pause of that service, whoever began it, and of its routes, and closes its breaker. With none named it does
   * so for all, drops idle connections and reads the system's proxy again.
   */
  resume(service?: string): void

  /** Changes limits at once. It grants no free burst and drops no queued call. */
  configure(limits: LimitChanges): void

  stats(): Stats

  /** Resolves when all stores and invalidations so far have reached the disk, or failed to. It never rejects. */
  flush(): Promise<void>

  /** Rejects every call, present and later, with `ERR_CLOSED`, and flushes the disk. An idle coordinator needs no closing. */
  close(): void
  [Symbol.dispose](): void
}

/**
 * Options with three independent lanes for a media library: `metadata`, `content` and `thumbnails`. They have no rate
 * limit, room for 1,000,000 queued calls each, and no service ceiling.
 */
export declare function mediaPools(options?: MediaPoolOptions): CoordinatorOptions

export interface MediaPoolOptions {
  /** Calls at once. @default 10 */
  metadataConcurrency?: number | undefined
  /** Calls at once. @default 5 */
  contentConcurrency?: number | undefined
  /** Calls at once. @default 25 */
  thumbnailConcurrency?: number | undefined
}

export interface CoordinatorOptions {
  /**
   * Patches the built-in lanes field by field, or adds lanes.
   *
   * | Lane | concurrency | startsPerSecond | burst | maxQueued | rank | |
   * | --- | --: | --: | --: | --: | --: | --- |
   * | `auth` | 1 | 4 | 4 | 16 | 0 | |
   * | `write` | 4 | 5 | 8 | 128 | 1 | `mutations` |
   * | `interactive-read` | 4 | 6 | 10 | 128 | 2 | |
   * | `background-read` | 2 | 2 | 4 | 256 | 3 | `yields`, `promotesTo: 'interactive-read'` |
   * | `image` | 4 | 8 | 12 | 256 | 4 | `yields` |
   * | an added lane | no limit | no limit | one second's starts | 1,024 | 5 | |
   */
  lanes?: Record<string, Lane> | undefined
  /** Limits all calls that have a lane, together. Lanes that yield leave one slot and one token free. @default none */
  total?: Limits | undefined
  /** A service needs declaring only to have settings of its own. */
  services?: Record<string, Service> | undefined
  /**
   * What every service starts from, declared or not.
   * @default { concurrency: 6, startsPerSecond: 8, burst: 12, maxQueued: 512, reserve: 1 }
   */
  defaultService?: Omit<Service, 'baseUrl' | 'headers'> | undefined
  cache?: CacheBounds | undefined
  /** Where the entries of calls that say `persist` outlive the process. @default none */
  disk?: Disk | undefined
  /** The Redis or Valkey server through which services that say `shared` keep to one limit. @default none */
  share?: Share | undefined
  /**
   * The longest that a reply or a `classify` can pause for, a learned count can hold calls, or a breaker's time can
   * double to, in milliseconds. A call that is asked to wait longer fails at once. @default 60_000
   */
  maxPause?: number | undefined
  network?: Network | undefined
  /**
   * For tests: the time in milliseconds, such as `() => Date.now()` under fake timers. A step back counts as no time.
   * With it, wake-ups are set with the global `setTimeout` of the moment.
   * @default a monotonic clock that counts system sleep
   */
  clock?: (() => number) | undefined
}

export interface Share {
  /**
   * Runs one command on your own client: `(command) => redis.call(...command)` for ioredis, and
   * `(command) => client.sendCommand(command)` for node-redis. If it fails or is silent for a second, no call fails.
   */
  send(command: [string, ...string[]]): Promise<unknown>
  /** The start of each key in Redis. Coordinators share only with those that have the same one. @default 'arkme:' */
  prefix?: string | undefined
}

export interface Disk {
  /** A folder for this cache alone. It is made if need be, and is private to the user. */
  path: string
  /** 32 secret bytes, without which the files show no body, key, URL or account id; or `false` for no encryption. */
  key: Uint8Array | false
  /** Past this, the least recently used entries go. @default 1 GiB */
  maxBytes?: number | undefined
}

/** Each may be `Infinity`. */
export interface Limits {
  /** Flights at once; a whole number from 1. */
  concurrency?: number | undefined
  /** Over any `t` seconds, attempts stay within `burst + startsPerSecond × t`. Above 0. */
  startsPerSecond?: number | undefined
  /**
   * Attempts that may start together after a lull; from 1. One that is inherited is lowered to one second's starts
   * when `startsPerSecond` is given.
   */
  burst?: number | undefined
  /** Flights that may wait; a whole number from 0. Past it a call displaces a lesser one or gets `ERR_QUEUE_FULL`. */
  maxQueued?: number | undefined
}

export interface Lane extends Limits {
  /** Between lanes that want one service the lower goes first, unless another has been passed over there for 2 s. */
  rank?: number | undefined
  /**
   * Leaves free each service's `reserve` and a tenth of each quota, and gives up its places in a full service queue.
   * @default false
   */
  yields?: boolean | undefined
  /** Its calls take no `key` and are never displaced. @default false */
  mutations?: boolean | undefined
  /** Shares keys with that lane, and a queued flight moves up to it when a caller from there joins. */
  promotesTo?: string | undefined
}

/** The part of a service that `configure` can change. */
export interface ServiceLimits extends Limits {
  /** Limits for the calls that name that `route`. Each scope has them to itself. */
  routes?: Record<string, Limits> | undefined
  /** The limits of each route that `routes` leaves out. @default none */
  defaultRoute?: Limits | undefined
  /** Each start spends 1 of each, or what its `cost` says. Lanes that yield leave a tenth for the others. */
  quotas?: Record<string, Quota> | undefined
}

/** At most `limit` in any span of `per` milliseconds. */
export interface Quota {
  /** A whole number from 1. */
  limit: number
  per: number
}

/**
 * Sees the head of each reply from the network, and gives up to 16 counts. It cannot be async, and if it throws the call
 * fails with a `TypeError`.
 */
export type Learn = (reply: { status: number; headers: Headers }) => Allowance[] | undefined | void

/** What a reply says is left of one limit. One whose `remaining` is `NaN` or negative is ignored. */
export interface Allowance {
  /** A call is charged what its `cost` says for this name, else 1. */
  name: string
  remaining: number
  /** Milliseconds. */
  resetIn: number
  limit?: number | undefined
  /** It fills steadily, and is full again after `resetIn`. This needs a `limit`. @default false */
  refills?: boolean | undefined
}

export interface Service extends ServiceLimits {
  /**
   * Slows down to what the server accepts: by the counts in its headers, or else by its throttles. A function reads
   * the counts in place of the built-in reading. @default true
   */
  learn?: boolean | Learn | undefined
  /**
   * Milliseconds to pause for a throttle that does not say how long; may be 0. A throttle is a 429, 503 or 529, or a 403
   * with `Retry-After` or a count at 0. @default 5_000
   */
  defaultPause?: number | undefined
  /**
   * After `failures` (5) attempts in a row end in a network error, a timeout, 502, 503 or 504, calls fail at once with
   * `ERR_SERVICE_DOWN`. After `openFor` (5,000, doubling up to `maxPause`) one call tries again. @default false
   */
  breaker?: boolean | { failures?: number | undefined; openFor?: number | undefined } | undefined
  /** Each account has this service's limits, quotas and pauses to itself. @default false */
  perAccount?: boolean | undefined
  /**
   * With `share`, its `concurrency`, rate, `burst`, `quotas` and pauses are those of all coordinators together that have
   * the same `prefix` and service name. Without `share` it does nothing. Not with `perAccount`. @default false
   */
  shared?: boolean | undefined
  /** Slots and tokens that lanes which yield must leave free; never all of them. @default 1 */
  reserve?: number | undefined
  /**
   * A `url` that starts with `/` is appended to it, and a call with no `service` whose URL is under it belongs here.
   * If two services have the same one, a call must name its `service`.
   */
  baseUrl?: string | undefined
  /** Sent only to URLs under `baseUrl`. Credentials and a call's own headers win over them. */
  headers?: Record<string, string> | undefined
  /** For its calls that have a lane, and for `asFetch`, unless they have their own. */
  timeout?: number | undefined
  /** For the same calls. It covers writes too, so give `retry: 0` to a write that must not be repeated. */
  retry?: number | undefined
  /** These three are for each `request` that has none of its own. */
  as?: Decoded['as']
  bigIntegers?: Decoded['bigIntegers']
  decode?: Decoded['decode']
  /** For each call that has none of its own. */
  classify?: Call['classify']
  /**
   * Sends through this, such as `netFetch` in Electron, which then sees to connections, cookies and proxies. It is asked
   * to hand redirects back (`'manual'`), and is then called for each hop, also for one to another origin.
   */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined
}

export interface LimitChanges {
  total?: Limits | undefined
  /** Of lanes that exist. */
  lanes?: Record<string, Limits> | undefined
  services?: Record<string, ServiceLimits> | undefined
}

/** When one is passed, the lane that holds most of it gives up its least recently used entry. */
export interface CacheBounds {
  /** @default 10_000 */
  maxEntries?: number | undefined
  /** Of the memory that entries hold, to within a factor of two. @default 64 MiB */
  maxBytes?: number | undefined
}

export interface Network {
  /**
   * An `http:`, `https:` or `socks5:` URL, which may hold a user name and password, used for everything; or `false`.
   * @default the system's proxy, except for loopback
   */
  proxy?: string | false | undefined
  /** PEM certificates to trust beside the system's roots and `NODE_EXTRA_CA_CERTS`. */
  ca?: string | string[] | undefined
  /** @default 'arkme-coordinator/<version>' */
  userAgent?: string | undefined
}

export type Priority = 'visible' | 'ahead' | 'background'

export interface Call {
  lane: string
  /** @default for HTTP, the service whose `baseUrl` the URL is under, else its origin; for `run`, none */
  service?: string | undefined
  /**
   * A part of the service with limits, pauses and learned counts of its own. A `run` with a route needs a `service`, and
   * with no lane it answers to that route alone.
   */
  route?: string | undefined
  /**
   * What each start spends of the quotas of those names, declared or learned; from 0, and rounded up. Above a declared
   * limit it is a `RangeError`. @default 1 of each
   */
  cost?: Record<string, number> | undefined
  /**
   * Whose data it is: a name such as `'public'`, or an account, which ties the call to that one generation.
   * @default the signed-in account, or an anonymous scope
   */
  scope?: string | Account | undefined
  /** Its place within its lane. @default 'visible', or through a context the outer flight's as it changes */
  priority?: Priority | undefined
  /**
   * How many more attempts may follow a retryable failure, after about 250 ms, doubling up to 10 s. Retryable are
   * network errors, timeouts, throttles, 408, 500, 502, 504, and whatever an operation with a lane throws.
   * @default the service's, else 0
   */
  retry?: number | undefined
  /**
   * Milliseconds for one attempt, body included; for a transfer or `asFetch`, without progress. Time in the queue does not count:
   * for a deadline, pass `AbortSignal.timeout()` as `signal`.
   * @default the service's, else 30_000; 300_000 for `asFetch`; none for `run` and for a `stream` with no lane
   */
  timeout?: number | undefined
  /** Rejects this caller at once with the signal's reason. The work is cancelled when its last caller has left. */
  signal?: AbortSignal | undefined
  /** Invalidated before the caller resumes, however the call ends, and again if the work ends later. */
  invalidates?: readonly Key[] | undefined
  /** What diagnostics call it. Put nothing secret here. */
  label?: string | undefined
  /** Sees each failed attempt, and overrules the defaults with the fields that it returns. It cannot be async. */
  classify?: ((error: any) => Verdict | undefined | void) | undefined
}

export interface Verdict {
  /** Milliseconds to pause, up to `maxPause`. @default on a throttle what the reply asks or `defaultPause`, else 0 */
  pause?: number | undefined
  /** What the pause stops. @default the call's route on a 429 or 403 that is not global, else the service */
  pauses?: 'service' | 'route' | undefined
  /** Milliseconds before this call's next attempt, in place of the backoff. */
  delay?: number | undefined
  /** Whether `retry` and `staleIfError` apply. */
  retryable?: boolean | undefined
  /** Whether `cooldown` applies. @default true, except for refusals and 401s */
  remember?: boolean | undefined
  /** Whether to refresh the credentials and go once more. @default true on the 401 of an HTTP call */
  unauthorized?: boolean | undefined
}

export interface Cached {
  /**
   * Calls with equal keys share one flight and one entry, if their scope, service and lane are the same too, and for
   * HTTP their requests (see {@link Http.match}). Not allowed on a `mutations` lane, or with PUT, PATCH or DELETE.
   */
  key?: Key | undefined
  /** Milliseconds. An entry is served while younger than both its own `ttl` and this call's. @default 0: join only */
  ttl?: number | undefined
  /** Skips the cache and any cooldown, joins only a flight that has not started, and replaces the entry. @default false */
  fresh?: boolean | undefined
  /** With `false`, callers get one value by reference, which none of them should change. @default true */
  copy?: boolean | undefined
  /** For this many milliseconds past `ttl`, gives the old value at once and refreshes it in the background. @default 0 */
  staleWhileRevalidate?: number | undefined
  /** For this many milliseconds past `ttl`, gives the old value in place of a retryable failure or a pause. @default 0 */
  staleIfError?: number | undefined
  /** For 90 to 100% of this many milliseconds, gives a failure again to the key's calls, with no start. @default 0 */
  cooldown?: number | undefined
  /** Keeps the entry on `disk` too, and looks there on a miss. A `run`'s value must be plain data. @default false */
  persist?: boolean | undefined
}

/** `'a'` is `['a']`. Arrays are ordered; object fields and `Set` members are not, and `undefined` fields are absent. */
export type Key = string | readonly KeyPart[]
export type KeyPart =
  | string
  | number
  | bigint
  | boolean
  | null
  | readonly KeyPart[]
  | ReadonlySet<KeyPart>
  | { readonly [name: string]: KeyPart | undefined }
  | Fields

/**
 * An object typed by an `interface`, which no index signature admits. Its fields are checked only when the call is made.
 * The symbols rule out a `Date`, a function, an array and a promise.
 */
export type Fields = object & {
  readonly [Symbol.toPrimitive]?: never
  readonly [Symbol.hasInstance]?: never
  readonly [Symbol.iterator]?: never
  readonly [Symbol.toStringTag]?: never
}

export interface Http {
  /** A whole URL, or a path that starts with `/` for the service's `baseUrl`. */
  url: string | URL
  /** @default 'GET', or 'POST' with `json` or `body` */
  method?: string | undefined
  /** Added to the URL. An array repeats the name, a `Date` is ISO 8601, and `undefined` and `null` are left out. */
  query?: Record<string, unknown> | Fields | URLSearchParams | undefined
  headers?: RequestInit['headers'] | Record<string, string | undefined>
  /** Sent as `application/json`, with a `bigint` as a bare number. */
  json?: unknown
  /** A `Blob` or `FormData` is streamed, and read again for each send. */
  body?: string | Uint8Array | URLSearchParams | FormData | Blob | undefined
  /** The most decoded bytes that the reply's body may have. @default 64 MiB where it is read whole; else none */
  maxBytes?: number | undefined
  /**
   * What must be equal for keyed calls to share. With `'request'`: the method, URL, query, body and the call's own
   * headers, in any order of names and without tracing headers. With `'key'` the key alone, as for signed URLs.
   * @default 'request'
   */
  match?: 'request' | 'key' | undefined
  /** @default 'follow' */
  redirect?: 'follow' | 'error' | undefined
  /**
   * Called a few times a second while the body goes out, and always at its end. It counts from 0 again when the body is
   * sent again. `total` is absent for a stream of unknown length. A service's own `fetch` shows only the end.
   */
  onUploadProgress?: ((progress: { sent: number; total?: number }) => void) | undefined
}

export interface Decoded<T = any> {
  /**
   * Bytes are a `Buffer`.
   * @default by `Content-Type`: JSON, a string for `text/*`, else bytes; `undefined` for an empty body
   */
  as?: 'json' | 'text' | 'bytes' | undefined
  /** What an integer in JSON becomes when it is beyond 2^53 and fits 64 bits. @default 'bigint' */
  bigIntegers?: 'bigint' | 'string' | 'number' | undefined
  /** Sees each 2xx reply, cached ones too, and gives `data`. A throw fails only this call, and stores nothing. */
  decode?: ((reply: Reply<any>) => T | PromiseLike<T>) | undefined
}

export interface Progress {
  /** Called a few times a second, and always at the end. `total` is absent when the server does not say. */
  onProgress?: ((progress: { received: number; total?: number }) => void) | undefined
}

export interface Request<T = any> extends Call, Cached, Http, Decoded<T> {}

export interface Reply<T> {
  data: T
  status: number
  headers: Headers
  source: 'network' | 'joined' | 'cache' | 'stale' | 'disk'
}

/**
 * Calls made through it take on the outer call's scope, generation, cancellation and priority. When a key that was read
 * through it is invalidated, so is the outer call's.
 */
export interface Context {
  /** Aborts when the attempt times out or nobody wants it any more. It then keeps its slot for 30 s at most. */
  readonly signal: AbortSignal
  /** From 1. */
  readonly attempt: number
  readonly request: Coordinator['request']
  readonly run: Coordinator['run']
}

export interface Run<T> extends Omit<Call, 'lane'>, Cached {
  lane?: string | undefined
  /** With a `key`, its value must be one that can be read more than once: no `Response`, stream or iterator. */
  operation(context: Context): T | PromiseLike<T>
}

export interface Watch<T> extends Pick<Call, 'scope' | 'priority' | 'signal' | 'label'> {
  /** It takes no slot; its calls do. Runs never overlap, and changes that come together cause one. */
  operation(context: Context): T | PromiseLike<T>
  /** Gets the result of each run. The last one is never older than the last change. */
  onValue(value: T): void
  /**
   * Gets the error of a run, after which the watch goes on. It also gets `ERR_STALE_ACCOUNT` or `ERR_CLOSED` when the
   * watch ends with its scope or coordinator. Without it, the first run that fails gives a process warning.
   */
  onError?: ((error: unknown) => void) | undefined
}

/** The part of a context that does not make calls. */
export type LeafContext = Pick<Context, 'signal' | 'attempt'>

/** A {@link Run} that takes a slot. */
export interface LeafRun<T> extends Run<T> {
  lane: string
}

/** A {@link Run} that takes none. */
export interface CompositeRun<T> extends Run<T> {
  lane?: undefined
}

export interface Batch<Id, T> {
  /** Each member is shared, cached and invalidated as `[...key, id]`. */
  key: Key
  /** @default the account that is signed in when an id is asked for */
  scope?: string | Account | undefined
  /** Milliseconds, also for ids found absent. @default 0: join only */
  ttl?: number | undefined
  /** Milliseconds for which the ids of a failed load get its error. @default 0 */
  cooldown?: number | undefined
  /** Keeps each id on `disk` too, and loads only those that are not there. @default false */
  persist?: boolean | undefined
  /** Ids to a load. @default 50 */
  maxSize?: number | undefined
  /** Milliseconds to gather for, from the first id. @default 0: this tick */
  window?: number | undefined
  /** Gets sorted, distinct ids that are neither cached nor in flight. One that it leaves out is absent. */
  load(ids: Id[], context: Context): PromiseLike<Map<Id, T>> | Map<Id, T>
}

export interface BatchLoader<Id, T> {
  get(id: Id, options?: Member): Promise<T | undefined>
  /** In the order asked, without the absent. If one load fails, the others stop unless someone else wants them. */
  getMany(ids: Iterable<Id>, options?: Member): Promise<Map<Id, T>>
  /** Keeps a value that you have already, for the batch's `ttl`. It wins over the entry and any started load. */
  prime(id: Id, value: T, options?: Pick<Member, 'scope'>): void
}

export interface Member extends Pick<Call, 'signal' | 'priority'>, Pick<Cached, 'fresh'> {
  /** The operation or load that asks, whose scope, cancellation and priority the ids then take on. */
  context?: Context | undefined
  /** @default the batch's, else the context's, else the signed-in account */
  scope?: string | Account | undefined
}

export interface Download extends Call, Http, Progress {
  /** The file to write, in a folder that exists. One already there is replaced only on success. */
  to: string
  /** Downloads with equal keys and requests, and the same `to`, share one flight. Nothing is cached. */
  key?: Key | undefined
  /**
   * Keeps the partial file beside `to` after a failure, an abort or the death of the process. A later call with
   * `resume` and the same `to`, scope and URL (or key, with `match: 'key'`) continues it, if the server's copy is the
   * same. The end of its scope removes it, and so does any other download to that `to`.
   * @default false
   */
  resume?: boolean | undefined
}

export interface Downloaded {
  /** `to`, made absolute. */
  path: string
  bytes: number
}

export interface Stream extends Omit<Call, 'lane'>, Omit<Http, 'match'>, Progress {
  lane?: string | undefined
}

export interface Streamed {
  status: number
  headers: Headers
  body: ReadableStream<Uint8Array>
}

/**
 * A keyed reply is read whole, and each caller gets a `Response` of its own; a `text/event-stream` is never shared.
 * With `retry`, a status that is still a failure at the end resolves, as any status does.
 */
export interface FetchOptions
  extends Omit<Call, 'lane' | 'signal'>, Cached, Pick<Http, 'match' | 'maxBytes' | 'onUploadProgress'> {
  lane?: string | undefined
}

/** It cannot be async. */
export type FetchChooser = (request: FetchRequest) => FetchOptions

export interface FetchRequest {
  /** In upper case. */
  method: string
  url: URL
  /** A copy. */
  headers: Headers
  /** There when the body is a string, or text inside a `Request`. */
  body?: string
}

/** @deprecated Use {@link FetchOptions}. */
export type FetchDefaults = FetchOptions

export interface Credentials {
  /** The headers go only to URLs under the `baseUrl` of these services. */
  services: readonly string[]
  /** Added at each start to calls in the account's scope. A call's own header of the same name wins. */
  headers: Record<string, string>
  /**
   * Gives new headers in place of the old. It runs once for all the calls that got a 401, which are then sent once
   * more. A 401 to a call that it makes fails at once. It is aborted after 90 s. After it throws it is not tried for 2 s.
   */
  refresh?: ((context: Context) => PromiseLike<Record<string, string>> | Record<string, string>) | undefined
}

/** One generation of one account. */
export interface Account {
  readonly id: string
  /** Aborts when the generation ends. */
  readonly signal: AbortSignal
  /** Replaces the headers for every later start. It does nothing once the generation has ended. */
  update(headers: Record<string, string>): void
  /** Starts the refresh or joins the one under way, for hosts whose own client meets a 401. */
  refresh(): Promise<void>
  /** Ends this generation, and erases the account's entries on disk. It does nothing once the generation has ended. */
  end(): void
}

export interface Stats {
  /** Counts flights, not callers. */
  lanes: Record<string, { running: number; queued: number }>
  /** There when a `total` is set. */
  total?: { running: number; queued: number }
  /** Past 1,024 services, idle ones that were not declared are forgotten. */
  services: Record<string, ServiceStats>
  traffic: Traffic[]
  cache: { entries: number; bytes: number }
}

export interface ServiceStats {
  running: number
  queued: number
  /** Milliseconds. */
  pausedFor: number
  /** Declared and learned ones. Of several with one name, the one with the least left. `resetIn` is milliseconds. */
  quotas?: Record<string, { limit?: number; remaining: number; resetIn: number; learned: boolean }>
  /** Starts a second, while the service is paced because of its throttles. */
  learnedRate?: number
  breaker?: 'closed' | 'open' | 'half-open'
  /** For a shared service: how many coordinators this one last knew of, itself included, and whether Redis is away. */
  share?: { processes: number; outage: boolean }
}

/** Totals for one lane at one service. */
export interface Traffic {
  lane?: string
  service?: string
  /** Attempts, retries included. */
  started: number
  joined: number
  cacheHits: number
  cooldownSkips: number
  /** Calls rejected because their generation ended. */
  staleDropped: number
  /** Calls refused or displaced. */
  queueRejected: number
  /** Attempts after the first. */
  retried: number
}

export type ErrorCode =
  | 'ERR_QUEUE_FULL'
  | 'ERR_SERVICE_DOWN'
  | 'ERR_STALE_ACCOUNT'
  | 'ERR_HTTP'
  | 'ERR_TIMEOUT'
  | 'ERR_NETWORK'
  | 'ERR_BODY_TOO_LARGE'
  | 'ERR_DECODE'
  | 'ERR_REDIRECT'
  | 'ERR_FILE'
  | 'ERR_CLOSED'
  | 'ERR_INTERNAL'

/** Its message holds no query, header value, key or account id. */
export declare class CoordinatorError extends Error {
  constructor(code: ErrorCode, message: string, options?: { sent?: boolean; cause?: unknown })
  readonly code: ErrorCode
  /** `false` only when the work certainly never left, so that a write cannot have happened. */
  readonly sent: boolean
}

export declare class HttpError extends CoordinatorError {
  constructor(reply: { status: number; headers: Headers; data?: unknown; retryAfter?: number })
  readonly status: number
  readonly headers: Headers
  /** The body, read by its `Content-Type`; broken JSON is left as text. */
  readonly data: unknown
  /** What `retry-after-ms` or `Retry-After` asked for, in milliseconds. */
  readonly retryAfter?: number
}

/** What held a flight in its queue. */
export type Blocker =
  | 'lane-slot'
  | 'lane-rate'
  | 'total-slot'
  | 'total-rate'
  | 'service-slot'
  | 'service-rate'
  | 'route-slot'
  | 'route-rate'
  | 'quota'
  | 'learned'
  | 'reserve'
  | 'share'
  | 'pause'
  | 'breaker'

/** A message on the `node:diagnostics_channel` named `'arkme-coordinator'`. It holds no key, URL, header or scope. */
export type CoordinatorEvent = {
  /** Which coordinator of this thread, from 1. */
  coordinator: number
  /** `performance.now()` when it happened. */
  time: number
  lane?: string
  service?: string
  label?: string
} & (
  | { type: 'queued'; flight: number; waitingOn: Blocker }
  /** `waitedOn` is what held it back for longest. */
  | { type: 'started'; flight: number; attempt: number; waited: number; waitedOn?: Blocker }
  | { type: 'joined'; flight: number }
  /** An attempt failed, and another follows after `delay` or after a refresh. */
  | { type: 'retried'; flight: number; delay: number }
  | {
      type: 'settled'
      flight: number
      outcome: 'success' | 'failure' | 'aborted' | 'displaced' | 'stale-account' | 'closed'
    }
  | { type: 'refused' }
  | { type: 'cache-hit'; stale: boolean }
  /** With no `service`, of all. */
  | { type: 'pause'; duration: number }
  | { type: 'resume' }
  /** A login, a logout or an `endScope`. */
  | { type: 'scope-ended' }
  /** Something was not read or stored. No call fails for that. */
  | {
      type: 'disk'
      problem: 'full' | 'read-only' | 'damaged' | 'wrong-key' | 'newer-format' | 'locked' | 'overloaded' | 'unavailable'
    }
  /** Until it has `rejoined`, the service keeps to an equal share among `processes`. `message` is the client's. */
  | {
      type: 'share'
      state: 'outage'
      processes: number
      problem: 'silent' | 'failed' | 'bad-reply' | 'forgot'
      message?: string
    }
  /** In a `disagreement`, the processes were given different limits, and all keep to the lowest. */
  | { type: 'share'; state: 'rejoined' | 'disagreement'; processes: number }
)
