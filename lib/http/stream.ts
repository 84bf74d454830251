import type * as api from '../../index.js'
import { EventKind, Flag, Form, Slot } from '../addon.js'
import { CALL_OPTIONS } from '../call-options.js'
import { checkFunction, OptionNames } from '../options/check.js'
import type { Driver } from '../driver.js'
import type { HttpError } from '../errors.js'
import { addon, NONE, numbers } from '../mailbox.js'
import { abort } from '../signals.js'
import { replyHeaders } from './headers.js'
import type { Payload } from './payload.js'
import { DEFAULT_TIMEOUT, HTTP_OPTIONS, type Submitted, submitHttp } from './submit.js'
import { Transfer, TransferCall } from './transfer.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...HTTP_OPTIONS, 'onProgress'])

type Controller = ReadableStreamDefaultController<Uint8Array>

/** Makes the result of the call from a reply's status, head and body. */
type Present<T> = (status: number, head: string, body: ReadableStream<Uint8Array>) => T

/** The head and bytes behind each `HttpError` of a `Form.Fetch`. */
export const failedReplies = new WeakMap<object, { head: string; bytes: Uint8Array | undefined }>()

/** A body that was dropped unread would otherwise keep its slot and its socket for good. */
const dropped = new FinalizationRegistry<StreamCall>((call) => call.cancel(undefined))

export function stream(driver: Driver, options: api.Stream): Promise<api.Streamed> {
  OPTIONS.check('the options of stream', options)
  const flags = checkFunction('onProgress', options.onProgress) === undefined ? 0 : Flag.Progress
  return openStream(driver, options, Form.Stream, flags, present)
}

const present: Present<api.Streamed> = (status, head, body) => ({ status, headers: replyHeaders(head), body })

export function openStream<T>(
  driver: Driver,
  options: api.Stream,
  form: Form,
  flags: number,
  as: Present<T>,
): Promise<T> {
  const timeout = options.lane === undefined ? Infinity : DEFAULT_TIMEOUT
  return submitHttp(
    driver,
    options,
    { form, flags, timeout, maxBytes: Infinity, needsLane: false, isTransfer: true },
    StreamCall,
    (submitted, call) => new Stream(submitted, call, as),
  )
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

  open(read: () => Uint8Array | undefined, present: (body: ReadableStream<Uint8Array>) => unknown): void {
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

  constructor(submitted: Submitted, call: StreamCall, present: Present<unknown>) {
    super(submitted, call)
    this.#call = call
    this.#present = present
  }

  override receive(event: EventKind): void {
    switch (event) {
      case EventKind.Opened: {
        const status = numbers[Slot.Status]! | 0
        const head = this.driver.call(addon.takeHead) ?? ''
        return this.#call.open(this.#read, (body) => this.#present(status, head, body))
      }
      case EventKind.Readable:
        return this.#call.feed()
      case EventKind.Transferred:
        this.#call.rest = this.#takeBytes()
        return this.succeed(undefined, 0)
      case EventKind.Failed:
        this.#call.rest = this.#takeBytes()
    }
    super.receive(event)
  }

  protected override errorOf(payload: Payload): HttpError {
    const error = super.errorOf(payload)
    failedReplies.set(error, { head: payload.head, bytes: this.#takeBytes() })
    return error
  }

  readonly #read = (): Uint8Array | undefined => {
    this.driver.prepare()
    this.driver.call(addon.read, this.id)
    const chunk = this.#takeBytes()
    this.driver.drain()
    return chunk
  }

  #takeBytes(): Uint8Array | undefined {
    const bytes = this.driver.call(addon.takeBody) as Buffer | undefined
    return bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
  }
}
