import { isPlainObject, kindOf, wrongType } from './check.js'

/** Names and values in turn, as the binding takes them. It checks what they hold. */
export function headerPairs(name: string, headers: unknown): string[] {
  const pairs: string[] = []
  for (const entry of entriesOf(name, headers)) {
    if (!Array.isArray(entry) || entry.length !== 2 || typeof entry[0] !== 'string') {
      throw wrongType(`each entry of ${name}`, 'a name and a value', kindOf(entry))
    }
    const [field, value] = entry
    if (value === undefined) continue
    if (typeof value !== 'string' && typeof value !== 'number') {
      throw wrongType(`${name}['${field}']`, 'a string', kindOf(value))
    }
    pairs.push(field, String(value))
  }
  return pairs
}

function entriesOf(name: string, headers: unknown): Iterable<unknown> {
  if (isPlainObject(headers)) return Object.entries(headers)
  if (typeof headers === 'object' && headers !== null && Symbol.iterator in headers) return headers as Iterable<unknown>
  throw wrongType(name, 'an object of headers, Headers or an array of pairs', kindOf(headers))
}
