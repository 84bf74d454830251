import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { CauseKind, Form, SourceKind } from '../addon.js'
import { CACHED_OPTIONS, CALL_OPTIONS, type Outer } from '../call-options.js'
import { Call } from '../call.js'
import { checkChoice, checkFunction, OptionNames } from '../options/check.js'
import type { Driver } from '../driver.js'
import { CoordinatorError } from '../errors.js'
import { watch } from '../signals.js'
import { Exchange, tooLargeError } from './exchange.js'
import type { Payload } from './payload.js'
import { Reply } from './reply.js'
import { DEFAULT_TIMEOUT, HTTP_OPTIONS, type Submitted, submitHttp } from './submit.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...CACHED_OPTIONS, ...HTTP_OPTIONS, 'as', 'decode'])
const FORMATS = ['json', 'text', 'bytes']
const FORMS = [Form.Request, Form.RequestJson, Form.RequestText, Form.RequestBytes]
const DEFAULT_MAX_BYTES = 64 << 20

export function request<T>(driver: Driver, options: api.Request, outer?: Outer): Promise<api.Reply<T>> {
  OPTIONS.check('the options of request', options)
  checkFunction('decode', options.decode)
  const form = FORMS[checkChoice('as', options.as, FORMATS) + 1]!
  return submitHttp(
    driver,
    options,
    { form, flags: 0, timeout: DEFAULT_TIMEOUT, maxBytes: DEFAULT_MAX_BYTES, needsLane: true, outer },
    RequestCall,
    (submitted, call) => new RequestExchange(submitted, call),
  )
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function'
}

class RequestCall extends Call {
  readonly #maxBytes: number
  readonly #isCopied: boolean
  readonly #decode: ((reply: Reply) => unknown) | undefined
  /** What the first caller's `decode` gave when it judged the flight, so that it does not run twice. */
  #judged: { payload: Payload; data: unknown } | undefined

  constructor({ driver, scope, signal, maxBytes, isCopied, decode }: Submitted) {
    super(driver, scope, signal)
    this.#maxBytes = maxBytes
    this.#isCopied = isCopied
    if (decode === undefined) return
    const resource = new AsyncResource('arkme.decode')
    this.#decode = (reply) => resource.runInAsyncScope(decode, undefined, reply)
  }

  /** Throws or rejects if this caller's `decode` takes the reply for a failure. */
  judge(payload: Payload): PromiseLike<unknown> | undefined {
    if (this.#decode === undefined) return undefined
    const data = this.#dataFrom(payload, SourceKind.Network)
    if (!isThenable(data)) return void (this.#judged = { payload, data })
    return Promise.resolve(data).then((decoded) => (this.#judged = { payload, data: decoded }))
  }

  protected override accept(value: unknown, source: SourceKind): void {
    const payload = value as Payload
    if (payload.size > this.#maxBytes) throw tooLargeError(this.#maxBytes)
    const data = this.#judged?.payload === payload ? this.#judged.data : this.#dataFrom(payload, source)
    if (this.#decode === undefined || !isThenable(data)) return this.resolve(replyWith(data, payload, source))
    const ended = this.reasonToStop()
    if (ended !== undefined) this.reject(ended)
    else if (this.signal !== undefined) watch(this.signal, this)
    const { decoding } = this.driver
    decoding.add(this)
    Promise.resolve(data)
      .finally(() => decoding.delete(this))
      .then(
        (decoded) => this.resolve(replyWith(decoded, payload, source)),
        (error) => this.reject(error),
      )
  }

  #dataFrom(payload: Payload, source: SourceKind): unknown {
    const data = payload.take(this.#isCopied)
    return this.#decode === undefined ? data : this.#decode(replyWith(data, payload, source))
  }
}

function replyWith(data: unknown, { status, head }: Payload, source: SourceKind): Reply {
  return new Reply(data, status, head, source)
}

class RequestExchange extends Exchange {
  readonly #firstCaller: RequestCall

  constructor(submitted: Submitted, firstCaller: RequestCall) {
    super(submitted)
    this.#firstCaller = firstCaller
  }

  protected override receiveReply(payload: Payload): void {
    try {
      payload.verify()
    } catch (cause) {
      return this.fail(new CoordinatorError('ERR_DECODE', 'the body is not valid JSON', { cause }))
    }
    const attempt = this.endedAttempts
    try {
      const judging = this.#firstCaller.judge(payload)
      if (judging === undefined) return this.#pass(payload)
      judging.then(
        () => attempt === this.endedAttempts && this.#pass(payload),
        (error) => attempt === this.endedAttempts && this.fail(error, CauseKind.Other),
      )
    } catch (error) {
      this.fail(error, CauseKind.Other)
    }
  }

  #pass(payload: Payload): void {
    this.succeed(payload, payload.bytes)
  }
}
