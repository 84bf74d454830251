// What a `run` or a batch may persist: only a value that `v8.serialize` gives back the same.

import { isProxy, isSharedArrayBuffer } from 'node:util/types'
import { kindOf } from '../options/check.js'
import { extrasOf } from './extras.js'
import { classify, Kind } from './kind.js'

/** `v8.serialize` recurses. */
const MAX_DEPTH = 500

/** Loaded late, since most hosts never need it. */
export const v8 = () => require('node:v8') as typeof import('node:v8')

/** Says what in the value would be lost or changed, if anything. It runs none of the host's code. */
export function findUnstorable(value: unknown): string | undefined {
  const seen = new Set<object>()
  // Depth first, as `v8.serialize` goes: a flat list whose members link to each other is deep for it.
  const path = [[value].values()]
  while (path.length > 0) {
    const { done, value: part } = path.at(-1)!.next()
    if (done) path.pop()
    if (typeof part === 'function' || typeof part === 'symbol') return kindOf(part)
    if (typeof part !== 'object' || part === null || seen.has(part)) continue
    if (path.length > MAX_DEPTH) return `more than ${MAX_DEPTH} levels of nesting`
    const parts: unknown[] = []
    const problem = visit(seen.add(part) && part, parts)
    if (problem !== undefined) return problem
    path.push(parts.values())
  }
  return undefined
}

/** Adds the object's parts to the list. */
function visit(object: object, parts: unknown[]): string | undefined {
  if (isProxy(object)) return 'a Proxy'
  const kind = classify(object)
  switch (kind) {
    case Kind.Plain:
      return findInherited(object) ?? visitFields(object, kind, parts)
    case Kind.Array:
      return visitFields(object, kind, parts)
    case Kind.TypedArray:
    case Kind.DataView:
      return isSharedArrayBuffer((object as ArrayBufferView).buffer) ? 'shared memory' : findAdded(object, kind)
    case Kind.RegExp:
      return (object as RegExp).lastIndex === 0 ? findAdded(object, kind) : 'a RegExp with a lastIndex'
    case Kind.Map:
    case Kind.Set:
      Reflect.apply(kind === Kind.Map ? Map.prototype.forEach : Set.prototype.forEach, object, [
        (member: unknown, key: unknown) => parts.push(key, member),
      ])
    // falls through
    case Kind.Date:
    case Kind.ArrayBuffer:
      return findAdded(object, kind)
    default:
      return kindOf(object)
  }
}

/** It comes back with `Object.prototype`, which will do only in place of that of another realm. */
function findInherited(object: object): string | undefined {
  const prototype: object | null = Object.getPrototypeOf(object)
  if (prototype === null) return 'an object with no prototype'
  return Object.hasOwn(prototype, 'isPrototypeOf') ? undefined : 'an object that inherits from another'
}

function findAdded(object: object, kind: Kind): string | undefined {
  return extrasOf(object, kind) && `${kindOf(object)} with added properties`
}

function visitFields(object: object, kind: Kind, parts: unknown[]): string | undefined {
  for (const name of Reflect.ownKeys(object)) {
    if (kind === Kind.Array && name === 'length') continue
    const field = Object.getOwnPropertyDescriptor(object, name)!
    if (typeof name === 'symbol' || !field.enumerable) return 'a property that is hidden or has a symbol for its name'
    if (!('value' in field)) return 'a getter or setter'
    parts.push(field.value)
  }
  return undefined
}
