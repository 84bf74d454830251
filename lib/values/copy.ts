// Copies plain data and passes everything else as it is. `structuredClone` is ten times slower, throws on a
// function and turns an instance into a plain object.

import { isArrayBuffer, isDate, isMap, isSet, isTypedArray } from 'node:util/types'
import { isPlainObject, type Fields } from '../options/check.js'

type Seen = Map<object, object> | undefined

/** `isTree` promises that no object is reached twice, which saves keeping track of them. */
export function copy<T>(value: T, isTree: boolean): T {
  if (typeof value !== 'object' || value === null) return value
  const seen = isTree ? undefined : new Map<object, object>()
  // A list, since data can nest deeper than the stack.
  const unfinished: object[] = []
  const root = begin(value, unfinished, seen)
  for (let next = unfinished.pop(); next !== undefined; next = unfinished.pop()) finish(next, unfinished, seen)
  return root as T
}

/** A shallow copy, left in `unfinished` if it can hold others. */
function begin(value: unknown, unfinished: object[], seen: Seen): unknown {
  if (typeof value !== 'object' || value === null) return value
  let twin = seen?.get(value)
  if (twin !== undefined) return twin
  twin = copyContainer(value)
  if (twin === undefined) twin = copyLeaf(value)
  else unfinished.push(twin)
  seen?.set(value, twin)
  return twin
}

function copyContainer(value: object): object | undefined {
  const prototype = Object.getPrototypeOf(value)
  if (prototype === Object.prototype) return { ...value }
  // An array's prototype is itself an array, in any realm, and a subclass's is not.
  if (Array.isArray(value)) return Array.isArray(prototype) ? value.slice() : undefined
  if (isMap(value)) return isBuiltIn(value) ? new Map(value) : undefined
  if (isSet(value)) return isBuiltIn(value) ? new Set(value) : undefined
  return isPlainObject(value) ? Object.setPrototypeOf({ ...value }, prototype) : undefined
}

function copyLeaf(value: object): object {
  if (isTypedArray(value)) return Buffer.isBuffer(value) ? Buffer.from(value) : value.slice()
  if (isArrayBuffer(value)) return value.slice(0)
  // Fake timers replace `Date` with a subclass.
  return isDate(value) && (isBuiltIn(value) || Object.getPrototypeOf(value) === Date.prototype)
    ? new Date(value)
    : value
}

/** Not of a subclass, in whichever realm it was made. */
function isBuiltIn(value: object): boolean {
  return isPlainObject(Object.getPrototypeOf(value))
}

/** Replaces what a shallow copy holds with copies. */
function finish(twin: object, unfinished: object[], seen: Seen): void {
  if (Array.isArray(twin)) {
    for (let index = 0; index < twin.length; index++) {
      if (typeof twin[index] === 'object') twin[index] = begin(twin[index], unfinished, seen)
    }
  } else if (twin instanceof Map) {
    const entries = [...twin]
    twin.clear()
    for (const [key, value] of entries) twin.set(begin(key, unfinished, seen), begin(value, unfinished, seen))
  } else if (twin instanceof Set) {
    const members = [...twin]
    twin.clear()
    for (const member of members) twin.add(begin(member, unfinished, seen))
  } else {
    for (const name in twin) {
      const value = (twin as Fields)[name]
      if (typeof value === 'object') (twin as Fields)[name] = begin(value, unfinished, seen)
    }
  }
}
