// Finds the properties that a quick copy of an object, such as a spread or a `slice`, would drop or flatten.

import { inspect, type InspectOptions } from 'node:util'
import { LAZY_HEADERS, type Reply } from '../http/reply.js'
import { Kind } from './kind.js'

export interface Extras {
  readonly keys: readonly PropertyKey[]
  /** Whether the keys cover its fields or elements too, so that a copy starts out empty. */
  readonly isEverything: boolean
}

type List = ArrayLike<unknown>

const REPLY_KEYS = ['data', 'status', 'source', 'headers', LAZY_HEADERS]
/** Up to this length, listing every index is quicker than {@link inspect}. */
const SHORT_LIST = 48
const NAMES_ONLY: InspectOptions = {
  showHidden: true,
  depth: 0,
  maxArrayLength: 0,
  maxStringLength: 0,
  compact: false,
  colors: false,
  getters: false,
  showProxy: false,
  customInspect: false,
}
/** A line that begins a property, and neither counts the elements nor closes a value. */
const SHOWN_PROPERTY = /^ {2}[^ .\]}].*/gm
const SHOWN_NAME = /^ {2}\[?(\w+)]?: /
const SHOWN_SYMBOL = /^ {2}\[?Symbol\(/

export function extrasOf(object: object, kind: Kind): Extras | undefined {
  switch (kind) {
    case Kind.Plain:
      return hasOnlyFields(object) ? undefined : everything(Reflect.ownKeys(object))
    case Kind.Array:
      return extrasOfArray(object as unknown[])
    case Kind.TypedArray:
      return some(keysBesideElements(object as List))
    case Kind.Reply:
      return isAsMade(object as Reply) ? undefined : everything(Reflect.ownKeys(object))
    case Kind.RegExp:
      return some(Reflect.ownKeys(object).filter((key) => key !== 'lastIndex'))
    case Kind.Url:
      return extrasBeyond(object, new URL('a:'))
    case Kind.SearchParams:
      return extrasBeyond(object, new URLSearchParams())
    case Kind.Headers:
      return extrasBeyond(object, new Headers())
    default:
      return some(Reflect.ownKeys(object))
  }
}

/** Of an array or an instance of a subclass, whose `length` is no extra. */
export function extrasOfArray(array: unknown[]): Extras | undefined {
  // `slice` would take a property named `constructor` for the class of its result.
  const isSliceable = isDense(array) && !Object.hasOwn(array, 'constructor')
  if (isSliceable) return some(keysBesideElements(array))
  return everything(Reflect.ownKeys(array).filter((key) => key !== 'length'))
}

function some(keys: PropertyKey[]): Extras | undefined {
  return keys.length === 0 ? undefined : { keys, isEverything: false }
}

function everything(keys: PropertyKey[]): Extras {
  return { keys, isEverything: true }
}

function hasOnlyFields(object: object): boolean {
  for (const name of Object.getOwnPropertyNames(object)) if (!isField(object, name)) return false
  return Object.getOwnPropertySymbols(object).length === 0
}

function isField(object: object, key: PropertyKey): boolean {
  const descriptor = Object.getOwnPropertyDescriptor(object, key)
  return descriptor?.enumerable === true && descriptor.writable !== undefined
}

function isAsMade(reply: Reply): boolean {
  const keys = Reflect.ownKeys(reply)
  if (keys.length !== REPLY_KEYS.length || keys.some((key, index) => key !== REPLY_KEYS[index])) return false
  return !isField(reply, 'headers') && typeof reply[LAZY_HEADERS](false) === 'string'
}

/** Some versions of Node keep the state of a web type in properties, which a blank one has too. */
function extrasBeyond(object: object, blank: object): Extras | undefined {
  const isState = (key: PropertyKey) => Object.hasOwn(blank, key)
  return some(Reflect.ownKeys(object).filter((key) => !isState(key)))
}

function isDense(array: unknown[]): boolean {
  for (let index = 0; index < array.length; index++) {
    if (Array.prototype.at.call(array, index) === undefined && !Object.hasOwn(array, index)) return false
  }
  return true
}

/** Of a list with no holes. */
function keysBesideElements(list: List): PropertyKey[] {
  const names = list.length > SHORT_LIST ? shownNames(list) : undefined
  if (names !== undefined) return [...names, ...Object.getOwnPropertySymbols(list)]
  // The indexes come first, and then an array's `length`.
  return Reflect.ownKeys(list).slice(list.length + (Array.isArray(list) ? 1 : 0))
}

/**
 * The language lists a property only along with every index, each as a new string: gigabytes for a large `Buffer`.
 * `inspect` alone can skip them. Gives nothing if a name is more than a word, since it may then be shown escaped.
 */
function shownNames(list: List): string[] | undefined {
  const names = new Set<string>()
  for (const line of inspect(list, NAMES_ONLY).match(SHOWN_PROPERTY) ?? []) {
    const name = SHOWN_NAME.exec(line)?.[1]
    if (name === undefined && !SHOWN_SYMBOL.test(line)) return undefined
    if (name !== undefined && name !== 'length' && Object.hasOwn(list, name)) names.add(name)
  }
  return [...names]
}
