// Looks through a value once, to learn about how much memory it holds and how to copy it.

import { LAZY_HEADERS } from '../http/reply.js'
import { coversItsBuffer, type Layout } from './copy.js'
import { type Extras, extrasOf } from './extras.js'
import { InstanceTally } from './instances.js'
import { classify, Kind } from './kind.js'
import { refuseIterator, refuseReadOnce } from './read-once.js'
import { ARRAY_BUFFER_BYTES, VIEW_BYTES } from './sizes.js'
import { Tally } from './tally.js'

export interface Measurement extends Layout {
  readonly bytes: number
  /** Whether some long string may keep a longer one alive, which {@link bytes} leaves out. */
  readonly hasLooseStrings: boolean
}

/** Of a value that is kept by reference. */
export function measure(value: unknown): Measurement {
  return new Survey(value, true, false).run()
}

/** The bytes of a value that is never copied. It calls no getter, and what cannot be looked through counts in part. */
export function measureUntouched(value: unknown): number {
  const survey = new UntouchingSurvey(value, true, false)
  try {
    return survey.run().bytes
  } catch {
    return survey.bytes
  }
}

/** Of a value for several callers, or with `isCopied` of its copy. Throws if it can be read only once. */
export function measureShared(value: unknown, isCopied: boolean): Measurement {
  return new Survey(value, !isCopied, true).run()
}

/** The bytes of a value straight from the JSON parser, which needs no inspecting. */
export function measureParsed(value: unknown): number {
  return new ParsedTally().run(value)
}

class Survey extends Tally implements Measurement {
  isTree = true
  extras: Map<object, Extras> | undefined
  readonly #root: unknown
  readonly #refusesReadOnce: boolean
  /** Also the list of objects still to visit. Most results are too flat to need one. */
  #seen: Set<object> | undefined
  /** What a copy would refer to and not copy. */
  #instances: object[] | undefined

  constructor(root: unknown, isByReference: boolean, refusesReadOnce: boolean) {
    super(isByReference)
    this.#root = root
    this.#refusesReadOnce = refusesReadOnce
  }

  get hasLooseStrings(): boolean {
    return this.strings.hasLoose
  }

  run(): Measurement {
    const root = this.#root
    if (typeof root === 'object' && root !== null) this.#visit(root)
    else this.count(root)
    if (this.#seen !== undefined) for (const object of this.#seen) this.#visit(object)
    if (this.#instances !== undefined) this.bytes += new InstanceTally().countAll(this.#instances)
    return this
  }

  protected reach(object: object): void {
    const seen = (this.#seen ??= new Set())
    if (object === this.#root || seen.size === seen.add(object).size) this.isTree = false
  }

  /** A copy keeps a getter, and with it whatever that gives out. A reply's is left alone, to stay lazy. */
  protected override reachGetter(object: object, { enumerable, get }: PropertyDescriptor): void {
    if (enumerable && !(LAZY_HEADERS in object)) (this.#instances ??= []).push([get!.call(object)])
  }

  protected override countView(view: ArrayBufferView): void {
    if (this.isByReference || coversItsBuffer(view)) super.countView(view)
    else this.bytes += VIEW_BYTES + ARRAY_BUFFER_BYTES + view.byteLength
  }

  #visit(object: object): void {
    const kind = classify(object)
    if (kind === Kind.Instance) {
      if (this.#refusesReadOnce) refuseReadOnce(object, object !== this.#root)
      ;(this.#instances ??= []).push(object)
      return
    }
    const extras = extrasOf(object, kind)
    if (extras !== undefined) {
      if (this.#refusesReadOnce) refuseIterator(object, object !== this.#root)
      ;(this.extras ??= new Map()).set(object, extras)
    }
    this.countObject(object, kind, extras)
  }
}

class UntouchingSurvey extends Survey {
  protected override reachGetter(): void {}
}

class ParsedTally extends Tally {
  readonly #unvisited: object[] = []

  constructor() {
    super(false)
  }

  run(root: unknown): number {
    this.count(root)
    for (let next = this.#unvisited.pop(); next !== undefined; next = this.#unvisited.pop()) {
      this.countObject(next, Array.isArray(next) ? Kind.Array : Kind.Plain, undefined)
    }
    return this.bytes
  }

  protected reach(object: object): void {
    this.#unvisited.push(object)
  }

  protected override countString(text: string): void {
    this.bytes += this.strings.addParsed(text)
  }
}
