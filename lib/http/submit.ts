// Checks the options that all HTTP calls share, and submits the call.

import type * as api from '../../index.js'
import { Flag, type Form, Slot } from '../addon.js'
import { type CallOptions, findLane, type Outer, postCall, refuseAborted } from '../call-options.js'
import type { Call } from '../call.js'
import { checkChoice, checkCount, checkSignal, checkText, isPlainObject, kindOf, wrongType } from '../options/check.js'
import type { Driver } from '../driver.js'
import type { ScopeName } from '../endings.js'
import { addon, NONE, numbers } from '../mailbox.js'
import { inChunks, readBody } from './body.js'
import type { Exchange } from './exchange.js'
import { headerPairs } from './headers.js'

export const HTTP_OPTIONS = ['url', 'method', 'query', 'headers', 'json', 'body', 'maxBytes', 'redirect']
export const DEFAULT_TIMEOUT = 30_000
const REDIRECTS = ['follow', 'error']
const NO_HOOKS: api.Service = {}

type HttpOptions = CallOptions & api.Http & api.Decoded & api.Progress

/** What the method decides about its calls. */
export interface Terms {
  form: Form
  flags: number
  timeout: number
  maxBytes: number
  needsLane: boolean
  isTransfer?: boolean
  to?: string
  outer?: Outer
}

/** A call as it was submitted. Its options are read beforehand, as no getter may run until it is followed. */
export interface Submitted {
  driver: Driver
  scope: ScopeName
  signal: AbortSignal | undefined
  maxBytes: number
  upload: Blob | undefined
  to: string | undefined
  label: string | undefined
  isKeyed: boolean
  isCopied: boolean
  onProgress: api.Progress['onProgress']
  // The call's own, or else its service's.
  decode: api.Decoded['decode']
  classify: api.Call['classify']
  fetch: api.Service['fetch']
}

export function submitHttp<T, C extends Call>(
  driver: Driver,
  options: HttpOptions,
  terms: Terms,
  Caller: new (submitted: Submitted) => C,
  makeWork: (submitted: Submitted, call: C) => Exchange,
): Promise<T> {
  if (terms.needsLane) findLane(driver, 'lane', options.lane)
  const signal = checkSignal(options.signal)
  const url = readUrl(options.url)
  const query = options.query === undefined ? undefined : readQuery(options.query)
  const method = checkText('method', options.method)
  const headers = options.headers === undefined ? undefined : headerPairs('headers', options.headers)
  const { content, upload, type } = terms.isTransfer ? inChunks(readBody(options)) : readBody(options)
  const uploadLength = upload?.size ?? NONE
  const maxBytes = checkCount('maxBytes', options.maxBytes, 0) ?? terms.maxBytes
  const flags = terms.flags | (checkChoice('redirect', options.redirect, REDIRECTS) === 1 ? Flag.RedirectError : 0)
  const { label, key, copy, onProgress, decode, classify } = options
  const scope = postCall(driver, options, terms.form, flags, terms.timeout, terms.outer)
  if (signal?.aborted) return refuseAborted(driver, options)

  numbers[Slot.MaxBytes] = maxBytes
  numbers[Slot.UploadLength] = uploadLength
  const outcome = driver.call(addon.submitHttp, url, query, method, headers, content, type, terms.to)
  const index = numbers[Slot.Service]! | 0
  const service = (index === NONE ? undefined : driver.services[index]) ?? NO_HOOKS
  const submitted: Submitted = {
    driver,
    scope,
    signal,
    maxBytes,
    upload,
    to: terms.to,
    label,
    isKeyed: key !== undefined,
    isCopied: copy !== false,
    onProgress,
    decode: decode ?? service.decode,
    classify: classify ?? service.classify,
    fetch: service.fetch,
  }
  const call = new Caller(submitted)
  const promise = call.promise<T>()
  driver.follow(outcome, call, driver.needsWork(outcome) ? makeWork(submitted, call) : undefined)
  return promise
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
