import { abort } from '../calls/signals.js'
import { NONE } from '../seam/kinds.js'
import { replyHeaders } from './headers.js'
import { TransferCall } from './transfer.js'

type Controller = ReadableByteStreamController

/** A body that was dropped unread would otherwise keep its socket for good. */
const dropped = new FinalizationRegistry<StreamCall>((call) => call.cancel(undefined))

/** Its promise resolves at the headers, but it goes on waiting on its flight, for the body's sake. */
export class StreamCall extends TransferCall {
  /** Bytes that had arrived, unread, when the flight ended. Their buffer goes to the reader. */
  rest: Uint8Array | undefined
  #read: (() => Uint8Array | undefined) | undefined
  #controller: WeakRef<Controller> | undefined
  /** Holds the controller, and so the stream, only while someone is reading. */
  #pending: { controller: Controller; resolve(): void } | undefined
  #failure: { error: unknown } | undefined
  #isFinished = false

  protected get hasBegun(): boolean {
    return this.#controller !== undefined
  }

  /** Resolves the call. `read` is needed if its flight is still running. */
  begin(status: number, head: string, read?: () => Uint8Array | undefined): void {
    this.#read = read
    const body = new ReadableStream({
      type: 'bytes',
      start: (controller) => void (this.#controller = new WeakRef(controller)),
      pull: (controller) =>
        new Promise<void>((resolve) => {
          this.#pending = { controller, resolve }
          this.feed()
        }),
      cancel: (reason) => this.cancel(reason),
    })
    dropped.register(body, this, this)
    try {
      const result = this.present(status, head, body)
      if (this.id === NONE) this.resolve(result)
      else this.fulfil(result)
    } catch (error) {
      abort([this], error)
    }
  }

  protected present(status: number, head: string, body: ReadableStream<Uint8Array>): unknown {
    return { status, headers: replyHeaders(head), body }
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
    else if (this.#finish()) close(pending.controller)
    pending.resolve()
  }

  protected override accept(_value?: unknown): void {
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

function close(controller: Controller): void {
  try {
    controller.close()
    // A reader that brought its own buffer waits until it gets that back.
    ;(controller.byobRequest as ReadableStreamBYOBRequest | undefined)?.respond(0)
  } catch {
    // The body ended within an element of the reader's array, and the stream has told the reader so.
  }
}
