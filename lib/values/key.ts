// Writes keys as bytes. Equal keys give equal bytes and unequal keys never do; each part marks its own
// end, so a prefix of parts is a prefix of bytes; and strings and numbers sort as their bytes do.

import { isSet } from 'node:util/types'
import { isPlainObject, kindOf } from '../options/check.js'
import type { ByteWriter } from './byte-writer.js'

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

export function writeKey(out: ByteWriter, name: string, key: unknown): void {
  if (typeof key === 'string' && key !== '') return writeString(out, key)
  if (!Array.isArray(key) || key.length === 0 || (key.length === 1 && key[0] === '')) {
    throw new TypeError(`${name} must be a string or an array, and not empty; got ${kindOf(key)}`)
  }
  for (let index = 0; index < key.length; index++) writePart(out, name, key[index], 1)
}

/** Matches the keys whose first part is a string that begins with `text`. */
export function writeTextPrefix(out: ByteWriter, text: string): void {
  out.writeByte(Tag.String)
  out.writeText(text)
}

/** Each after its length. */
export function writeInvalidates(out: ByteWriter, keys: unknown): void {
  if (!Array.isArray(keys)) throw new TypeError(`invalidates must be an array of keys; got ${kindOf(keys)}`)
  for (const key of keys) {
    const start = out.beginItem()
    writeKey(out, 'a key in invalidates', key)
    out.endItem(start)
  }
}

export function writePart(out: ByteWriter, name: string, part: unknown, depth: number): void {
  if (typeof part === 'string') writeString(out, part)
  else if (typeof part === 'number' && !Number.isNaN(part)) writeNumber(out, part)
  else if (typeof part === 'boolean') out.writeByte(part ? Tag.True : Tag.False)
  else if (typeof part === 'bigint') writeBigInt(out, part)
  else if (part === null) out.writeByte(Tag.Null)
  else writeCollection(out, name, part, depth + 1)
}

function writeString(out: ByteWriter, text: string): void {
  writeTextPrefix(out, text)
  out.writeByte(Tag.End)
}

function writeNumber(out: ByteWriter, value: number): void {
  // Adding 0 turns -0 into 0. Flipping the sign bit, or every bit of a negative, makes the bytes sort.
  double.setFloat64(0, value + 0)
  const flip = value < 0 ? 0xff : 0
  const start = out.end
  const into = out.reserve(9)
  into[start] = Tag.Number
  into[start + 1] = double.getUint8(0) ^ (flip | 0x80)
  for (let index = 1; index < 8; index++) into[start + 1 + index] = double.getUint8(index) ^ flip
}

function writeBigInt(out: ByteWriter, value: bigint): void {
  const digits = (value < 0n ? -value : value).toString(16).length
  out.writeByte(value < 0n ? Tag.NegativeBigInt : Tag.BigInt)
  writeNumber(out, value < 0n ? -digits : digits)
  out.writeText(
    BigInt.asUintN(digits * 4, value)
      .toString(16)
      .padStart(digits, '0'),
  )
}

function writeCollection(out: ByteWriter, name: string, part: unknown, depth: number): void {
  if (depth > MAX_DEPTH) throw new RangeError(`${name} must nest at most ${MAX_DEPTH} deep, and not hold itself`)
  if (Array.isArray(part)) {
    out.writeByte(Tag.Array)
    for (let index = 0; index < part.length; index++) writePart(out, name, part[index], depth)
  } else if (isPlainObject(part)) {
    out.writeByte(Tag.Object)
    for (const field of Object.keys(part).sort()) {
      const value = part[field]
      if (value === undefined) continue
      writeString(out, field)
      writePart(out, name, value, depth)
    }
  } else if (isSet(part)) {
    out.writeByte(Tag.Set)
    writeMembers(out, name, part, depth)
  } else {
    const allowed = 'strings, numbers, bigints, booleans, null, arrays, Sets and plain objects'
    throw new TypeError(`${name} may hold only ${allowed}; got ${kindOf(part)}`)
  }
  out.writeByte(Tag.End)
}

function writeMembers(out: ByteWriter, name: string, members: Set<unknown>, depth: number): void {
  const start = out.end
  const encoded = Array.from(members, (member) => {
    const from = out.end
    writePart(out, name, member, depth)
    return out.copyFrom(from)
  })
  out.end = start
  encoded.sort(Buffer.compare).forEach((member, index) => {
    if (index === 0 || Buffer.compare(member, encoded[index - 1]!) !== 0) out.writeBytes(member)
  })
}
