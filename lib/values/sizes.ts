// The bytes that V8 takes for each sort of value in 64-bit Node. With compressed pointers, as in Electron, objects
// take down to half as much.

export const SLOT_BYTES = 8
export const OBJECT_BYTES = 24
/** It comes with room for four fields. */
export const EMPTY_OBJECT_BYTES = 56
export const ARRAY_BYTES = 48
/** An array that grew by `push` has up to 16 slots to spare, and a literal none. A copy has none either. */
export const SPARE_SLOTS_BYTES = 40
export const BOXED_NUMBER_BYTES = 16
/** An array of numbers alone starts with none boxed, but V8 may box them all at any read. */
export const LISTED_FRACTION_BYTES = 6
export const CLOSURE_BYTES = 64
export const DATE_BYTES = 112
export const VIEW_BYTES = 96
export const ARRAY_BUFFER_BYTES = 96
/** A `RegExp`, `URL`, `URLSearchParams`, `Headers`, `Blob` or reply, without its text. */
export const WRAPPER_BYTES = 200
export const PAIR_BYTES = 64
export const HIDDEN_CLASS_BYTES = 96
export const DICTIONARY_BYTES = 128
export const DICTIONARY_ENTRY_BYTES = 64
/** An object with more fields than this is a dictionary. */
export const MAX_FAST_FIELDS = 127

const WIDE_CHARACTER = /[\u0100-\uffff]/

export function stringBytes(text: string): number {
  // In a short string the header outweighs the characters, however wide.
  return 20 + (text.length > 12 && WIDE_CHARACTER.test(text) ? 2 * text.length : text.length)
}

export function bigIntBytes(value: bigint): number {
  return BigInt.asIntN(65, value) === value ? 24 : 24 + (value.toString(16).length >> 1)
}

/** Of a `Map` or `Set` with that many slots to an entry, beyond the slots that are in use. Tables grow by doubling. */
export function tableBytes(size: number, slots: number): number {
  const capacity = size <= 4 ? 4 : 2 ** Math.ceil(Math.log2(size))
  return 72 + SLOT_BYTES * (capacity * (slots + 1.5) - size * slots)
}

/** Of properties with integer names, which lie in a list with gaps if that is not much larger than a dictionary. */
export function indexedBytes(count: number, highest: number): number {
  return Math.min(ARRAY_BYTES + SLOT_BYTES * highest, DICTIONARY_BYTES + DICTIONARY_ENTRY_BYTES * count)
}
