import { NONE, type SourceKind } from '../seam/kinds.js'
import type { CallTerms } from '../seam/terms.js'
import type { Attempt } from './context.js'
import type { Core } from './core.js'
import type { Enclosure } from './enclosure.js'
import type { Epoch, ScopeName } from './scopes.js'
import { type Abortable, abort, unwatch, watch } from './signals.js'

/** A call's terms, with the parts that the engine has no use for. */
export interface Terms<Detail = unknown> extends CallTerms {
  readonly core: Core
  readonly outer: Attempt | undefined
  readonly enclosure: Enclosure | undefined
  readonly signal: AbortSignal | undefined
  readonly classify: ((error: any) => unknown) | undefined
  readonly isCopied: boolean
  /** What only its own method needs. */
  readonly detail: Detail
}

type Settle = (outcome: any) => void

const ignore: Settle = () => {}
let lastResolve = ignore
let lastReject = ignore

// One function for all promises, to save a closure on each.
function capture(resolve: Settle, reject: Settle): void {
  lastResolve = resolve
  lastReject = reject
}

/** One caller: its promise and its signal. A subclass turns the flight's shared value into this caller's own. */
export class Call implements Abortable {
  id = NONE
  readonly core: Core
  readonly scope: ScopeName
  readonly signal: AbortSignal | undefined
  readonly #enclosure: Enclosure | undefined
  /** The epoch in which the engine settled it. The engine does not report a later end of its scope. */
  #epoch: Epoch | undefined
  #source: SourceKind | undefined
  #outcome: unknown
  #resolve = ignore
  #reject = ignore

  constructor(terms: Terms) {
    this.core = terms.core
    this.scope = terms.core.scopes.nameOf(terms)
    this.signal = terms.signal
    this.#enclosure = terms.outer?.enclosure ?? terms.enclosure
  }

  open(): unknown {
    const promise = new Promise(capture)
    this.#resolve = lastResolve
    this.#reject = lastReject
    lastResolve = lastReject = ignore
    if (this.signal !== undefined) this.heedSignal(this.signal)
    return promise
  }

  protected heedSignal(signal: AbortSignal): void {
    if (signal.aborted) abort([this], signal.reason)
    else if (this.id !== NONE) watch(signal, this)
  }

  conclude(source: SourceKind | undefined, outcome: unknown): void {
    this.#epoch = this.core.scopes.epoch
    this.#source = source
    this.#outcome = outcome
  }

  deliver(): void {
    const outcome = this.#outcome
    this.#outcome = undefined
    try {
      if (this.#source === undefined) this.refuse(outcome)
      else this.accept(outcome, this.#source)
    } catch (error) {
      this.reject(error)
    }
  }

  protected accept(value: unknown, _source: SourceKind): void {
    this.resolve(value)
  }

  protected refuse(error: unknown): void {
    this.reject(error)
  }

  /** The abort or the end of its scope, if one has come since the engine settled it. */
  protected reasonToStop(): unknown {
    return this.signal?.aborted ? this.signal.reason : this.#epoch?.errorSince(this.scope, true)
  }

  /** Rejects instead if the scope has ended since the engine settled it. */
  protected resolve(value: unknown): void {
    const ended = this.#epoch?.errorSince(this.scope, true)
    if (ended !== undefined) return this.reject(ended)
    if (this.signal !== undefined) unwatch(this.signal, this)
    this.fulfil(value)
  }

  /** Lets go of the promise too, which would keep the value alive. */
  protected fulfil(value: unknown): void {
    const resolve = this.#resolve
    this.#resolve = this.#reject = ignore
    resolve(value)
  }

  abortLate(reason: unknown): void {
    this.reject(reason)
  }

  reject(error: unknown): void {
    if (this.signal !== undefined) unwatch(this.signal, this)
    this.#enclosure?.noteInnerError(error)
    this.#reject(error)
  }
}
