import type * as api from '../../index.js'
import type { Core } from '../calls/core.js'
import { abort } from '../calls/signals.js'
import type { HttpError } from '../errors.js'
import { CALL_OPTIONS } from '../options/call.js'
import { OptionNames } from '../options/check.js'
import { HTTP_OPTIONS, type HttpCallTerms, readHttpCall } from '../options/http.js'
import { EventKind, Form, NONE } from '../seam/kinds.js'
import type { ExchangeEvent, ReplyEvent } from '../seam/terms.js'
import { replyHeaders } from './headers.js'
import { Transfer, TransferCall } from './transfer.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...HTTP_OPTIONS, 'onProgress'], 'stream({ lane, url })')

type Controller = ReadableStreamDefaultController<Uint8Array>

/** Makes the result of the call from a reply's status, head and body. */
type Present<T> = (status: number, head: string, body: ReadableStream<Uint8Array>) => T

/** The head and bytes behind each `HttpError` of a `Form.Fetch`. */
export const failedReplies = new WeakMap<object, { head: string; bytes: Uint8Array | undefined }>()

/** A body that was dropped unread would otherwise keep its socket for good. */
const dropped = new FinalizationRegistry<StreamCall>((call) => call.cancel(undefined))

export function stream(core: Core, options: api.Stream): Promise<api.Streamed> {
  OPTIONS.check('the options of stream', options)
  return openStream(readHttpCall(core, options, Form.Stream, 0), present)
}

const present: Present<api.Streamed> = (status, head, body) => ({ status, headers: replyHeaders(head), body })

export function openStream<T>(terms: HttpCallTerms, as: Present<T>): Promise<T> {
  const work = (_: unknown, service: number, caller: StreamCall) => new Stream(terms, service, caller, as)
  return terms.core.engine.submit(terms, { caller: () => new StreamCall(terms), work }) as Promise<T>
}

/** Its promise resolves at the headers, but it goes on waiting on its flight, for the body's sake. */
class StreamCall extends TransferCall {
  /** Bytes that had arrived, unread, when the flight ended. */
  rest: Uint8Array | undefined
  #read: (() => Uint8Array | undefined) | undefined
  #controller: WeakRef<Controller> | undefined
  /** Holds the controller, and so the stream, only while someone is reading. */
  #pending: { controller: Controller; resolve(): void } | undefined
  #failure: { error: unknown } | undefined
  #isFinished = false

  begin(read: () => Uint8Array | undefined, present: (body: ReadableStream<Uint8Array>) => unknown): void {
    this.#read = read
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => void (this.#controller = new WeakRef(controller)),
        pull: (controller) =>
          new Promise((resolve) => {
            this.#pending = { controller, resolve }
            this.feed()
          }),
        cancel: (reason) => this.cancel(reason),
      },
      { highWaterMark: 0 },
    )
    dropped.register(body, this, this)
    try {
      this.fulfil(present(body))
    } catch (error) {
      abort([this], error)
    }
  }

  cancel(reason: unknown): void {
    this.#finish()
    if (this.id !== NONE) abort([this], reason)
  }

  /** Answers the pending read, if there is one and anything to answer it with. */
  feed(): void {
    if (this.#pending === undefined) return
    const chunk = this.id === NONE ? this.#takeRest() : this.#read!()
    const pending = this.#pending
    if (pending === undefined || (chunk === undefined && this.id !== NONE)) return
    this.#pending = undefined
    if (chunk !== undefined) pending.controller.enqueue(chunk)
    else if (this.#failure !== undefined) this.#error(this.#failure.error)
    else if (this.#finish()) pending.controller.close()
    pending.resolve()
  }

  protected override accept(): void {
    this.resolve(undefined)
    this.feed()
  }

  override reject(error: unknown): void {
    super.reject(error)
    // What arrived before the connection broke is still read; nothing is after an abort or a logout.
    if (this.rest === undefined) this.#error(error)
    this.#failure = { error }
    this.feed()
  }

  #takeRest(): Uint8Array | undefined {
    const ended = this.reasonToStop()
    if (ended !== undefined) this.#error(ended)
    const { rest } = this
    this.rest = undefined
    return rest
  }

  #error(error: unknown): void {
    if (this.#finish()) this.#controller?.deref()?.error(error)
  }

  /** Says whether the stream was still open. */
  #finish(): boolean {
    const wasOpen = !this.#isFinished
    this.#isFinished = true
    this.#pending = this.rest = undefined
    dropped.unregister(this)
    return wasOpen
  }
}

class Stream extends Transfer {
  readonly #call: StreamCall
  readonly #present: Present<unknown>

  constructor(terms: HttpCallTerms, service: number, call: StreamCall, present: Present<unknown>) {
    super(terms, service, call)
    this.#call = call
    this.#present = present
  }

  override receive(event: ExchangeEvent): void {
    switch (event.kind) {
      case EventKind.Opened:
        return this.#call.begin(
          () => this.core.engine.read(this),
          (body) => this.#present(event.status, event.head, body),
        )
      case EventKind.Readable:
        return this.#call.feed()
      case EventKind.Transferred:
        this.#call.rest = event.unread
        return this.succeed(undefined, 0)
      case EventKind.Failed:
        this.#call.rest = event.unread
    }
    super.receive(event)
  }

  protected override errorOf(event: ReplyEvent): HttpError {
    const error = super.errorOf(event)
    failedReplies.set(error, { head: event.head, bytes: event.bytes })
    return error
  }
}
