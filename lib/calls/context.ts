import type * as api from '../../index.js'
import { kindOf, wrongType } from '../options/check.js'
import { NONE } from '../seam/kinds.js'
import type { Outer } from '../seam/terms.js'
import type { Core } from './core.js'
import type { Enclosure } from './enclosure.js'
import type { Epoch, ScopeName } from './scopes.js'

interface Performer {
  readonly id: number
  readonly core: Core
  readonly scope: ScopeName
  begin(attempt: Attempt): void
}

/** One attempt of an operation. */
export class Attempt implements Outer {
  readonly flight: Performer
  /** From 1. */
  readonly number: number
  enclosure: Enclosure | undefined
  isStopped = false
  reason: unknown
  /** Made only when the operation reads its signal, since it costs more than all the rest of a call. */
  controller: AbortController | undefined
  /** Set when the operation has ended. */
  endedIn: Epoch | undefined

  constructor(flight: Performer, number: number) {
    this.flight = flight
    this.number = number
  }

  get flightId(): number {
    return this.endedIn === undefined ? this.flight.id : NONE
  }

  get scope(): ScopeName {
    return this.flight.scope
  }

  begin(): void {
    this.flight.begin(this)
  }

  assertWanted(): void {
    if (this.isStopped) throw this.reason
    const ended = this.endedIn?.errorSince(this.scope, false)
    if (ended !== undefined) throw ended
  }

  async call(method: keyof Core['contextCalls'], options: unknown): Promise<any> {
    const { core } = this.flight
    return core.contextCalls[method](core, options, this)
  }
}

/** What an operation sees of its attempt. */
export class Context implements api.Context {
  readonly attempt: number
  readonly #of: Attempt

  constructor(of: Attempt) {
    this.attempt = of.number
    this.#of = of
  }

  /** For the option `context`. */
  static attemptOf(value: unknown, core: Core): Attempt | undefined {
    if (value === undefined) return undefined
    if (value instanceof Context && value.#of.flight.core === core) return value.#of
    throw wrongType('context', 'the whole context of an operation or load of this coordinator', kindOf(value))
  }

  get signal(): AbortSignal {
    const attempt = this.#of
    attempt.controller ??= new AbortController()
    if (attempt.isStopped) attempt.controller.abort(attempt.reason)
    return attempt.controller.signal
  }

  get request(): api.Context['request'] {
    return (call) => this.#of.call('request', call)
  }

  get run(): api.Context['run'] {
    return (call: unknown) => this.#of.call('run', call)
  }
}
