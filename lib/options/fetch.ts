// Reads and checks the options of `asFetch`, and puts them together with one request.

import type * as api from '../../index.js'
import type { Core } from '../calls/core.js'
import type { FetchRequest } from '../http/fetch/request.js'
import { Flag, Form } from '../seam/kinds.js'
import { CACHED_OPTIONS, CALL_OPTIONS } from './call.js'
import { kindOf, OptionNames, wrongType } from './check.js'
import { type HttpCallTerms, readHttpCall } from './http.js'

const KEYED_OPTIONS = [...CACHED_OPTIONS, 'match']
const NAMES = [...CALL_OPTIONS.filter((name) => name !== 'signal'), ...KEYED_OPTIONS, 'maxBytes', 'onUploadProgress']
const OPTIONS = new OptionNames(NAMES)

/** Gives a copy, which the host cannot change any more. */
export function checkFetchOptions(core: Core, owner: string, given: api.FetchOptions): api.FetchOptions {
  if (given instanceof Promise) {
    given.catch(() => {})
    throw wrongType(owner, 'an object, given at once', kindOf(given))
  }
  OPTIONS.check(owner, given)
  const options = pick(given, NAMES)
  readHttpCall(core, { ...options, url: '' }, Form.Fetch, 0)
  return options
}

export function withoutKey(options: api.FetchOptions): api.FetchOptions {
  const names = Object.keys(options).filter((name) => !KEYED_OPTIONS.includes(name))
  return pick(options, names)
}

function pick(options: api.FetchOptions, names: string[]): api.FetchOptions {
  const entries = names.map((name) => [name, options[name as keyof api.FetchOptions]])
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined))
}

export function readFetchCall(core: Core, options: api.FetchOptions, request: FetchRequest): HttpCallTerms {
  const { url, method, headers, body, signal, redirect, cache } = request
  // An SDK retries by itself, and a retry made after a login must not go out as the next user.
  let flags = typeof options.scope === 'object' ? 0 : Flag.NoCredentials
  if (redirect !== 'follow') flags |= redirect === 'error' ? Flag.RedirectError : Flag.RedirectManual
  if (cache === 'no-cache') flags |= Flag.CacheRevalidate | Flag.Fresh
  if (cache === 'reload' || cache === 'no-store') flags |= Flag.CacheBypass | Flag.Fresh
  if (cache === 'force-cache' || cache === 'only-if-cached') flags |= Flag.CacheAnyAge
  if (options.maxBytes === undefined) flags |= Flag.DefaultMaxBytes
  return readHttpCall(
    core,
    { url, method, headers, body: body as api.Http['body'], signal, ...options },
    Form.Fetch,
    flags,
  )
}
