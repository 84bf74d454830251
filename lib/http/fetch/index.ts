import type * as api from '../../../index.js'
import type { Core } from '../../calls/core.js'
import { checkFetchOptions, readFetchCall, withoutKey } from '../../options/fetch.js'
import type { HttpCallTerms } from '../../options/http.js'
import type { CallKind } from '../../seam/terms.js'
import { StreamedBody } from '../streamed-body.js'
import { FetchCall, NOT_SHARED } from './call.js'
import { FetchExchange } from './exchange.js'
import { checkIntegrity } from './integrity.js'
import { describeRequest, type FetchRequest, readRequest, readWhole } from './request.js'

/** Taken now, since a host may put the result of `asFetch` in its place. */
const platformFetch = globalThis.fetch
const LOCAL_SCHEMES = ['data:', 'blob:']
const READS = ['GET', 'HEAD']

const FETCH: CallKind<HttpCallTerms, FetchCall> = {
  caller: (terms) => new FetchCall(terms),
  work: (terms, service, caller) => new FetchExchange(terms, service, caller),
}

export function asFetch(core: Core, given: api.FetchOptions | api.FetchChooser): typeof fetch {
  const choose = typeof given === 'function' ? askEachTime(core, given) : chooseByMethod(core, given)

  return async (input, init) => {
    const request = readRequest(input, init ?? undefined)
    // No regular expression, since V8 aborts the process if it must compile one at the end of the stack.
    if (LOCAL_SCHEMES.includes(request.url.trimStart().slice(0, 5).toLowerCase())) return platformFetch(input, init)

    // The call belongs to the generation in which it was made, whatever it has to wait for.
    const { epoch, current } = core.scopes
    const submit = (options: api.FetchOptions) => {
      const { scope = current } = options
      const ended = epoch.errorSince(typeof scope === 'object' ? scope?.id : scope, false)
      if (ended !== undefined) throw ended
      return core.engine.submit(readFetchCall(core, options, request), FETCH) as Promise<Response>
    }

    let response: Response
    try {
      if (request.unread !== undefined) request.body = await readWhole(request.unread, request.signal)
      const options = choose(request)
      try {
        response = await submit(options)
      } catch (error) {
        if (error !== NOT_SHARED) throw error
        response = await submit(withoutKey(options))
      }
    } catch (error) {
      if (request.body instanceof StreamedBody) request.body.cancel(error)
      throw error
    }
    return request.integrity === '' ? response : checkIntegrity(response, request.integrity)
  }
}

type Choose = (request: FetchRequest) => api.FetchOptions

function chooseByMethod(core: Core, given: api.FetchOptions): Choose {
  // Checked now, so that a bad option shows here and not on first use.
  const forReads = checkFetchOptions(core, 'the options of asFetch', given)
  const forOthers = withoutKey(forReads)
  return (request) => (request.mayShare && READS.includes(request.method.toUpperCase()) ? forReads : forOthers)
}

function askEachTime(core: Core, ask: api.FetchChooser): Choose {
  return (request) => {
    const options = checkFetchOptions(core, "the result of asFetch's function", ask(describeRequest(request)))
    return request.mayShare ? options : withoutKey(options)
  }
}
