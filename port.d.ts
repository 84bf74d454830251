// This entry point loads no addon and no Node module, so a sandboxed renderer, a worker or a page can bundle it.

import type { Account, Context, Coordinator, Priority } from './index.js'

export { CoordinatorError, HttpError } from './index.js'
export type { ErrorCode, Priority, Reply } from './index.js'

/**
 * Lets the window at the other end of `port` call and watch `handlers`, and nothing else. Each runs as a composite, so
 * the window's abort and priority reach the calls that it makes through its context. The window chooses the arguments,
 * whatever their types say, so a handler must check them.
 *
 * It ends when the port closes, or with the function that it returns, which leaves the port open. The window's calls
 * and watches then end too. One window may have 10,000 of them open; more get `ERR_QUEUE_FULL`.
 */
export declare function expose(coord: Coordinator, port: Port, handlers: Handlers, options?: ExposeOptions): () => void

/** The window's end of a port. For `H`, give `typeof handlers`. */
export declare function connect<H extends HandlersLike<H> = Record<string, UntypedHandler>>(port: Port): Client<H>

export interface ExposeOptions {
  /** The scope of all that this window asks for. @default the account that is signed in when a call arrives */
  scope?: string | Account | undefined
}

export type Handler = (context: Context, ...args: any[]) => unknown
export type Handlers = Record<string, Handler>
/** Unlike {@link Handlers}, an `interface` fits it too. */
export type HandlersLike<H> = { [Name in keyof H]: Handler }
export type UntypedHandler = (context: Context, ...args: any[]) => any

export type ArgumentsOf<F> = F extends (context: Context, ...args: infer Args) => unknown ? Readonly<Args> : never
export type ResultOf<F> = F extends (...args: any[]) => infer Result ? Awaited<Result> : never

/**
 * Arguments and results are copied. They may hold plain data, `bigint`, `Date`, `RegExp`, `Map`, `Set`, bytes, errors
 * and `Headers`, less `Set-Cookie`. A `Buffer` arrives as a `Uint8Array`, and an instance of a class as a plain object.
 * Arguments may hold no cycle, and at most 8 MiB of JSON and 256 MiB of bytes and long strings.
 */
export interface Client<H> {
  /** Rejects with what the handler threw, with the signal's reason, or with `ERR_CLOSED` once the port has closed. */
  call<Name extends keyof H & string>(
    name: Name,
    args: ArgumentsOf<H[Name]>,
    options?: CallOptions,
  ): Promise<ResultOf<H[Name]>>

  /** Gives the handler's result, and again whenever what it read has changed. The function that it returns stops it. */
  watch<Name extends keyof H & string>(
    name: Name,
    args: ArgumentsOf<H[Name]>,
    options: WatchOptions<ResultOf<H[Name]>>,
  ): () => void

  /** Ends all calls and watches with `ERR_CLOSED`, and closes the port. A worker is left running. */
  close(): void
}

export interface CallOptions {
  signal?: AbortSignal | undefined
  /** @default 'visible' */
  priority?: Priority | undefined
}

export interface WatchOptions<T> extends CallOptions {
  onValue(value: T): void
  /**
   * Gets the error of a run or of `onValue`, after which the watch goes on. It also gets `ERR_STALE_ACCOUNT` or
   * `ERR_CLOSED` when the watch ends with its scope or port. Without it, the other errors go to the console.
   */
  onError?: ((error: unknown) => void) | undefined
}

/**
 * A web or Node `MessagePort` or `Worker`, Electron's `MessagePortMain`, `UtilityProcess` or `process.parentPort`, or
 * anything else with `postMessage` and the events `message` and `close`. It may carry its messages as JSON.
 */
export type Port = {
  postMessage(message: any): void
  start?(): void
  close?(): void
} & (PortEmitter | PortTarget)

/** A `message` listener may be given the message, or an event that has it as `data`. */
export interface PortEmitter {
  on(name: any, listener: (message: any) => void): unknown
  removeListener?(name: any, listener: (message: any) => void): unknown
}

export interface PortTarget {
  addEventListener(name: any, listener: (event: any) => void): unknown
  removeEventListener?(name: any, listener: (event: any) => void): unknown
}
