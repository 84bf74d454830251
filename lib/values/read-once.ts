// Values that reading uses up. They are known by their shape, since they may come from any library or realm.

import { tagOf } from './kind.js'

interface Candidate {
  body?: unknown
  bodyUsed?: unknown
  read?: unknown
  pipe?: unknown
  readableEnded?: unknown
  next?: unknown
  [Symbol.iterator]?: unknown
  [Symbol.asyncIterator]?: unknown
}

const READ_THE_BODY = 'return its body instead, as with `await response.json()`'
const READ_THE_STREAM = "return its contents instead, as with `buffer()` of 'node:stream/consumers'"
const GATHER_THE_ITEMS = 'return its items in an array instead'
const WEB_STREAMS: unknown[] = [
  'ReadableStream',
  'ReadableStreamDefaultReader',
  'ReadableStreamBYOBReader',
  'TransformStream',
]

/** Throws if one caller's reading of the object would leave nothing for the next. */
export function refuseReadOnce(object: Candidate, isNested: boolean): void {
  const tag = tagOf(object)
  if (tag === 'Response' || tag === 'Request') {
    // Clients such as openapi-fetch give the spent response beside its data, for its status and headers.
    const isSpent = object.bodyUsed === true || object.body === null
    if (!(isSpent && isNested)) throw readOnceError(`a ${tag}`, isNested, READ_THE_BODY)
  } else if (WEB_STREAMS.includes(tag) || isUnreadNodeStream(object)) {
    throw readOnceError('a stream', isNested, READ_THE_STREAM)
  } else {
    refuseIterator(object, isNested)
  }
}

export function refuseIterator(object: Candidate, isNested: boolean): void {
  // A page of results may have a `next` and be iterable too, but only an iterator iterates over itself.
  const iterate = object[Symbol.asyncIterator] ?? object[Symbol.iterator]
  if (typeof iterate === 'function' && typeof object.next === 'function' && iterate.call(object) === object) {
    throw readOnceError('an iterator', isNested, GATHER_THE_ITEMS)
  }
}

function isUnreadNodeStream(object: Candidate): boolean {
  return typeof object.pipe === 'function' && typeof object.read === 'function' && object.readableEnded !== true
}

function readOnceError(what: string, isNested: boolean, fix: string): TypeError {
  const cause = `this one ${isNested ? 'holds' : 'is'} ${what}, which can be read only once`
  return new TypeError(`a value with a key is shared among callers, but ${cause}; ${fix}, or use no key`)
}
