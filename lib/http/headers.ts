// Reads the heads that the binding writes.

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
