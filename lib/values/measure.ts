import { isArrayBuffer, isMap, isSet } from 'node:util/types'
import { isPlainObject } from '../options/check.js'

const SLOT_BYTES = 8
const OBJECT_BYTES = 32

/** About how much memory a value holds, and whether no object in it is reached twice. */
export function measure(root: unknown): { bytes: number; isTree: boolean } {
  const result = { bytes: 0, isTree: true }
  // A Set is also the list of objects still to visit, and most results are too flat to need one.
  let seen: Set<unknown> | undefined
  const count = (value: unknown): void => {
    result.bytes += SLOT_BYTES + (typeof value === 'string' ? value.length : 0)
    if (typeof value !== 'object' || value === null) return
    seen ??= new Set()
    if (value === root || seen.size === seen.add(value).size) result.isTree = false
  }
  if (typeof root === 'object' && root !== null) result.bytes = visit(root, count) + result.bytes
  else count(root)
  if (seen !== undefined) for (const object of seen) result.bytes = visit(object as object, count) + result.bytes
  return result
}

/** Counts what the object holds, and gives its own size. */
function visit(object: object, count: (value: unknown) => void): number {
  if (Array.isArray(object)) {
    for (let index = 0; index < object.length; index++) count(object[index])
  } else if (isPlainObject(object)) {
    for (const name in object) count(object[name])
  } else if (ArrayBuffer.isView(object) || isArrayBuffer(object)) {
    return OBJECT_BYTES + object.byteLength
  } else if (isMap(object)) {
    for (const entry of object) entry.forEach(count)
  } else if (isSet(object)) {
    object.forEach(count)
  } else {
    // An instance is passed on as it is, and may lead to the whole heap: only its own text and bytes count.
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(object))) {
      if (typeof value !== 'object' || ArrayBuffer.isView(value)) count(value)
    }
  }
  return OBJECT_BYTES
}
