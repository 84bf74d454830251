import type * as api from '../index.js'
import type { Outer } from './call-options.js'
import type { Driver } from './driver.js'
import type { Mark, ScopeName } from './endings.js'
import type { Flight } from './flight.js'
import { NONE } from './mailbox.js'

/** The calls that a context can make. The coordinator supplies them, since they are made of operations in turn. */
export type InnerCalls = Record<'request' | 'run', (driver: Driver, options: any, outer: Outer) => Promise<any>>

/** One attempt of an operation. */
export class Attempt {
  readonly flight: Flight
  readonly scope: ScopeName
  readonly hasLane: boolean
  isStopped = false
  reason: unknown
  /** Made only if the operation asks: it costs more than all the rest of a call. */
  controller: AbortController | undefined
  /** Set when the operation has ended. */
  endedAt: Mark | undefined

  constructor(flight: Flight, scope: ScopeName, hasLane: boolean) {
    this.flight = flight
    this.scope = scope
    this.hasLane = hasLane
  }

  async call(method: keyof InnerCalls, options: unknown): Promise<any> {
    if (this.hasLane) {
      throw new TypeError(
        `context.${method} is not available to an operation that has a lane: waiting for a slot while holding ` +
          'one can deadlock. Leave the lane out of the outer call.',
      )
    }
    const { driver, id } = this.flight
    return driver.innerCalls[method](driver, options, {
      flight: this.endedAt === undefined ? id : NONE,
      scope: this.scope,
      assertWanted: () => this.#assertWanted(),
    })
  }

  #assertWanted(): void {
    if (this.isStopped) throw this.reason
    const ended = this.endedAt?.errorSince(this.scope, false)
    if (ended !== undefined) throw ended
  }
}

/** What an operation sees of its attempt. */
export class Context implements api.Context {
  readonly attempt: number
  readonly #of: Attempt

  constructor(of: Attempt, number: number) {
    this.attempt = number
    this.#of = of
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
