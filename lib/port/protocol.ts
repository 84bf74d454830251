// What the two ends of a port say to each other.
//
// A message is the JSON text of a list of entries. Each value is copied when it is given, so a later change
// to it has no effect, one that cannot be sent fails alone, and a port that carries only JSON loses nothing.

/** The first item of an entry, and then the others. */
export const enum Kind {
  /** From the window: id, group, name, priority, arguments. */
  Call,
  Watch,
  /** From the window: group. The calls of one signal are a group, and so is each watch. */
  Cancel,
  /** From the host: id, whether it is the last for that id, and the value or error. */
  Value,
  Failure,
  /** From the host, which answers no more. */
  Goodbye,
}

/** Stands for a value that JSON lacks, as `{ $: tag, v: payload }`. */
export const enum Tag {
  Undefined,
  Number,
  BigInt,
  LongString,
  /** An object that came before, by its place in the order of first visits. */
  Repeat,
  /** An object with a field named `$`. */
  Escaped,
  Date,
  RegExp,
  Map,
  Set,
  Headers,
  Binary,
  Error,
}

/** Bytes and long strings travel beside the text, since a port copies them much faster than JSON does. */
export type Part = Uint8Array | string

/** Calls and watches of one window. */
export const MAX_OPEN = 10_000
/** Of the text of a message from a window. It bounds the objects that the host can be made to build at once. */
export const MAX_TEXT_LENGTH = 8_388_608
/** Of the parts of a message from a window, together. */
export const MAX_PARTS_LENGTH = 268_435_456

export const BINARY_TYPE = /^(ArrayBuffer|DataView|(Big)?(Int|Uint|Float)\d+(Clamped)?Array)$/

/** Such as `Map`, also for one from another realm. */
export function typeNameOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1)
}
