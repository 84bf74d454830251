import { CoordinatorError } from '../../errors.js'
import { isRedirected, replyHeaders, statusTextOf, urlOf } from '../headers.js'

const BODILESS_STATUSES = [101, 103, 204, 205, 304]
/** What Node's `fetch` reports as a `TypeError`. A refusal of the coordinator's own stays as it is. */
const NETWORK_CODES = ['ERR_NETWORK', 'ERR_REDIRECT', 'ERR_TIMEOUT', 'ERR_DECODE', 'ERR_FILE']

export function makeResponse(status: number, head: string, body: ReadableStream | undefined): Response {
  const response = new Response(BODILESS_STATUSES.includes(status) ? undefined : body, {
    status: status >= 200 && status <= 599 ? status : 599,
    statusText: statusTextOf(head),
    headers: replyHeaders(head),
  })
  return withOrigin(response, status, urlOf(head), isRedirected(head))
}

/** The constructor of `Response` cannot set these (nor a status such as 999), and `clone` does not know of them. */
function withOrigin(response: Response, status: number, url: string, redirected: boolean): Response {
  return Object.defineProperties(response, {
    type: { value: 'basic' },
    status: { value: status },
    url: { value: url },
    redirected: { value: redirected },
    clone: { value: () => withOrigin(Response.prototype.clone.call(response), status, url, redirected) },
  })
}

/** Clients tell a failure of the network by that class and those messages, and retry it. */
export function asFetchError(error: unknown, message: 'fetch failed' | 'terminated'): unknown {
  if (!(error instanceof CoordinatorError && NETWORK_CODES.includes(error.code))) return error
  return Object.assign(new TypeError(message, { cause: error }), { code: error.code, sent: error.sent })
}
