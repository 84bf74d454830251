// Turns what `pack` made back into a value. The input may be forged: then it throws, or gives some other plain value.

import { ensure } from './check.js'
import { rebuildError } from './errors.js'
import { BINARY_TYPE, type Part, Tag } from './protocol.js'

/** Gives the next part of a message. */
export type TakePart = () => Part

export const MALFORMED = 'it is malformed'

/**
 * `packed` is fresh from `JSON.parse`, and is changed in place. A window must send a tree: with repeats, a few bytes
 * could make a value that no walk gets to the end of.
 */
export function unpack(packed: unknown, takePart: TakePart, isTree?: boolean): unknown {
  /** In the order of first visits. */
  const objects: unknown[] = []
  const note = <T>(object: T) => (objects.push(object), object)

  function unpackValue(value: any): unknown {
    if (typeof value !== 'object' || value === null) return value
    if (Array.isArray(value)) return unpackAll(note(value))
    return '$' in value ? unpackTagged(value.$, value.v) : unpackFields(note(value))
  }

  function unpackTagged(tag: Tag, payload: any): unknown {
    switch (tag) {
      case Tag.Undefined:
        return undefined
      case Tag.Number:
        return +payload
      case Tag.BigInt:
        payload = unpackValue(payload)
        return BigInt(`0x${payload.replace('-', '')}`) * (payload[0] === '-' ? -1n : 1n)
      case Tag.LongString:
        return takePart()
      case Tag.Repeat:
        ensure(!isTree, MALFORMED)
        return objects[payload]
      case Tag.Escaped:
        return unpackFields(note(payload))
      case Tag.Date:
        return note(new Date(+payload))
      case Tag.RegExp:
        return note(new RegExp(unpackAll(payload)[0] as string, payload[1]))
      case Tag.Map: {
        const map = note(new Map())
        unpackAll(payload).forEach((item, index) => index % 2 && map.set(payload[index - 1], item))
        return map
      }
      case Tag.Set: {
        const set = note(new Set())
        for (const item of unpackAll(payload)) set.add(item)
        return set
      }
      case Tag.Headers:
        return note(new Headers(payload))
      case Tag.Error: {
        // It cannot be made before its fields, so a field that leads back to it arrives as `undefined`.
        const place = objects.push(undefined) - 1
        return (objects[place] = rebuildError(unpackFields(payload)))
      }
    }
    ensure(tag === Tag.Binary && BINARY_TYPE.test(payload), MALFORMED)
    const buffer = bufferOf(takePart())
    return note(payload === 'ArrayBuffer' ? buffer : new (globalThis as any)[payload](buffer))
  }

  function unpackAll(items: unknown[]): unknown[] {
    items.forEach((item, index) => (items[index] = unpackValue(item)))
    return items
  }

  /** It sets only fields that exist, so one named `__proto__` stays a field. */
  function unpackFields(fields: Record<string, unknown>): Record<string, unknown> {
    ensure(typeof fields === 'object', MALFORMED)
    for (const name of Object.keys(fields))
      if (typeof fields[name] === 'object') fields[name] = unpackValue(fields[name])
    return fields
  }

  return unpackValue(packed)
}

/** For a tree. The function unpacks a new value each time, and its first call takes the parts. */
export function repeatable(packed: unknown, takePart: TakePart): () => unknown {
  const text = JSON.stringify(packed)
  const parts: Part[] = []
  return () => {
    let next = 0
    const copyPart = () => {
      const part = (parts[next++] ??= takePart())
      return typeof part === 'string' ? part : new Uint8Array(part)
    }
    return unpack(JSON.parse(text), copyPart, true)
  }
}

function bufferOf(part: Part): ArrayBufferLike {
  if (typeof part !== 'string') return (part.length === part.buffer.byteLength ? part : new Uint8Array(part)).buffer
  const text = atob(part)
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index)).buffer
}
