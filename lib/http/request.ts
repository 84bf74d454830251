import type * as api from '../../index.js'
import type { Attempt } from '../calls/context.js'
import type { Core } from '../calls/core.js'
import { CoordinatorError } from '../errors.js'
import { CACHED_OPTIONS, CALL_OPTIONS } from '../options/call.js'
import { OptionNames } from '../options/check.js'
import { HTTP_OPTIONS, type HttpCallTerms, readHttpCall } from '../options/http.js'
import { EventKind, Form, SourceKind } from '../seam/kinds.js'
import type { Caller, CallKind, ExchangeEvent } from '../seam/terms.js'
import { DecodeRound } from './decode-round.js'
import { Exchange, tooLargeError } from './exchange.js'
import type { Payload } from './payload.js'
import { Reply } from './reply.js'
import { RequestCall } from './request-call.js'

const OPTIONS = new OptionNames(
  [...CALL_OPTIONS, ...CACHED_OPTIONS, ...HTTP_OPTIONS, 'match', 'as', 'bigIntegers', 'decode'],
  'request({ lane, url })',
)

export function request<T>(core: Core, options: api.Request<T>, outer?: Attempt): Promise<api.Reply<T>> {
  OPTIONS.check('the options of request', options)
  return core.engine.submit(readHttpCall(core, options, Form.Request, 0, outer), REQUEST) as Promise<api.Reply<T>>
}

const REQUEST: CallKind<HttpCallTerms, RequestCall> = {
  caller: (terms, service) => new RequestCall(terms, service),
  work: (terms, service, caller) => new RequestExchange(terms, service, caller),
  needsCaller: ({ core, detail }, service) => (detail.decode ?? core.hooksOf(service).decode) !== undefined,
  fromCache({ http, isCopied }, value) {
    const payload = value as Payload
    if (payload.size > http.maxBytes) throw tooLargeError(http.maxBytes)
    return Promise.resolve(new Reply(payload.take(isCopied), payload.status, payload.head, SourceKind.Cache))
  },
}

class RequestExchange extends Exchange<RequestCall> {
  #round: DecodeRound | undefined

  override join(caller: Caller): void {
    super.join(caller)
    ;(caller as RequestCall).source = SourceKind.Joined
    this.#round?.join(caller as RequestCall)
  }

  /** A caller that took the old value stays, so that its `decode` can keep a bad reply from replacing that value. */
  override leave(caller: RequestCall, source: SourceKind | undefined): void {
    if (source === SourceKind.Stale) return
    super.leave(caller, source)
    this.#round?.leave(caller)
  }

  override receive(event: ExchangeEvent): void {
    if (event.kind === EventKind.NotModified) return this.#decode((event.stored as Payload).renewed(event.head))
    if (event.kind !== EventKind.Reply || event.status < 200 || event.status >= 300) return super.receive(event)
    const payload = this.payloadOf(event)
    try {
      payload.verify()
    } catch (cause) {
      return this.fail(new CoordinatorError('ERR_DECODE', 'the body is not valid JSON', { cause }))
    }
    this.#decode(payload)
  }

  protected override endAttempt(reason: unknown): void {
    super.endAttempt(reason)
    this.#round?.end(reason)
    this.#round = undefined
  }

  #decode(payload: Payload): void {
    const callers = this.callers()
    if (callers.every((caller) => caller.decode === undefined)) return this.#pass(payload)
    this.#round = new DecodeRound(this, payload, () => this.#pass(payload))
    this.#round.begin(callers)
  }

  #pass(payload: Payload): void {
    const { bytes } = payload
    this.core.engine.succeed(this, payload, bytes, bytes > 0 ? payload : undefined)
  }
}
