// Writes keys into the mailbox. Equal keys give equal bytes and unequal keys never do; each part marks its own
// end, so a prefix of parts is a prefix of bytes; and strings and numbers sort as their bytes do.

import { isSet } from 'node:util/types'
import { Slot } from '../addon.js'
import { isPlainObject, kindOf } from '../options/check.js'
import { numbers, position, reserve, rewind, writeByte, writeBytes, written } from '../mailbox.js'
import { writeText } from '../text.js'

const enum Tag {
  End,
  Null,
  False,
  True,
  Number,
  NegativeBigInt,
  BigInt,
  String,
  Array,
  Set,
  Object,
}

const MAX_DEPTH = 256
const double = new DataView(new ArrayBuffer(8))

export function writeKey(name: string, key: unknown): void {
  if (typeof key === 'string' && key !== '') return writeString(key)
  if (!Array.isArray(key) || key.length === 0 || (key.length === 1 && key[0] === '')) {
    throw new TypeError(`${name} must be a string or an array, and not empty; got ${kindOf(key)}`)
  }
  for (let index = 0; index < key.length; index++) writePart(name, key[index], 1)
}

/** Matches the keys whose first part is a string that begins with `text`. */
export function writeTextPrefix(text: string): void {
  writeByte(Tag.String)
  writeText(text)
}

export function writeInvalidates(keys: unknown): void {
  if (!Array.isArray(keys)) throw new TypeError(`invalidates must be an array of keys; got ${kindOf(keys)}`)
  for (const key of keys) {
    const start = position()
    reserve(4)
    writeKey('a key in invalidates', key)
    const length = position() - start - 4
    for (let index = 0; index < 4; index++) reserve(0)[start + index] = length >> (8 * index)
  }
  numbers[Slot.InvalidatesEnd] = position()
}

export function writePart(name: string, part: unknown, depth: number): void {
  if (typeof part === 'string') writeString(part)
  else if (typeof part === 'number' && !Number.isNaN(part)) writeNumber(part)
  else if (typeof part === 'boolean') writeByte(part ? Tag.True : Tag.False)
  else if (typeof part === 'bigint') writeBigInt(part)
  else if (part === null) writeByte(Tag.Null)
  else writeCollection(name, part, depth + 1)
}

function writeString(text: string): void {
  writeTextPrefix(text)
  writeByte(Tag.End)
}

function writeNumber(value: number): void {
  // Adding 0 turns -0 into 0. Flipping the sign bit, or every bit of a negative, makes the bytes sort.
  double.setFloat64(0, value + 0)
  const flip = value < 0 ? 0xff : 0
  const start = position()
  const into = reserve(9)
  into[start] = Tag.Number
  into[start + 1] = double.getUint8(0) ^ (flip | 0x80)
  for (let index = 1; index < 8; index++) into[start + 1 + index] = double.getUint8(index) ^ flip
}

function writeBigInt(value: bigint): void {
  const digits = (value < 0n ? -value : value).toString(16).length
  writeByte(value < 0n ? Tag.NegativeBigInt : Tag.BigInt)
  writeNumber(value < 0n ? -digits : digits)
  writeText(
    BigInt.asUintN(digits * 4, value)
      .toString(16)
      .padStart(digits, '0'),
  )
}

function writeCollection(name: string, part: unknown, depth: number): void {
  if (depth > MAX_DEPTH) throw new RangeError(`${name} must nest at most ${MAX_DEPTH} deep, and not hold itself`)
  if (Array.isArray(part)) {
    writeByte(Tag.Array)
    for (let index = 0; index < part.length; index++) writePart(name, part[index], depth)
  } else if (isPlainObject(part)) {
    writeByte(Tag.Object)
    for (const field of sortedFields(part)) {
      const value = part[field]
      if (value === undefined) continue
      writeString(field)
      writePart(name, value, depth)
    }
  } else if (isSet(part)) {
    writeByte(Tag.Set)
    writeMembers(name, part, depth)
  } else {
    const allowed = 'strings, numbers, bigints, booleans, null, arrays, Sets and plain objects'
    throw new TypeError(`${name} may hold only ${allowed}; got ${kindOf(part)}`)
  }
  writeByte(Tag.End)
}

function sortedFields(object: object): string[] {
  return Object.keys(object).sort()
}

function writeMembers(name: string, members: Set<unknown>, depth: number): void {
  const start = position()
  const encoded = Array.from(members, (member) => {
    const from = position()
    writePart(name, member, depth)
    return written(from)
  })
  rewind(start)
  encoded.sort(Buffer.compare).forEach((member, index) => {
    if (index === 0 || Buffer.compare(member, encoded[index - 1]!) !== 0) writeBytes(member)
  })
}
