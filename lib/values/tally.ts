import { isAnyArrayBuffer, isMap, isSet } from 'node:util/types'
import { LAZY_HEADERS, type Reply } from '../http/reply.js'
import type { Fields } from '../options/check.js'
import { type Extras, extrasOfArray } from './extras.js'
import { Kind, tagOf } from './kind.js'
import * as sizes from './sizes.js'
import { StringTally } from './strings.js'

const MAX_KNOWN_NAMES = 4_096
const LONGEST_KNOWN_NAME = 64
/** Names that many objects use cost nothing more each time, unlike ids used as names. These are the latest. */
const knownNames = new Set<string>()

/** Adds up the memory of single objects. Subclasses choose which objects to count, and in what order. */
export abstract class Tally {
  bytes = 0
  /** Whether the objects are counted as the host built them, and not as a copy or the parser would. */
  protected readonly isByReference: boolean
  protected readonly strings = new StringTally()

  constructor(isByReference: boolean) {
    this.isByReference = isByReference
  }

  /** Hears of each reference to an object. */
  protected abstract reach(object: object): void

  /** Hears of each property that has a getter. */
  protected reachGetter(_object: object, _descriptor: PropertyDescriptor): void {}

  /** Counts a reference, and what it refers to. */
  count(value: unknown): void {
    this.bytes += sizes.SLOT_BYTES
    if (typeof value === 'string') this.countString(value)
    else if (typeof value === 'number') this.bytes += (value | 0) === value ? 0 : sizes.BOXED_NUMBER_BYTES
    else if (typeof value === 'object' && value !== null) this.reach(value)
    else if (typeof value === 'bigint') this.bytes += sizes.bigIntBytes(value)
    else if (typeof value === 'function') this.bytes += sizes.CLOSURE_BYTES
  }

  protected countString(text: string): void {
    this.bytes += this.strings.add(text)
  }

  protected countEach(values: readonly unknown[]): void {
    for (let index = 0; index < values.length; index++) this.count(values[index])
  }

  protected countObject(object: object, kind: Kind, extras: Extras | undefined): void {
    if (extras !== undefined) this.#countProperties(object, extras.keys)
    if (kind === Kind.Reply) return this.#countReply(object as Reply, extras)
    if (extras?.isEverything) return
    switch (kind) {
      case Kind.Plain:
        return this.#countFields(object as Fields)
      case Kind.Array:
        return this.#countElements(object as unknown[])
      case Kind.Map:
        return this.#countMap(object as Map<unknown, unknown>)
      case Kind.Set:
        return this.#countSet(object as Set<unknown>)
      case Kind.Date:
        return void (this.bytes += sizes.DATE_BYTES)
      case Kind.ArrayBuffer:
        return void (this.bytes += sizes.ARRAY_BUFFER_BYTES + (object as ArrayBuffer).byteLength)
      case Kind.TypedArray:
      case Kind.DataView:
        return this.countView(object as ArrayBufferView)
      case Kind.RegExp:
        return this.#countWrapper((object as RegExp).source)
      case Kind.Url:
        return this.#countWrapper((object as URL).href)
      case Kind.SearchParams:
      case Kind.Headers:
        return this.#countPairs(object as Iterable<[string, string]>)
      case Kind.Instance:
        return this.#countInstance(object)
    }
  }

  /** A view pins the whole of its buffer. */
  protected countView(view: ArrayBufferView): void {
    this.bytes += sizes.VIEW_BYTES
    this.reach(view.buffer)
  }

  #countFields(object: Fields): void {
    this.#countNames(object, Object.keys(object))
    this.countEach(Object.values(object))
  }

  #countProperties(object: object, keys: readonly PropertyKey[]): void {
    this.#countNames(object, keys)
    const values: unknown[] = []
    for (const key of keys) {
      const descriptor = Object.getOwnPropertyDescriptor(object, key)
      if (descriptor?.get !== undefined) this.reachGetter(object, descriptor)
      values.push(descriptor?.value)
    }
    this.countEach(values)
  }

  #countNames(object: object, keys: readonly PropertyKey[]): void {
    let indexes = 0
    while (indexes < keys.length && isIndex(keys[indexes]!)) indexes++
    const isDictionary =
      keys.length - indexes > sizes.MAX_FAST_FIELDS || (this.isByReference && Object.getPrototypeOf(object) === null)
    this.bytes += keys.length === 0 ? sizes.EMPTY_OBJECT_BYTES : sizes.OBJECT_BYTES
    if (isDictionary) this.bytes += sizes.DICTIONARY_BYTES
    if (indexes > 0) this.bytes += sizes.indexedBytes(indexes, Number(keys[indexes - 1])) - sizes.SLOT_BYTES * indexes
    for (let position = indexes; position < keys.length; position++) {
      const key = keys[position]
      if (isDictionary) this.bytes += sizes.DICTIONARY_ENTRY_BYTES
      if (typeof key !== 'string' || knownNames.has(key)) continue
      this.bytes += sizes.stringBytes(key) + (isDictionary ? 0 : sizes.HIDDEN_CLASS_BYTES)
      if (!isDictionary) rememberName(key)
    }
  }

  #countElements(array: unknown[]): void {
    this.bytes += sizes.ARRAY_BYTES + (this.isByReference && array.length > 0 ? sizes.SPARE_SLOTS_BYTES : 0)
    const fractions = fractionsIn(array)
    if (fractions === undefined) this.countEach(array)
    else this.bytes += sizes.SLOT_BYTES * array.length + sizes.LISTED_FRACTION_BYTES * fractions
  }

  #countMap(map: Map<unknown, unknown>): void {
    this.bytes += sizes.tableBytes(map.size, 2)
    this.countEach([...Map.prototype.keys.call(map)])
    this.countEach([...Map.prototype.values.call(map)])
  }

  #countSet(set: Set<unknown>): void {
    this.bytes += sizes.tableBytes(set.size, 1)
    this.countEach([...Set.prototype.values.call(set)])
  }

  #countReply(reply: Reply, extras: Extras | undefined): void {
    this.bytes += sizes.WRAPPER_BYTES
    this.count(reply[LAZY_HEADERS](false))
    if (extras === undefined) this.count(reply.data)
  }

  #countWrapper(text: string): void {
    this.bytes += sizes.WRAPPER_BYTES
    this.count(text)
  }

  #countPairs(pairs: Iterable<[string, string]>): void {
    this.bytes += sizes.WRAPPER_BYTES
    for (const [name, value] of pairs) this.bytes += sizes.PAIR_BYTES + name.length + this.strings.add(value)
  }

  /** Private fields and closures cannot be seen. */
  #countInstance(instance: object): void {
    if (ArrayBuffer.isView(instance)) return this.countView(instance)
    if (Array.isArray(instance)) return this.countObject(instance, Kind.Array, extrasOfArray(instance))
    this.#countProperties(instance, Reflect.ownKeys(instance))
    if (isMap(instance)) this.#countMap(instance)
    else if (isSet(instance)) this.#countSet(instance)
    else if (isAnyArrayBuffer(instance)) this.bytes += instance.byteLength
    else if (isBlob(instance)) this.bytes += sizes.WRAPPER_BYTES + instance.size
  }
}

function isIndex(key: PropertyKey): boolean {
  return typeof key === 'string' && key.charCodeAt(0) <= 0x39 && String(Number(key) >>> 0) === key
}

function isBlob(object: object): object is Blob {
  const tag = tagOf(object)
  return (tag === 'Blob' || tag === 'File') && Number.isInteger((object as Blob).size)
}

/** How many of the numbers are not small integers, if it holds only numbers. */
function fractionsIn(array: unknown[]): number | undefined {
  let fractions = 0
  for (let index = 0; index < array.length; index++) {
    // Where `array[index]` has met other sorts of array, V8 boxes every number of this one to read it.
    const element = Array.prototype.at.call(array, index)
    if (typeof element !== 'number') return undefined
    if ((element | 0) !== element) fractions++
  }
  return fractions
}

function rememberName(name: string): void {
  if (knownNames.size === MAX_KNOWN_NAMES) knownNames.clear()
  if (name.length <= LONGEST_KNOWN_NAME) knownNames.add(name)
}
