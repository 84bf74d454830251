import { isAnyArrayBuffer } from 'node:util/types'
import type * as api from '../../index.js'
import { kindOf, wrongType } from '../options/check.js'
import { stringify } from './json.js'

/** Either `content`, which is handed over whole, or an `upload`, which is read anew for each send. */
export interface Body {
  content?: string | Uint8Array
  upload?: Blob
  type?: string
}

export const CHUNK_BYTES = 256 << 10
const NO_BODY: Body = {}

export function readBody({ json, body }: api.Http): Body {
  if (body === undefined || body === null)
    return json === undefined ? NO_BODY : { content: stringify(json), type: 'application/json' }
  if (json !== undefined) throw new TypeError('json and body cannot both be given')
  const read = bodyFrom(body)
  if (read !== undefined) return read
  throw wrongType(
    'body',
    'a string, Uint8Array, URLSearchParams, FormData or Blob (for an object, use json)',
    kindOf(body),
  )
}

/** For a transfer, whose timeout counts time without progress: only an upload shows how it is getting on. */
export function inChunks(body: Body): Body {
  const { content, type } = body
  return content !== undefined && content.length > CHUNK_BYTES ? { upload: new Blob([content]), type } : body
}

export function bodyFrom(body: unknown): Body | undefined {
  if (typeof body === 'string') return { content: body, type: 'text/plain;charset=UTF-8' }
  if (ArrayBuffer.isView(body)) return { content: new Uint8Array(body.buffer, body.byteOffset, body.byteLength) }
  if (isAnyArrayBuffer(body)) return { content: new Uint8Array(body) }
  if (body instanceof URLSearchParams) {
    return { content: body.toString(), type: 'application/x-www-form-urlencoded;charset=UTF-8' }
  }
  // By tag, so that the FormData of the undici package counts too.
  const tag = (body as { [Symbol.toStringTag]?: string })[Symbol.toStringTag]
  if (tag === 'FormData') return multipart(body as FormData)
  return body instanceof Blob ? { upload: body, type: body.type || undefined } : undefined
}

/**
 * The HTML standard's multipart/form-data, which refers to the files without reading them. `Response` can
 * encode a form, but gives neither its length nor a second reading of it.
 */
function multipart(form: FormData): Body {
  const fields = [...form]
  const hasFiles = fields.some(([, value]) => typeof value !== 'string')
  const boundary = `arkme-${hasFiles ? crypto.randomUUID() : digestOf(JSON.stringify(fields))}`
  const crlf = (text: string) => text.replace(/\r\n|\r|\n/g, '\r\n')
  const quote = (text: string) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`
  const parts = fields.flatMap(([name, value]) => {
    const start = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(crlf(name))}`
    if (typeof value === 'string') return [`${start}\r\n\r\n${crlf(value)}\r\n`]
    const type = value.type || 'application/octet-stream'
    return [`${start}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, '\r\n']
  })
  parts.push(`--${boundary}--\r\n`)
  const type = `multipart/form-data; boundary=${boundary}`
  return hasFiles ? { upload: new Blob(parts, { type }), type } : { content: parts.join(''), type }
}

/** Equal forms then have equal bytes, and can share a flight. No text can hold its own digest. */
function digestOf(text: string): string {
  // Loaded late: it takes milliseconds, and most hosts never need it.
  const { createHash } = require('node:crypto') as typeof import('node:crypto')
  return createHash('sha256').update(text).digest('hex').slice(0, 48)
}
