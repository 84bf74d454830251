import { type Abortable, abort, unwatch, watch } from '../calls/signals.js'
import { CoordinatorError } from '../errors.js'
import { NONE, type SourceKind } from '../seam/kinds.js'
import { ArkmeRequestQueueOverflowError, translate } from './errors.js'
import type { DropInCore, DropInTerms } from './options.js'
import { Setbacks } from './setbacks.js'

/** One call of `run` or `runStream`. Its signal is watched for as long as the engine knows of it. */
export class DropInCaller implements Abortable {
  id = NONE
  readonly core: DropInCore
  readonly terms: DropInTerms
  /** For a stream, which resolves before its flight has ended. */
  resolve!: (value: unknown) => void
  #reject!: (error: unknown) => void
  #isSuccess = false
  #outcome: unknown

  constructor(terms: DropInTerms) {
    this.core = terms.core
    this.terms = terms
  }

  open(): Promise<unknown> {
    const promise = new Promise((resolve, reject) => {
      this.resolve = resolve
      this.#reject = reject
    })
    const { signal } = this.terms
    if (signal?.aborted) abort([this], signal.reason)
    else if (signal !== undefined && this.id !== NONE) watch(signal, this)
    return promise
  }

  conclude(source: SourceKind | undefined, outcome: unknown): void {
    this.#isSuccess = source !== undefined
    this.#outcome = outcome
  }

  deliver(): void {
    if (this.terms.signal !== undefined) unwatch(this.terms.signal, this)
    try {
      if (this.#isSuccess) this.resolve(cloned(this.terms, this.#outcome))
      else this.#reject(this.#error())
    } catch (error) {
      this.#reject(error)
    }
  }

  #error(): unknown {
    const error = translate(this.#outcome, this.terms.request)
    const isRefusal = error instanceof ArkmeRequestQueueOverflowError && this.#outcome instanceof CoordinatorError
    return isRefusal ? new Setbacks(this.terms.request).judgeRefusal(error) : error
  }

  /** An outcome that the engine has given stands, as a running operation's does. */
  abortLate(): void {}
}

export function cloned({ clone }: DropInTerms, value: unknown): unknown {
  return clone === undefined ? value : clone(value)
}
