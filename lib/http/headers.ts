// Reads the heads that the binding writes.

/** From the lines of a head, in which names and values begin at `start`. */
export function headersFrom(lines: string[], start: number): Headers {
  const headers = new Headers()
  for (let index = start; index < lines.length; index += 2) headers.append(lines[index]!, lines[index + 1]!)
  return headers
}

/** The binding's head of a reply: a URL, a space and its reason; then headers. */
export function replyHeaders(head: string): Headers {
  return headersFrom(head.split('\n'), 1)
}

/** These two are for the head of a `fetch`, which has `=` before a URL that was not redirected to. */
export function isRedirected(head: string): boolean {
  return !head.startsWith('=')
}

export function urlOf(head: string): string {
  return head.slice(isRedirected(head) ? 0 : 1, head.indexOf(' '))
}

export function statusTextOf(head: string): string {
  return head.split('\n', 1)[0]!.slice(head.indexOf(' ') + 1)
}
