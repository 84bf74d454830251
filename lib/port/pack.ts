// Turns a value into what JSON can hold, and parts.

import { ensure } from './check.js'
import { describeError } from './errors.js'
import { BINARY_TYPE, type Part, Tag, typeNameOf } from './protocol.js'

const LONG_STRING = 16_384

/** What a value is taken to add to the text, beside its own characters. */
const VALUE_SIZE = 16

/** The entry shares nothing with the value. `size` is about the length of its text. */
export type Packed = [entry: unknown[], size: number, parts: Part[]]

const tagged = ($: Tag, v?: unknown) => ({ $, v })

/**
 * The entry that `head` begins and `last` ends. It throws if `last` cannot be sent. In a tree, an object that appears
 * twice is written out twice.
 */
export function pack(head: unknown[], last?: unknown, isTree?: boolean): Packed {
  const parts: Part[] = []
  let size = 0
  const places = new Map<object, number>()

  function packValue(value: any): unknown {
    const type = typeof value
    size += VALUE_SIZE
    if (type === 'string') {
      if (value.length < LONG_STRING) return ((size += value.length), value)
      parts.push(value)
      return tagged(Tag.LongString)
    }
    if (type === 'number') {
      if (Object.is(value, -0)) return tagged(Tag.Number, '-0')
      return Number.isFinite(value) ? value : tagged(Tag.Number, `${value}`)
    }
    if (type === 'boolean' || value === null) return value
    if (value === undefined) return tagged(Tag.Undefined)
    // Hexadecimal is read in linear time.
    if (type === 'bigint') return tagged(Tag.BigInt, packValue(value.toString(16)))
    if (places.has(value)) {
      ensure(!isTree, 'it holds a cycle')
      return tagged(Tag.Repeat, places.get(value))
    }
    places.set(value, places.size)
    const packed = Array.isArray(value) ? packAll(value) : packObject(value)
    if (isTree) places.delete(value)
    return packed
  }

  function packObject(value: any): unknown {
    const type = value instanceof Error ? 'Error' : typeNameOf(value)
    switch (type) {
      case 'Object':
        value = packFields({ ...value })
        return '$' in value ? tagged(Tag.Escaped, value) : value
      case 'Error':
        return tagged(Tag.Error, packFields(describeError(value)))
      case 'Date':
        return tagged(Tag.Date, `${+value}`)
      case 'RegExp':
        return tagged(Tag.RegExp, packAll([value.source, value.flags]))
      case 'Map':
        return tagged(Tag.Map, packAll([...value].flat()))
      case 'Set':
        return tagged(Tag.Set, packAll(value))
      case 'Headers':
        value = [...value].filter(isNoCookie)
        size += `${value}`.length
        return tagged(Tag.Headers, value)
    }
    ensure(BINARY_TYPE.test(type), `it holds a value of type ${type}`)
    parts.push(bytesOf(value))
    return tagged(Tag.Binary, type)
  }

  const packAll = (values: Iterable<unknown>) => [...values].map(packValue)

  function packFields(fields: Record<string, unknown>): object {
    for (const name of Object.keys(fields)) {
      size += name.length
      fields[name] = packValue(fields[name])
    }
    return fields
  }

  head.push(packValue(last))
  return [head, size, parts]
}

const isNoCookie = ([name]: string[]) => name !== 'set-cookie'

function bytesOf(value: ArrayBuffer & Partial<ArrayBufferView>): Uint8Array {
  const buffer = value.buffer ?? value
  const bytes = new Uint8Array(buffer, value.byteOffset, value.byteLength)
  // A port sends all the memory under a view, and small Buffers share theirs with whatever else the process holds.
  const isWhole = bytes.length === buffer.byteLength && buffer instanceof ArrayBuffer
  // A port that clones leaves `toJSON` behind, and one that carries JSON calls it.
  return Object.assign(isWhole ? bytes : bytes.slice(), { toJSON: () => toBase64(bytes) })
}

function toBase64(bytes: Uint8Array): string {
  let text = ''
  for (let at = 0; at < bytes.length; at += 8_192) text += String.fromCharCode(...bytes.subarray(at, at + 8_192))
  return btoa(text)
}
