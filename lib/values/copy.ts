// Copies data and passes everything else as it is. `structuredClone` is ten times slower, throws on a function, turns
// an instance into a plain object and drops symbols and hidden properties.

import { SourceKind } from '../seam/kinds.js'
import { LAZY_HEADERS, lazyHeaders, Reply } from '../http/reply.js'
import type { Fields } from '../options/check.js'
import type { Extras } from './extras.js'
import { classify, Kind } from './kind.js'
import { Detacher, LONGEST_HASHED } from './long-strings.js'

/** What a copy must know of a value, which is found once so that each copy is quick. */
export interface Layout {
  /** Whether no object is reached twice, which saves keeping track of them. */
  readonly isTree: boolean
  readonly extras: ReadonlyMap<object, Extras> | undefined
}

/** The layout of parsed JSON, and of most other data. */
export const SIMPLE: Layout = { isTree: true, extras: undefined }

const MAX_RECURSION = 64
const MAX_ARRAY_LENGTH = 2 ** 32 - 1

export function copy<T>(value: T, { isTree, extras }: Layout): T {
  if (!isObject(value)) return value
  if (isTree && extras === undefined) return copyTree(value, 0) as T
  return new Copier(isTree ? undefined : new Map(), extras).copy(value)
}

/** A copy, and the layout by which to copy that in turn. */
export function snapshot<T>(value: T, layout: Layout, detachesStrings: boolean): { value: T; layout: Layout } {
  const { isTree, extras } = layout
  if (extras === undefined && !detachesStrings) {
    return { value: copy(value, layout), layout: isTree ? SIMPLE : { isTree, extras } }
  }
  const twins = new Map<object, object>()
  const twin = new Copier(twins, extras, detachesStrings ? new Detacher() : undefined).copy(value)
  const twinExtras = extras && new Map(Array.from(extras, ([object, found]) => [twins.get(object)!, found]))
  return { value: twin, layout: { isTree, extras: twinExtras } }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null
}

export function coversItsBuffer(view: ArrayBufferView): boolean {
  return view.byteLength === view.buffer.byteLength && classify(view.buffer) === Kind.ArrayBuffer
}

/** The quick path, for the objects and arrays that most data is made of. */
function copyTree(object: object, depth: number): object {
  if (depth === MAX_RECURSION) return new Copier(undefined, undefined).copy(object)
  const prototype = Object.getPrototypeOf(object)
  if (prototype === Array.prototype && Array.isArray(object)) {
    const twin = object.slice()
    for (let index = 0; index < twin.length; index++) {
      // Unlike `twin[index]`, this never makes V8 box an array of numbers.
      const element = twin.at(index)
      if (isObject(element)) twin[index] = copyTree(element, depth + 1)
    }
    return twin
  }
  if (prototype !== Object.prototype) return new Copier(undefined, undefined).copy(object)
  const twin: Fields = { ...object }
  for (const name in twin) {
    const field = twin[name]
    if (isObject(field) && Object.prototype.hasOwnProperty.call(twin, name)) twin[name] = copyTree(field, depth + 1)
  }
  return twin
}

/** Copies any value, however deep or tangled. */
class Copier {
  readonly #twins: Map<object, object> | undefined
  readonly #extras: Layout['extras']
  readonly #detacher: Detacher | undefined
  /** Shallow copies that still hold originals. A list, since data can nest deeper than the stack. */
  readonly #unfinished: object[] = []
  /** The originals whose twins have yet to get their extras. */
  #withoutExtras: [original: object, twin: object, extras: Extras][] | undefined

  constructor(twins: Map<object, object> | undefined, extras: Layout['extras'], detacher?: Detacher) {
    this.#detacher = detacher
    this.#twins = twins
    this.#extras = extras
  }

  copy<T>(value: T): T {
    const root = this.#begin(value)
    this.#finishAll()
    // Extras come after a twin's own contents, so that finishing it neither meets them nor runs a getter.
    for (let next = this.#withoutExtras?.pop(); next !== undefined; next = this.#withoutExtras!.pop()) {
      this.#addExtras(...next)
      this.#finishAll()
    }
    return root
  }

  #needsTwin(value: unknown): boolean {
    return (
      isObject(value) || (this.#detacher !== undefined && typeof value === 'string' && value.length > LONGEST_HASHED)
    )
  }

  #begin<T>(value: T): T {
    if (!isObject(value)) return this.#needsTwin(value) ? (this.#detacher!.detach(value as string) as T) : value
    let twin = this.#twins?.get(value)
    if (twin !== undefined) return twin as T
    const extras = this.#extras?.get(value)
    twin = extras?.isEverything ? emptyLike(value) : this.#shallowCopy(value)
    if (extras !== undefined) (this.#withoutExtras ??= []).push([value, twin, extras])
    this.#twins?.set(value, twin)
    return twin as T
  }

  #shallowCopy(object: object): object {
    const kind = classify(object)
    const container = copyContainer(object, kind)
    if (container !== undefined) {
      this.#unfinished.push(container)
      return container
    }
    return kind === Kind.TypedArray || kind === Kind.DataView
      ? this.#copyView(object as ArrayBufferView, kind)
      : copyLeaf(object, kind)
  }

  /** The copy has a buffer of just its own bytes: neither Node's shared pool nor the rest of a larger buffer. */
  #copyView(view: ArrayBufferView, kind: Kind): object {
    const isAliased = this.#twins !== undefined && coversItsBuffer(view)
    const buffer = isAliased ? this.#begin(view.buffer) : copyBytes(view.buffer, view.byteOffset, view.byteLength)
    if (kind === Kind.DataView) return new DataView(buffer)
    return Buffer.isBuffer(view) ? Buffer.from(buffer) : new (Object.getPrototypeOf(view).constructor)(buffer)
  }

  #finishAll(): void {
    for (let twin = this.#unfinished.pop(); twin !== undefined; twin = this.#unfinished.pop()) this.#finish(twin)
  }

  /** Replaces what a shallow copy holds with copies. */
  #finish(twin: object): void {
    if (Array.isArray(twin)) {
      for (let index = 0; index < twin.length; index++) {
        const element = twin.at(index)
        if (this.#needsTwin(element)) twin[index] = this.#begin(element)
      }
    } else if (twin instanceof Map) {
      const entries = [...twin]
      twin.clear()
      for (const [key, value] of entries) twin.set(this.#begin(key), this.#begin(value))
    } else if (twin instanceof Set) {
      const members = [...twin]
      twin.clear()
      for (const member of members) twin.add(this.#begin(member))
    } else if (twin instanceof Reply) {
      twin.data = this.#begin(twin.data)
    } else {
      for (const name in twin) {
        const value = (twin as Fields)[name]
        if (this.#needsTwin(value) && Object.hasOwn(twin, name)) (twin as Fields)[name] = this.#begin(value)
      }
    }
  }

  /** A copy of frozen data is not frozen: it is the caller's to change. */
  #addExtras(original: object, twin: object, { keys, isEverything }: Extras): void {
    for (const key of keys) {
      const descriptor = Object.getOwnPropertyDescriptor(original, key)
      // The twin may have been born with it, as a date is under fake timers.
      if (descriptor === undefined || Object.hasOwn(twin, key)) continue
      descriptor.configurable = true
      if (descriptor.writable !== undefined) {
        const { value } = descriptor
        descriptor.value = key === LAZY_HEADERS ? lazyHeaders(this.#begin(value(false))) : this.#begin(value)
        descriptor.writable = true
      }
      Object.defineProperty(twin, key, descriptor)
    }
    if (isEverything && Array.isArray(twin)) twin.length = (original as unknown[]).length
  }
}

function emptyLike(object: object): object {
  if (!Array.isArray(object)) return Object.setPrototypeOf({}, Object.getPrototypeOf(object))
  // At this length V8 stores only the elements that exist, and it goes on so when the true length is set.
  const array: unknown[] = []
  array.length = MAX_ARRAY_LENGTH
  return array
}

function copyContainer(object: object, kind: Kind): object | undefined {
  switch (kind) {
    case Kind.Plain: {
      const prototype = Object.getPrototypeOf(object)
      return prototype === Object.prototype ? { ...object } : Object.setPrototypeOf({ ...object }, prototype)
    }
    case Kind.Array:
      return Array.prototype.slice.call(object)
    case Kind.Map:
      return new Map(Map.prototype.entries.call(object))
    case Kind.Set:
      return new Set(Set.prototype.values.call(object))
    case Kind.Reply: {
      const { data, status, source, [LAZY_HEADERS]: headers } = object as Reply
      const twin = new Reply(data, status, headers(false) as string, SourceKind.Network)
      twin.source = source
      return twin
    }
    default:
      return undefined
  }
}

function copyLeaf(object: object, kind: Kind): object {
  switch (kind) {
    case Kind.Date:
      return new Date(object as Date)
    case Kind.RegExp:
      return Object.assign(new RegExp(object as RegExp), { lastIndex: (object as RegExp).lastIndex })
    case Kind.ArrayBuffer:
      return copyBytes(object as ArrayBuffer, 0, (object as ArrayBuffer).byteLength)
    case Kind.Url:
      return new URL((object as URL).href)
    case Kind.SearchParams:
      return new URLSearchParams(object as URLSearchParams)
    case Kind.Headers:
      return new Headers(object as Headers)
    default:
      return object
  }
}

function copyBytes(buffer: ArrayBufferLike, start: number, length: number): ArrayBuffer {
  // A buffer that was transferred away has no length, and cannot be viewed.
  if (length === 0) return new ArrayBuffer(0)
  const bytes = Buffer.allocUnsafeSlow(length)
  bytes.set(new Uint8Array(buffer, start, length))
  return bytes.buffer as ArrayBuffer
}
