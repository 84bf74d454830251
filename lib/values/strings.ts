// Counts the memory of one value's strings. V8 does not show whether a string is a slice that keeps a huge parent
// alive, or whether equal strings share their memory. Interning a string frees its parent and merges it with its
// equals, and changes nothing that a program can see. After that, its length tells its size.

import { LONGEST_HASHED, LongStringMap, mayIntern } from './long-strings.js'
import { stringBytes } from './sizes.js'

/** V8 copies a shorter slice. */
const SHORTEST_SLICE = 13
/** `JSON.parse` interns strings up to this length, and makes no slices. */
const LONGEST_INTERNED_BY_PARSE = 10
/** A small value gains too little from finding its repeats to pay for the search. */
const SHORT_STRINGS_UNSEARCHED = 16

/** A repeat costs nothing if it was the same string all along, and else leaves a stub of 24 bytes. */
const REPEAT_BYTES = 8

const NO_PROPERTIES = {}

export class StringTally {
  /** Whether a long string was not interned, and so may still keep a parent alive. */
  hasLoose = false
  #seen: Set<string> | undefined
  #shortCount = 0
  /** Whether each was interned. */
  #seenLong: LongStringMap<boolean> | undefined

  /** The bytes that one more reference to the text adds. */
  add(text: string): number {
    const mayBeSlice = text.length >= SHORTEST_SLICE
    if (!mayBeSlice && this.#isAmongFirstShort()) return stringBytes(text)
    if (text.length > LONGEST_HASHED) return this.#addLong(text)
    const isRepeat = this.#isRepeat(text)
    if (mayBeSlice || isRepeat) intern(text)
    return isRepeat ? REPEAT_BYTES : stringBytes(text)
  }

  /** As {@link add}, for a string straight from `JSON.parse`. */
  addParsed(text: string): number {
    const isRepeat = text.length <= LONGEST_INTERNED_BY_PARSE && !this.#isAmongFirstShort() && this.#isRepeat(text)
    return isRepeat ? 0 : stringBytes(text)
  }

  #isAmongFirstShort(): boolean {
    return this.#shortCount++ < SHORT_STRINGS_UNSEARCHED
  }

  #isRepeat(text: string): boolean {
    const seen = (this.#seen ??= new Set())
    return seen.size === seen.add(text).size
  }

  #addLong(text: string): number {
    const seen = (this.#seenLong ??= new LongStringMap())
    const wasInterned = seen.get(text)
    const isInterned = wasInterned ?? mayIntern(text)
    if (isInterned) intern(text)
    else this.hasLoose = true
    if (wasInterned !== undefined) return REPEAT_BYTES
    seen.set(text, isInterned)
    return stringBytes(text)
  }
}

/** Using a string as a property's name makes it point at the one flat copy of its text, and drop what it pinned. */
function intern(text: string): void {
  Object.prototype.propertyIsEnumerable.call(NO_PROPERTIES, text)
}
