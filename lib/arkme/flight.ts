import { AsyncResource } from 'node:async_hooks'
import type * as arkme from '../../arkme.js'
import { describe } from '../calls/failure.js'
import { kindOf, wrongType } from '../options/check.js'
import { NONE } from '../seam/kinds.js'
import type { Work } from '../seam/terms.js'
import { measureUntouched } from '../values/measure.js'
import { cloned, type DropInCaller } from './caller.js'
import { ArkmeStaleRequestError, ask, Thrown, toError, translate } from './errors.js'
import type { DropInTerms, Request } from './options.js'
import { type Ruling, Setbacks } from './setbacks.js'

/** The work of a `run`. Whenever the engine tells it to stop, it still says how the flight ended. */
export class DropInFlight implements Work {
  id = NONE
  readonly label = undefined
  protected readonly terms: DropInTerms
  /** Why it was told to stop. */
  protected reason: unknown
  #resource: AsyncResource | undefined
  /** One for all attempts. */
  #controller: AbortController | undefined
  #setbacks: Setbacks | undefined
  #attempts = 0
  #isAttemptOpen = false

  constructor(terms: DropInTerms) {
    this.terms = terms
  }

  protected get isStopped(): boolean {
    return this.#setbacks?.isStopped === true
  }

  open(): void {
    this.#resource = new AsyncResource('arkme.run')
  }

  start(attempt: number): void {
    this.#attempts = attempt
    this.#isAttemptOpen = true
    this.terms.core.engine.deferPastStack(this)
  }

  begin(): void {
    if (this.isStopped) this.endForReason()
    else this.#resource!.runInAsyncScope(this.#perform, this)
  }

  #perform(): void {
    try {
      const { request } = this.terms
      const signal = isBlind(request.operation) ? undefined : (this.#controller ??= new AbortController()).signal
      Promise.resolve(request.operation(signal!)).then(
        (result) => this.#complete(result),
        (error) => this.#fail(error),
      )
    } catch (error) {
      this.#fail(error)
    }
  }

  #complete(result: unknown): void {
    try {
      this.complete(result)
    } catch (error) {
      this.#report(() => ({ error, verdict: {} }))
    }
  }

  protected complete(result: unknown): void {
    const { core, key, ttl } = this.terms
    const kept = cloned(this.terms, result)
    core.engine.succeed(this, kept, key !== undefined && ttl > 0 ? measureUntouched(kept) : 0)
  }

  #fail(error: unknown): void {
    this.#report((setbacks) => setbacks.judgeFailure(error, this.#attempts))
  }

  protected endForReason(): void {
    this.#resource!.runInAsyncScope(() => this.#report((setbacks) => setbacks.judgeEnd(this.reason, this.#attempts)))
  }

  #report(judge: (setbacks: Setbacks) => Ruling): void {
    let ruling: Ruling
    try {
      ruling = judge((this.#setbacks ??= new Setbacks(this.terms.request)))
    } catch (error) {
      ruling = { error, verdict: {} }
    }
    const { error, verdict } = ruling
    this.#isAttemptOpen = false
    this.terms.core.engine.fail(this, new Thrown(error), { ...describe(error), verdict })
  }

  stop(reason: unknown): void {
    this.#interrupt(() => translate(reason, this.terms.request))
  }

  timeOut(): void {
    this.#interrupt(() => toError(ask('timeout', () => this.terms.request.recovery!.timeout())))
  }

  #interrupt(makeReason: () => unknown): void {
    ;(this.#setbacks ??= new Setbacks(this.terms.request)).noteStop()
    this.terms.core.engine.defer(() => {
      try {
        this.reason = makeReason()
      } catch (error) {
        this.reason = error
      }
      this.#controller?.abort(this.reason)
      if (!this.#isAttemptOpen) this.endForReason()
    })
  }

  join({ terms: { request } }: DropInCaller): void {
    if (request.onQueue !== undefined) this.terms.core.engine.defer(() => tell(request, 'join', { lane: request.lane }))
  }

  hearQueue(notice: string): void {
    const { event, ...detail } = JSON.parse(notice)
    const { core, request } = this.terms
    core.engine.defer(() => this.#resource!.runInAsyncScope(tell, undefined, request, event, detail))
  }
}

const BLIND_BEGINNINGS = ['() =>', 'async () =>', '()=>', 'async()=>']

/** An arrow function with no parameters cannot see its signal, which on Node 20 costs more than the rest of a call. */
function isBlind(operation: Request['operation']): boolean {
  if (operation.length > 0) return false
  const source = Function.prototype.toString.call(operation)
  return BLIND_BEGINNINGS.some((beginning) => source.startsWith(beginning))
}

function tell(request: Request, event: arkme.ArkmeQueueEvent, detail: Omit<arkme.ArkmeQueueDetail, 'service'>): void {
  try {
    request.onQueue!(event, { ...detail, service: request.service })
  } catch {
    // What only watches a request must not decide its outcome.
  }
}

/** The work of a `runStream`, which goes on after its caller has the value. */
export class StreamFlight extends DropInFlight {
  readonly #caller: DropInCaller

  constructor(terms: DropInTerms, caller: DropInCaller) {
    super(terms)
    this.#caller = caller
  }

  protected override complete(result: unknown): void {
    if (typeof result !== 'object' || result === null) {
      throw wrongType("the result of runStream's operation", '{ value, finished }', kindOf(result))
    }
    const { value, finished } = result as arkme.ArkmeStream<unknown>
    const finish = () => (this.isStopped ? this.endForReason() : super.complete(undefined))
    void Promise.resolve(finished).then(finish, finish)
    if (!this.isStopped) return this.#caller.resolve(value)
    // The engine turns a success after the end of its scope into that error, and counts it.
    if (this.reason instanceof ArkmeStaleRequestError && !this.terms.signal?.aborted) super.complete(undefined)
    else this.endForReason()
  }
}
