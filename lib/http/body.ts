import { isAnyArrayBuffer } from 'node:util/types'
import type * as api from '../../index.js'
import { kindOf, wrongType } from '../options/check.js'
import { stringify } from './json.js'
import { StreamedBody } from './streamed-body.js'

/** Either `content`, which is handed over whole, or an `upload`, which is read anew for each send. */
export interface Body {
  content?: string | Uint8Array
  upload?: Blob | StreamedBody
  type?: string
  /** What a service's own `fetch` is given, unless that is bytes. */
  original?: string | URLSearchParams | FormData | Blob | StreamedBody
}

const BOUNDARY_START = 'arkme-'
const NO_BODY: Body = {}

export function readBody({ json, body }: api.Http): Body {
  if (body === undefined || body === null) {
    if (json === undefined) return NO_BODY
    const content = stringify(json)
    return { content, type: 'application/json', original: content }
  }
  if (json !== undefined) throw new TypeError('json and body cannot both be given')
  const read = bodyFrom(body)
  if (read !== undefined) return read
  throw wrongType(
    'body',
    'a string, Uint8Array, URLSearchParams, FormData or Blob (for an object, use json)',
    kindOf(body),
  )
}

/** Whether `body` can be sent as it is, and sent again. */
export function isWholeBody(body: unknown): boolean {
  if (typeof body === 'string' || ArrayBuffer.isView(body) || isAnyArrayBuffer(body)) return true
  return body instanceof URLSearchParams || body instanceof Blob || isForm(body)
}

/** By tag, so that the FormData of the undici package counts too. */
export function isForm(body: unknown): body is FormData {
  return (body as { [Symbol.toStringTag]?: string } | undefined)?.[Symbol.toStringTag] === 'FormData'
}

function bodyFrom(body: unknown): Body | undefined {
  if (typeof body === 'string') return { content: body, type: 'text/plain;charset=UTF-8', original: body }
  if (ArrayBuffer.isView(body)) return { content: new Uint8Array(body.buffer, body.byteOffset, body.byteLength) }
  if (isAnyArrayBuffer(body)) return { content: new Uint8Array(body) }
  if (body instanceof URLSearchParams) {
    const original = new URLSearchParams(body)
    return { content: original.toString(), type: 'application/x-www-form-urlencoded;charset=UTF-8', original }
  }
  if (isForm(body)) return { ...multipart(body), original: body }
  if (body instanceof Blob) return { upload: body, type: body.type || undefined, original: body }
  return body instanceof StreamedBody ? { upload: body, original: body } : undefined
}

export function isOwnFormType(type: string | null): boolean {
  return type?.startsWith(`multipart/form-data; boundary=${BOUNDARY_START}`) === true
}

/**
 * The HTML standard's multipart/form-data, which refers to the files without reading them. `Response` can
 * encode a form, but gives neither its length nor a second reading of it.
 */
function multipart(form: FormData): Body {
  const fields = [...form]
  const hasFiles = fields.some(([, value]) => typeof value !== 'string')
  const boundary = `${BOUNDARY_START}${hasFiles ? crypto.randomUUID() : digestOf(JSON.stringify(fields))}`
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
