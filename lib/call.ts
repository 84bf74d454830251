import type { SourceKind } from './addon.js'
import type { Driver } from './driver.js'
import type { Mark, ScopeName } from './endings.js'
import { NONE } from './mailbox.js'
import { unwatch, watch } from './signals.js'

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
export class Call {
  /** Its number in the engine, for as long as the engine knows of it. */
  id = NONE
  readonly driver: Driver
  readonly scope: ScopeName
  readonly signal: AbortSignal | undefined
  /** When the engine let go of it. */
  #mark: Mark | undefined
  #source: SourceKind | undefined
  #outcome: unknown
  #resolve = ignore
  #reject = ignore

  constructor(driver: Driver, scope: ScopeName, signal: AbortSignal | undefined) {
    this.driver = driver
    this.scope = scope
    this.signal = signal
  }

  promise<T>(): Promise<T> {
    const promise = new Promise<T>(capture)
    this.#resolve = lastResolve
    this.#reject = lastReject
    lastResolve = lastReject = ignore
    return promise
  }

  waitAs(id: number): void {
    this.id = id
    if (this.signal !== undefined) watch(this.signal, this)
  }

  /** The engine's last word: a value from that source, or with none an error. */
  conclude(source: SourceKind | undefined, outcome: unknown): void {
    this.id = NONE
    this.#mark = this.driver.mark
    this.#source = source
    this.#outcome = outcome
  }

  deliver(): void {
    const outcome = this.#outcome
    this.#outcome = undefined
    if (this.#source === undefined) return this.reject(outcome)
    try {
      this.accept(outcome, this.#source)
    } catch (error) {
      this.reject(error)
    }
  }

  protected accept(value: unknown, _source: SourceKind): void {
    this.resolve(value)
  }

  /** For work that goes on after the engine has let go: an abort, or the end of the scope since then. */
  protected reasonToStop(): unknown {
    return this.signal?.aborted ? this.signal.reason : this.#mark?.errorSince(this.scope, true)
  }

  /** Rejects instead if the scope has ended since the engine let go. */
  protected resolve(value: unknown): void {
    const ended = this.#mark?.errorSince(this.scope, true)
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

  reject(error: unknown): void {
    if (this.signal !== undefined) unwatch(this.signal, this)
    this.#reject(error)
  }
}
