import { copy } from './copy.js'
import { measure } from './measure.js'

/** The result of a keyed `run` or of a batch's member, from which each caller gets its own. */
export class SharedValue {
  readonly bytes: number
  readonly #value: unknown
  #isTree: boolean

  /** With `isCopied` it keeps a copy, since the operation may still hold the value and change it. */
  constructor(value: unknown, isCopied: boolean) {
    const { bytes, isTree } = measure(value)
    this.bytes = bytes
    this.#value = isCopied ? copy(value, isTree) : value
    this.#isTree = isTree && isCopied
  }

  take(isCopied: boolean): unknown {
    if (isCopied) return copy(this.#value, this.#isTree)
    // Its taker could tie it in a knot.
    this.#isTree = false
    return this.#value
  }
}
