// The chat server's formats, which both hosts read.

export class ChatError extends Error {
  constructor({ code, retryAfter }) {
    super(`the chat server said ${code}`)
    this.code = code
    this.retryAfter = retryAfter
  }
}

export function unwrap(envelope) {
  if (envelope.code !== 'OK') throw new ChatError(envelope)
  return envelope.data
}

export async function* readEvents(body) {
  let unread = ''
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const events = (unread + text).split('\n\n')
    unread = events.pop()
    for (const event of events) yield JSON.parse(event.slice('data: '.length))
  }
}
