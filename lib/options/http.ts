// Reads and checks the options that all HTTP calls share.

import type * as api from '../../index.js'
import type { Terms } from '../calls/call.js'
import type { Attempt } from '../calls/context.js'
import type { Core } from '../calls/core.js'
import { type Body, readBody } from '../http/body.js'
import { Flag, Form, NONE } from '../seam/kinds.js'
import type { HttpTerms } from '../seam/terms.js'
import { BIG_INTEGERS, type CallOptions, findLane, FORMATS, readCall } from './call.js'
import { checkChoice, checkCount, checkFunction, checkText, isPlainObject, kindOf, wrongType } from './check.js'
import { headerPairs } from './headers.js'

export const HTTP_OPTIONS = [
  'url',
  'method',
  'query',
  'headers',
  'json',
  'body',
  'maxBytes',
  'redirect',
  'onUploadProgress',
]
const REDIRECTS = ['follow', 'error']
const MATCHES = ['request', 'key']
const WHOLE_MAX_BYTES = 64 << 20

type HttpOptions = CallOptions & api.Http & api.Decoded & api.Progress

interface HttpDetail {
  upload: Body['upload']
  original: Body['original']
  decode: api.Decoded['decode']
  onProgress: api.Progress['onProgress']
  onUploadProgress: api.Http['onUploadProgress']
}

export type HttpCallTerms = Terms<HttpDetail> & { readonly http: HttpTerms }

export function readHttpCall(
  core: Core,
  options: HttpOptions,
  form: Form,
  flags: number,
  outer?: Attempt,
  to?: string,
): HttpCallTerms {
  if (form === Form.Request || form === Form.Download) findLane(core, 'lane', options.lane)
  const isReadWhole = form === Form.Request || (form === Form.Fetch && options.key !== undefined)
  const { content, upload, type, original } = readBody(options)
  const http: HttpTerms = {
    url: readUrl(options.url),
    query: options.query === undefined ? undefined : readQuery(options.query),
    method: checkText('method', options.method),
    headers: options.headers === undefined ? undefined : headerPairs('headers', options.headers),
    content,
    type,
    uploadLength: upload?.size ?? NONE,
    to,
    maxBytes: checkCount('maxBytes', options.maxBytes, 0) ?? (isReadWhole ? WHOLE_MAX_BYTES : Infinity),
    format: checkChoice('as', options.as, FORMATS),
    bigIntegers: checkChoice('bigIntegers', options.bigIntegers, BIG_INTEGERS),
  }
  const decode = checkFunction('decode', options.decode)
  const onProgress = checkFunction('onProgress', options.onProgress)
  if (onProgress !== undefined) flags |= Flag.Progress
  const onUploadProgress = checkFunction('onUploadProgress', options.onUploadProgress)
  if (onUploadProgress !== undefined) flags |= Flag.UploadProgress
  if (checkChoice('redirect', options.redirect, REDIRECTS) === 1) flags |= Flag.RedirectError
  if (checkChoice('match', options.match, MATCHES) === 1) flags |= Flag.MatchKey
  const detail = { upload, original, decode, onProgress, onUploadProgress }
  return readCall(core, options, form, flags, outer, detail, http) as HttpCallTerms
}

function readUrl(url: unknown): string {
  if (typeof url === 'string') return url
  if (url instanceof URL) return url.href
  throw wrongType('url', 'a string or a URL', kindOf(url))
}

function readQuery(query: unknown): string {
  if (query instanceof URLSearchParams) return query.toString()
  if (!isPlainObject(query)) throw wrongType('query', 'a plain object or URLSearchParams', kindOf(query))
  const params = new URLSearchParams()
  for (const name of Object.keys(query)) {
    const value = query[name]
    for (const item of Array.isArray(value) ? value : [value]) {
      if (item !== undefined && item !== null) params.append(name, queryText(item))
    }
  }
  return params.toString()
}

function queryText(value: unknown): string {
  if (typeof value !== 'object' && typeof value !== 'function' && typeof value !== 'symbol') return String(value)
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString()
  if (value instanceof URL) return value.href
  throw wrongType(
    'each value in query',
    'a string, number, bigint, boolean, Date or URL, or an array of them',
    kindOf(value),
  )
}
