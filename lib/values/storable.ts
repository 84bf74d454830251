// What a `run` or a batch may persist: only a value that `v8.serialize` gives back the same.

import { isProxy, isSharedArrayBuffer } from 'node:util/types'
import { kindOf } from '../options/check.js'
import { classify, Kind } from './kind.js'

/** `v8.serialize` recurses. */
const MAX_DEPTH = 500

/** Loaded late, since most hosts never need it. */
export const v8 = () => require('node:v8') as typeof import('node:v8')

/** Says what in the value would be lost or changed, if anything. It runs none of the host's code. */
export function findUnstorable(value: unknown): string | undefined {
  const seen = new Set<object>()
  let level = [value]
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) return `more than ${MAX_DEPTH} levels of nesting`
    const next: unknown[] = []
    for (const part of level) {
      if (typeof part === 'function' || typeof part === 'symbol') return kindOf(part)
      if (typeof part !== 'object' || part === null || seen.has(part)) continue
      const problem = visit(seen.add(part) && part, next)
      if (problem !== undefined) return problem
    }
    level = next
  }
  return undefined
}

/** Adds the object's parts to the list. */
function visit(object: object, parts: unknown[]): string | undefined {
  if (isProxy(object)) return 'a Proxy'
  const kind = classify(object)
  switch (kind) {
    case Kind.Plain:
    case Kind.Array:
      return Object.getPrototypeOf(object) === null ? 'an object with no prototype' : visitFields(object, kind, parts)
    case Kind.TypedArray:
    case Kind.DataView:
      return isSharedArrayBuffer((object as ArrayBufferView).buffer) ? 'shared memory' : undefined
    case Kind.Map:
    case Kind.Set:
      Reflect.apply(kind === Kind.Map ? Map.prototype.forEach : Set.prototype.forEach, object, [
        (member: unknown, key: unknown) => parts.push(member, key),
      ])
    // falls through
    case Kind.Date:
    case Kind.RegExp:
    case Kind.ArrayBuffer:
      return Object.keys(object).length > 0 ? `${kindOf(object)} with added properties` : undefined
    default:
      return kindOf(object)
  }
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
