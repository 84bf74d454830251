// Chromium sends a body either whole, with its length, or in chunks with none.

/** Up to this size a body goes whole, since some servers refuse one that states no length. */
const MAX_WHOLE_BYTES = 1 << 20

export type Upload = Buffer | ReadableStream<Uint8Array> | undefined

/** Adds the body's `content-type` to `headers`, if they have none. */
export async function readUpload(body: RequestInit['body'], headers: Headers): Promise<Upload> {
  if (body === undefined || body === null) return undefined
  if (body instanceof Uint8Array) return bufferOf(body)
  const encoded = new Response(body)
  const type = encoded.headers.get('content-type')
  if (type !== null && !headers.has('content-type')) headers.set('content-type', type)
  if (bytesToRead(body, headers) <= MAX_WHOLE_BYTES) return Buffer.from(await encoded.arrayBuffer())
  return encoded.body!
}

/** What sending it whole would bring into memory. */
function bytesToRead(body: unknown, headers: Headers): number {
  if (body instanceof Blob) return body.size
  if (body instanceof FormData) return [...body.values()].reduce((sum, part) => sum + bytesToRead(part, headers), 0)
  const isStream = typeof body === 'object' && Symbol.asyncIterator in body!
  return isStream ? Number(headers.get('content-length') ?? Infinity) : 0
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
}
