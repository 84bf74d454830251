// Reads the two arguments of `fetch`. Making a `Request` of them would cost more than the rest of a small call.

import type * as api from '../../../index.js'
import { checkChoice, checkSignal } from '../../options/check.js'
import { isWholeBody } from '../body.js'
import { StreamedBody } from '../streamed-body.js'

const REDIRECTS = ['follow', 'error', 'manual'] as const
const CACHE_MODES = ['default', 'no-store', 'reload', 'no-cache', 'force-cache', 'only-if-cached'] as const
const TEXT_TYPE = /^(?:text\/|application\/(?:[^;]*json|x-www-form-urlencoded|graphql))/i

export interface FetchRequest {
  url: string
  method: string
  headers: Headers | undefined
  body: unknown
  /** The body of a `Request`. That hides its length, which many servers need, so it is read before it is sent. */
  unread: ReadableStream | undefined
  signal: AbortSignal | undefined
  redirect: (typeof REDIRECTS)[number]
  cache: (typeof CACHE_MODES)[number]
  integrity: string
  mayShare: boolean
}

export function readRequest(input: unknown, init: (RequestInit & { cache?: string }) | undefined): FetchRequest {
  // By its shape, so that the Request of the undici package counts too.
  const base = typeof input === 'object' && input !== null && 'url' in input ? (input as Request) : undefined
  const headers = init?.headers === undefined ? base?.headers : new Headers(init.headers)
  const redirect = REDIRECTS[checkChoice('redirect', init?.redirect ?? base?.redirect, REDIRECTS)] ?? 'follow'
  const cache = CACHE_MODES[checkChoice('cache', init?.cache ?? base?.cache, CACHE_MODES)] ?? 'default'
  const signal = checkSignal(init?.signal === undefined ? base?.signal : init.signal)
  const body = readBody(init?.body ?? undefined, headers)
  return {
    url: base?.url ?? String(input),
    method: String(init?.method ?? base?.method ?? 'GET'),
    headers,
    body,
    unread: body === undefined ? (base?.body ?? undefined) : undefined,
    signal,
    redirect,
    cache,
    integrity: String(init?.integrity ?? base?.integrity ?? ''),
    mayShare: cache !== 'no-store' && !(body instanceof StreamedBody),
  }
}

function readBody(body: unknown, headers: Headers | undefined): unknown {
  if (body === undefined || isWholeBody(body)) return body
  if (typeof body !== 'object' || !(Symbol.asyncIterator in body!)) return `${body}`
  const length = headers?.get('content-length') ?? ''
  return new StreamedBody(new Response(body as ReadableStream).body!, /^\d+$/.test(length) ? Number(length) : Infinity)
}

export async function readWhole(body: ReadableStream, signal: AbortSignal | undefined): Promise<Uint8Array> {
  // Cancelling the body of a `Request` that holds a form is an unhandled rejection in Node 24.
  const abortable = new Response(body).body!.pipeThrough(new TransformStream(), { signal, preventCancel: true })
  return new Uint8Array(await new Response(abortable).arrayBuffer())
}

/** What the function form of `asFetch` is shown. */
export function describeRequest({ method, url, headers: given, body, unread }: FetchRequest): api.FetchRequest {
  const headers = new Headers(given)
  const described = { method: method.toUpperCase(), url: new URL(url), headers }
  if (typeof body === 'string') return { ...described, body }
  // A `Request` has turned its string into bytes.
  const wasText = unread !== undefined && TEXT_TYPE.test(headers.get('content-type') ?? '')
  return wasText ? { ...described, body: new TextDecoder().decode(body as Uint8Array) } : described
}
