import { copy, type Layout, snapshot } from './copy.js'
import { measure, measureShared } from './measure.js'

/** What the wrapper itself takes. */
const SHARED_VALUE_BYTES = 56

/** A value from which each caller gets either a copy or the value itself. */
export class Original {
  readonly value: unknown
  /** Unknown once the host has the value itself, since it may then change it in any way. */
  #layout: Layout | undefined

  constructor(value: unknown, layout: Layout | undefined) {
    this.value = value
    this.#layout = layout
  }

  take(isCopied: boolean): unknown {
    if (isCopied) return copy(this.value, this.#layout ?? measure(this.value))
    this.#layout = undefined
    return this.value
  }
}

/** The result of a keyed `run` or of a batch's member. */
export class SharedValue extends Original {
  readonly bytes: number

  /**
   * With `isCopied` it keeps a copy, since the operation may still hold the value and change it.
   * It throws a `TypeError` if the value can be read only once.
   */
  constructor(value: unknown, isCopied: boolean) {
    const measurement = measureShared(value, isCopied)
    const kept = isCopied ? snapshot(value, measurement, measurement.hasLooseStrings) : undefined
    super(kept === undefined ? value : kept.value, kept?.layout)
    this.bytes = SHARED_VALUE_BYTES + measurement.bytes
  }
}
