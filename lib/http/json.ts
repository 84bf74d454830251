// JSON with 64-bit integers. Both directions pass them through the built-in parser or writer under a marker that
// no data can hold.

import { BIG_INTEGER_MARKER as MARKER } from '../seam/standalone.js'

const WRITTEN = new RegExp(`"${MARKER}(-?\\d+)"`, 'g')
const MARKED = new RegExp(`\\["${MARKER}","(-?\\d+)"]`, 'g')

/** What an integer that a `number` would round becomes. */
export type BigIntegers = 'bigint' | 'string' | 'number'

const CONVERTERS = { bigint: BigInt, string: String, number: Number }

/** For text in which the I/O thread has put `[marker, digits]` for each big integer. */
export function parseMarked(text: string, bigIntegers: BigIntegers): unknown {
  const convert = CONVERTERS[bigIntegers]
  const root = { value: JSON.parse(text) }
  // A reviver would be several times slower, and overflow the stack on deep nesting.
  const unvisited: Record<string, any>[] = [root]
  for (let parent = unvisited.pop(); parent !== undefined; parent = unvisited.pop()) {
    for (const name of Array.isArray(parent) ? parent.keys() : Object.keys(parent)) {
      const child = parent[name]
      if (typeof child !== 'object' || child === null) continue
      if (child[0] === MARKER) parent[name] = convert(child[1])
      else unvisited.push(child)
    }
  }
  return root.value
}

/** The text as the server sent it. */
export function unmark(text: string): string {
  return text.replace(MARKED, '$1')
}

export function stringify(value: unknown): string {
  let text: string | undefined
  try {
    text = JSON.stringify(value)
  } catch {
    // A replacer slows every body down, so only one that the plain way refuses goes through it.
    text = stringifyBigIntegers(value)
  }
  if (text === undefined) throw new TypeError(`json must be something that JSON can hold; got a ${typeof value}`)
  return text
}

function stringifyBigIntegers(value: unknown): string {
  try {
    return JSON.stringify(value, (_, part) => (typeof part === 'bigint' ? MARKER + part : part)).replace(WRITTEN, '$1')
  } catch (cause) {
    throw new TypeError('json must be something that JSON can hold, with no cycle in it', { cause })
  }
}
