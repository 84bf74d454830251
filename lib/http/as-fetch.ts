import type * as api from '../../index.js'
import type { Core } from '../calls/core.js'
import { CoordinatorError, HttpError } from '../errors.js'
import { readCall } from '../options/call.js'
import { checkChoice, checkSignal, OptionNames } from '../options/check.js'
import { readHttpCall } from '../options/http.js'
import { Flag, Form } from '../seam/kinds.js'
import { bodyFrom } from './body.js'
import { redirectedTo, replyHeaders, statusTextOf } from './headers.js'
import { failedReplies, openStream } from './stream.js'

const DEFAULTS = new OptionNames(['lane', 'service', 'scope', 'priority'])
const REDIRECTS = ['follow', 'error', 'manual']
const BODILESS_STATUSES = [101, 103, 204, 205, 304]

export function asFetch(core: Core, given: api.FetchDefaults): typeof fetch {
  DEFAULTS.check('the defaults of asFetch', given)
  const { lane, service, scope, priority } = given
  // Read now, so that a bad default shows here and not on first use.
  const { scope: choice } = readCall(core, { lane, service, scope, priority }, Form.Fetch, 0, undefined, undefined)
  // An SDK retries by itself, and a retry made after a login must not go out as the next user.
  const credentials = typeof scope === 'object' ? 0 : Flag.NoCredentials

  return async (input, init) => {
    const base = typeof input === 'object' && input !== null && 'url' in input ? input : undefined
    const url = base?.url ?? String(input)
    const method = init?.method ?? base?.method ?? 'GET'
    const headers = init?.headers === undefined ? base?.headers : new Headers(init.headers)
    const signal = init?.signal === undefined ? base?.signal : (init.signal ?? undefined)
    const mode = REDIRECTS[checkChoice('redirect', init?.redirect ?? base?.redirect, REDIRECTS)]
    const redirect = mode === 'error' ? mode : undefined

    let body: unknown = init?.body ?? base?.body ?? undefined
    if (body !== undefined && bodyFrom(body) === undefined) {
      // A stream can be read only once, and a refresh or a redirect may need the body again.
      const [epoch, name] = [core.scopes.epoch, core.scopes.nameOf({ scope: choice, outer: undefined })]
      body = await readWhole(body as ReadableStream, checkSignal(signal))
      const ended = epoch.errorSince(name, false)
      if (ended !== undefined) throw ended
    }

    const present = (status: number, head: string, content: ReadableStream<Uint8Array> | Uint8Array | undefined) => {
      const isBodiless = BODILESS_STATUSES.includes(status) || method.toUpperCase() === 'HEAD'
      return makeResponse(url, status, head, isBodiless ? undefined : content)
    }
    const options = { lane, service, scope, priority, url, method, headers, signal, redirect, body } as api.Stream
    try {
      const flags = credentials | (mode === 'manual' ? Flag.RedirectManual : 0)
      return await openStream(readHttpCall(core, options, Form.Fetch, flags), present)
    } catch (error) {
      const failed = error instanceof HttpError && failedReplies.get(error)
      if (!failed) throw error
      return present(error.status, failed.head, failed.bytes ?? lostBody())
    }
  }
}

function lostBody(): ReadableStream<Uint8Array> {
  const error = new CoordinatorError('ERR_NETWORK', 'the body of this error reply broke off, or was too large or slow')
  return new ReadableStream({ start: (controller) => controller.error(error) })
}

function readWhole(body: ReadableStream, signal: AbortSignal | undefined): Promise<ArrayBuffer> {
  const abortable = new Response(body).body!.pipeThrough(new TransformStream(), { signal })
  return new Response(abortable).arrayBuffer()
}

function makeResponse(
  url: string,
  status: number,
  head: string,
  body: ReadableStream | Uint8Array | undefined,
): Response {
  const statusText = statusTextOf(head)
  const allowed = status >= 200 && status <= 599 ? status : 599
  const response = new Response(body, { status: allowed, statusText, headers: replyHeaders(head) })
  const redirected = redirectedTo(head)
  return withOrigin(response, status, redirected || url, redirected !== '')
}

/** The constructor of `Response` cannot set these (nor a status such as 999), and `clone` does not know of them. */
function withOrigin(response: Response, status: number, url: string, redirected: boolean): Response {
  return Object.defineProperties(response, {
    status: { value: status },
    url: { value: url },
    redirected: { value: redirected },
    clone: { value: () => withOrigin(Response.prototype.clone.call(response), status, url, redirected) },
  })
}
