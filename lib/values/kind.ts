import { isArrayBuffer, isDate, isMap, isProxy, isRegExp, isSet, isTypedArray } from 'node:util/types'
import { Reply } from '../http/reply.js'
import { isPlainObject } from '../options/check.js'

/** The sorts of object that can be copied faithfully, and `Instance` for all the rest. */
export const enum Kind {
  Plain,
  Array,
  Map,
  Set,
  Date,
  RegExp,
  ArrayBuffer,
  TypedArray,
  DataView,
  Url,
  SearchParams,
  Headers,
  Reply,
  Instance,
}

/** A built-in type may come from any realm, such as a test runner's sandbox. A subclass of one is an `Instance`. */
export function classify(object: object): Kind {
  const prototype: object | null = Object.getPrototypeOf(object)
  // An array's prototype is itself an array, in any realm, and a subclass's is not.
  if (Array.isArray(object)) return Array.isArray(prototype) ? Kind.Array : Kind.Instance
  if (prototype === Object.prototype || prototype === null) return Kind.Plain
  if (prototype === Reply.prototype) return Kind.Reply
  if (ArrayBuffer.isView(object)) return classifyView(object, prototype)
  // Fake timers replace `Date` with a subclass.
  if (isDate(object)) return isPlainObject(prototype) || prototype === Date.prototype ? Kind.Date : Kind.Instance
  if (isPlainObject(object)) return Kind.Plain
  if (!isPlainObject(prototype)) return Kind.Instance
  if (isMap(object)) return Kind.Map
  if (isSet(object)) return Kind.Set
  if (isRegExp(object)) return Kind.RegExp
  if (isArrayBuffer(object)) return Kind.ArrayBuffer
  return classifyWebType(object, prototype)
}

function classifyView(view: ArrayBufferView, prototype: object): Kind {
  if (!isTypedArray(view)) return isPlainObject(prototype) ? Kind.DataView : Kind.Instance
  const isBuiltIn = prototype === Buffer.prototype || isPlainObject(Object.getPrototypeOf(prototype))
  return isBuiltIn ? Kind.TypedArray : Kind.Instance
}

function classifyWebType(object: object, prototype: object): Kind {
  if (isProxy(object)) return Kind.Instance
  if (prototype === URL.prototype) return Kind.Url
  if (prototype === URLSearchParams.prototype) return Kind.SearchParams
  // The tag comes first, since naming `Headers` makes Node load all of `fetch`.
  return tagOf(prototype) === 'Headers' && prototype === Headers.prototype ? Kind.Headers : Kind.Instance
}

export function tagOf(object: object): unknown {
  return (object as { [Symbol.toStringTag]?: unknown })[Symbol.toStringTag]
}
