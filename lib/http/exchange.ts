import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { Call } from '../calls/call.js'
import { MISTAKE } from '../calls/failure.js'
import { Flight } from '../calls/flight.js'
import { CoordinatorError, HttpError } from '../errors.js'
import { BIG_INTEGERS } from '../options/call.js'
import type { HttpCallTerms } from '../options/http.js'
import { CauseKind, EventKind, type FailureFacts, NONE, SourceKind } from '../seam/kinds.js'
import type { Caller, ExchangeEvent, ReplyEvent } from '../seam/terms.js'
import type { Body } from './body.js'
import { ChunkSender, chunksOf, unreadableBodyError } from './chunks.js'
import { readAllowances } from './learn.js'
import { notify } from './listener.js'
import { Payload } from './payload.js'
import { Reply } from './reply.js'
import { ServiceFetch } from './service-fetch.js'
import { StreamedBody } from './streamed-body.js'

const NO_OTHER_ATTEMPT: api.Verdict = { retryable: false, unauthorized: false }

/** A caller that its exchange keeps a list of. */
export class ExchangeCall extends Call {
  exchange: { leave(caller: ExchangeCall, source: SourceKind | undefined): void } | undefined
  #onUploadProgress: api.Http['onUploadProgress']

  constructor(terms: HttpCallTerms) {
    super(terms)
    this.#onUploadProgress = terms.detail.onUploadProgress
  }

  override open(): unknown {
    this.#onUploadProgress &&= AsyncResource.bind(this.#onUploadProgress)
    return super.open()
  }

  uploadProgress(sent: number, total: number | undefined): void {
    if (this.#onUploadProgress === undefined || this.id === NONE) return
    notify(this, 'onUploadProgress', this.#onUploadProgress, total === undefined ? { sent } : { sent, total })
  }

  override conclude(source: SourceKind | undefined, outcome: unknown): void {
    super.conclude(source, outcome)
    this.exchange?.leave(this, source)
    this.exchange = undefined
  }
}

/** A flight whose work is an HTTP request. Subclasses take the successes; failures are the same for all. */
export abstract class Exchange<C extends ExchangeCall> extends Flight {
  readonly #fetch: api.Service['fetch']
  readonly #learn: api.Learn | undefined
  readonly #bigIntegers: api.Decoded['bigIntegers']
  readonly #upload: Body['upload']
  readonly #original: Body['original']
  readonly holdsBytes: boolean
  protected readonly isKeyed: boolean
  #firstCaller: C | undefined
  #joiners: Set<C> | undefined
  // Of the running attempt.
  #serviceFetch: ServiceFetch | undefined
  #sending: { upload: number; chunks: ChunkSender } | undefined

  constructor(terms: HttpCallTerms, service: number, firstCaller: C) {
    const hooks = terms.core.hooksOf(service)
    super(terms.core, terms.label, terms.classify ?? hooks.classify)
    this.#fetch = hooks.fetch
    this.#learn = hooks.learn
    this.#bigIntegers = terms.http.bigIntegers < 0 ? hooks.bigIntegers : BIG_INTEGERS[terms.http.bigIntegers]
    this.#upload = terms.detail.upload
    if (hooks.fetch !== undefined) this.#original = terms.detail.original
    this.isKeyed = terms.key !== undefined
    this.holdsBytes = this.isKeyed && terms.isCopied
    this.#firstCaller = firstCaller
    firstCaller.exchange = this
  }

  override open(): void {
    if ((this.classify ?? this.#fetch ?? this.#learn) !== undefined) this.resource = new AsyncResource('arkme.request')
  }

  override join(caller: Caller): void {
    ;(this.#joiners ??= new Set()).add(caller as C)
    ;(caller as C).exchange = this
  }

  leave(caller: ExchangeCall, _source: SourceKind | undefined): void {
    if (caller === this.#firstCaller) this.#firstCaller = undefined
    else this.#joiners?.delete(caller as C)
  }

  /** In the order of their coming. */
  protected callers(): C[] {
    const first = this.#firstCaller === undefined ? [] : [this.#firstCaller]
    return this.#joiners === undefined ? first : [...first, ...this.#joiners]
  }

  override receive(event: ExchangeEvent): void {
    switch (event.kind) {
      case EventKind.Reply:
        return this.fail(this.errorOf(event), { cause: CauseKind.Reply })
      case EventKind.Restored:
        return this.#restore(this.payloadOf(event))
      case EventKind.Failed:
        return this.fail(event.error)
      case EventKind.Fetch:
        this.#serviceFetch ??= new ServiceFetch(this)
        return void this.#serviceFetch.send(this.resource!, this.#fetch!, event.head, this.#original ?? event.body)
      case EventKind.CountsWanted:
        return this.#readCounts(event.status, event.head)
      case EventKind.Sent:
        return this.callers().forEach((caller) => caller.uploadProgress(event.sent, event.total))
      case EventKind.ReplyChunkWanted:
        return this.#serviceFetch?.sendChunk()
      case EventKind.UploadChunkWanted:
        return this.#sendUploadChunk(event.upload)
      case EventKind.NodeRootsWanted: {
        // Loaded late: it takes milliseconds, and most hosts never need it.
        const { rootCertificates } = require('node:tls') as typeof import('node:tls')
        return this.core.engine.answerNodeRoots(this, rootCertificates.join('\n'))
      }
    }
  }

  protected payloadOf({ status, size, retryAfter, head, content: kind, body }: ReplyEvent): Payload {
    return new Payload({
      status,
      size,
      retryAfter,
      head,
      kind,
      body,
      isShared: this.isKeyed,
      // A later caller may be the first to persist.
      mayPersist: this.isKeyed && this.core.hasDisk,
      bigIntegers: this.#bigIntegers,
    })
  }

  protected errorOf(event: ReplyEvent): HttpError {
    const reply = new Reply(this.payloadOf(event).explain(), event.status, event.head, SourceKind.Network)
    return new HttpError(Object.assign(reply, { retryAfter: event.retryAfter }))
  }

  override fail(error: unknown, known?: Partial<FailureFacts>, outcome?: unknown): void {
    if (error instanceof CoordinatorError) this.core.judgedErrors.add(error)
    this.endAttempt(error)
    const isUsedUp = this.#upload instanceof StreamedBody && !this.#upload.canBeSentAgain
    super.fail(error, isUsedUp ? { ...known, verdict: NO_OTHER_ATTEMPT } : known, outcome)
  }

  override stop(reason: unknown): void {
    this.endAttempt(reason)
  }

  override release(): void {
    super.release()
    this.endAttempt(undefined)
    const upload = this.#upload
    if (upload instanceof StreamedBody) this.core.engine.defer(() => upload.cancel(undefined))
  }

  /** It runs none of the host's code. */
  protected endAttempt(reason: unknown): void {
    this.#serviceFetch?.end(reason)
    this.#sending?.chunks.stop()
    this.#serviceFetch = this.#sending = undefined
  }

  #restore(payload: Payload): void {
    try {
      payload.verify()
    } catch {
      return this.core.engine.restore(this, undefined, 0)
    }
    this.core.engine.restore(this, payload, payload.bytes, payload)
  }

  #readCounts(status: number, head: string): void {
    try {
      const allowances = this.resource!.runInAsyncScope(readAllowances, undefined, this.#learn!, status, head)
      this.core.engine.answerCounts(this, allowances)
    } catch (mistake) {
      // A throttle must still pause.
      this.core.engine.answerCounts(this, [])
      this.fail(mistake, { verdict: MISTAKE })
    }
  }

  /** A redirect or a new connection starts the upload over, under a new number. */
  #sendUploadChunk(upload: number): void {
    if (this.#sending?.upload !== upload) {
      this.#sending?.chunks.stop()
      const onError = (cause: unknown) => this.fail(unreadableBodyError(cause))
      this.#sending = { upload, chunks: new ChunkSender(this, chunksOf(this.#upload!), onError) }
    }
    void this.#sending.chunks.sendNext()
  }
}

/** A flight is allowed the largest of its callers' limits, so each caller checks its own. */
export function tooLargeError(maxBytes: number): CoordinatorError {
  return new CoordinatorError('ERR_BODY_TOO_LARGE', `the body is larger than the ${maxBytes} bytes allowed (maxBytes)`)
}
