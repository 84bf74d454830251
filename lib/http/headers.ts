import { isPlainObject, kindOf, wrongType } from '../options/check.js'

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

/** From the lines of a head, in which names and values begin at `start`. */
export function headersFrom(lines: string[], start: number): Headers {
  const headers = new Headers()
  for (let index = start; index < lines.length; index += 2) headers.append(lines[index]!, lines[index + 1]!)
  return headers
}

/** The binding's head of a reply: the URL that it was redirected to, if any, a space and its reason; then headers. */
export function replyHeaders(head: string): Headers {
  return headersFrom(head.split('\n'), 1)
}

export function redirectedTo(head: string): string {
  return head.split(' ', 1)[0]!
}

export function statusTextOf(head: string): string {
  return head.split('\n', 1)[0]!.slice(head.indexOf(' ') + 1)
}
