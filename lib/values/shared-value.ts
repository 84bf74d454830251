import { ContentKind } from '../seam/kinds.js'
import type { Storable, Stored } from '../seam/terms.js'
import { copy, type Layout, snapshot } from './copy.js'
import { measure, measureShared } from './measure.js'
import { findUnstorable, v8 } from './storable.js'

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
export class SharedValue extends Original implements Storable {
  readonly bytes: number
  /** What in it would not come back from disk, or `null` until that is asked. */
  #unstorable: string | undefined | null = null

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

  /** `undefined` for bytes that this version of Node cannot read. */
  static restore(bytes: Uint8Array): SharedValue | undefined {
    try {
      const shared = new SharedValue(v8().deserialize(bytes), true)
      shared.#unstorable = undefined
      return shared
    } catch {
      return undefined
    }
  }

  /** It throws if the caller persists, and the value could not. */
  takeFor(caller: { readonly isCopied: boolean; readonly persists: boolean }): unknown {
    const problem = caller.persists ? this.#findUnstorable() : undefined
    if (problem === undefined) return this.take(caller.isCopied)
    throw new TypeError(`persist needs a value that comes back from disk the same; this one has ${problem}`)
  }

  toStored(): Stored | undefined {
    try {
      if (this.#findUnstorable() !== undefined) return undefined
      return { kind: ContentKind.Bytes, status: 0, size: 0, head: '', body: v8().serialize(this.value) }
    } catch {
      return undefined
    }
  }

  #findUnstorable(): string | undefined {
    return this.#unstorable === null ? (this.#unstorable = findUnstorable(this.value)) : this.#unstorable
  }
}
