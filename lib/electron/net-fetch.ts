// A `fetch` on Electron's `net.request`. Electron's own `net.fetch` cannot hand a redirect back, does not say where it
// ended up, and holds a whole upload in memory.

import type { CacheMode, Net, NetFetchOptions } from '../../electron.js'
import { checkChoice, OptionNames, requireFunction } from '../options/check.js'
import { NetExchange } from './exchange.js'
import { readUpload } from './upload.js'

const OPTIONS = new OptionNames(['session', 'credentials', 'cache'])
const CREDENTIALS = ['omit', 'include']
const CACHE_MODES = ['default', 'no-store', 'reload', 'no-cache', 'force-cache', 'only-if-cached']

/** Chromium sets these itself, and fails a request that has one. */
const RESERVED_HEADER = /^(content-length|host|trailer|te|upgrade|cookie2|keep-alive|transfer-encoding|connection)$/

export function netFetch<Session>(net: Net<Session>, options: NetFetchOptions<Session> = {}) {
  requireFunction('net.request', net?.request)
  OPTIONS.check('the options of netFetch', options)
  const { session, credentials = 'omit', cache = 'no-store' } = options
  checkChoice('credentials', credentials, CREDENTIALS)
  checkChoice('cache', cache, CACHE_MODES)

  return async (url: string | URL, init: RequestInit & { cache?: CacheMode } = {}): Promise<Response> => {
    const { method = 'GET', signal } = init
    const headers = new Headers(init.headers)
    const upload = await readUpload(init.body, headers)
    signal?.throwIfAborted()
    const request = net.request({
      method,
      url: String(url),
      redirect: 'manual',
      credentials: init.credentials ?? credentials,
      cache: init.cache ?? cache,
      ...(session && { session }),
    })
    for (const [name, value] of headers) if (!RESERVED_HEADER.test(name)) request.setHeader(name, value)
    const exchange = new NetExchange(request, String(url), signal ?? undefined)
    void exchange.send(upload)
    return exchange.response
  }
}
