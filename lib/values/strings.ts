// What the strings of one value hold. V8 hides how it stores a string: a short slice may pin a huge parent, and equal
// strings may be one or many. Interning settles both, in place and unseen, so that the count can be true.

import { stringBytes } from './sizes.js'

/** V8 copies a shorter slice. */
const SHORTEST_SLICE = 13
/** `JSON.parse` interns strings up to this length, and makes no slices. */
const LONGEST_INTERNED_BY_PARSE = 10
/** V8 hashes a longer string by its length alone, so looking up many of one length takes quadratic time. */
const LONGEST_HASHED = 16_383
const MAX_COLLISIONS = 64
/** A small value gains too little from finding its repeats to pay for the search. */
const SHORT_STRINGS_UNSEARCHED = 16

/** A repeat costs nothing if it was the same string all along, and else leaves a stub of 24 bytes. */
const REPEAT_BYTES = 8

const NO_PROPERTIES = {}

export class StringTally {
  #seen: Set<string> | undefined
  #shortCount = 0
  #countsByLength: Map<number, number> | undefined

  /** The bytes that one more reference to the text adds. */
  add(text: string): number {
    const mayBeSlice = text.length >= SHORTEST_SLICE
    if (!mayBeSlice && this.#isAmongFirstShort()) return stringBytes(text)
    if (text.length > LONGEST_HASHED && this.#collidesTooOften(text.length)) return stringBytes(text)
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

  #collidesTooOften(length: number): boolean {
    const counts = (this.#countsByLength ??= new Map())
    counts.set(length, (counts.get(length) ?? 0) + 1)
    return counts.get(length) > MAX_COLLISIONS
  }
}

/** Using a string as a property's name makes it point at the one flat copy of its text, and drop what it pinned. */
function intern(text: string): void {
  Object.prototype.propertyIsEnumerable.call(NO_PROPERTIES, text)
}
