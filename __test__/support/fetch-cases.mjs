// Requests and replies for the comparison with Node's fetch. A case is ordinary but for one oddity at most, so that a
// known difference cannot hide another.

import { createHash } from 'node:crypto'
import { Readable } from 'node:stream'
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib'
import fc from 'fast-check'

const streamOf = (bytes) => new Blob([bytes]).stream()
const sri = (algorithm, bytes) => `${algorithm}-${createHash(algorithm).update(bytes).digest('base64')}`

function formOf(bytes) {
  const form = new FormData()
  form.append('a "name"', 'é\nb')
  form.append('file', new Blob([bytes], { type: 'image/png' }), 'a é.png')
  return form
}

const BODIES = {
  none: () => undefined,
  string: (bytes) => bytes.toString('latin1'),
  view: (bytes) => new DataView(Uint8Array.from([0, ...bytes]).buffer, 1),
  buffer: (bytes) => Uint8Array.from(bytes).buffer,
  params: (bytes) => new URLSearchParams({ q: bytes.toString('latin1') }),
  blob: (bytes) => new Blob([bytes], { type: 'a/b' }),
  form: formOf,
  object: () => ({ toString: () => 'an object' }),
  stream: streamOf,
  readable: (bytes) => Readable.from([bytes, Buffer.from('end')]),
}
const CODINGS = {
  '': (bytes) => bytes,
  identity: (bytes) => bytes,
  unknown: (bytes) => bytes,
  gzip: gzipSync,
  'X-GZip': gzipSync,
  deflate: deflateSync,
  br: brotliCompressSync,
  'deflate, gzip': (bytes) => gzipSync(deflateSync(bytes)),
}
const REQUEST_HEADERS = [
  ['Accept', 'a/b'],
  ['content-type', 'x/y'],
  ['x-twice', ' one '],
  ['X-Twice', 'two'],
  ['x-latin', 'é'],
  ['x-empty', ''],
  ['authorization', 'Bearer a'],
  ['cookie', 'a=1'],
  ['if-none-match', '"1"'],
  ['range', 'bytes=0-'],
  ['cache-control', 'max-age=5'],
  ['user-agent', 'sdk/1'],
]
const REPLY_HEADERS = [
  'Content-Type: application/json',
  'content-type: text/plain; charset=gbk',
  'Set-Cookie: a=1',
  'Set-Cookie: b=2; Expires=Wed, 21 Oct 2015 07:28:00 GMT',
  'X-Twice: one',
  'x-twice:\ttwo',
  'X-Empty:',
  'X-Latin: é',
  'ETag: W/"1"',
  'Retry-After: 1',
]

const post = (plan, body) => Object.assign(plan, { method: 'POST', body, isWrapped: false })
const withReply = (plan) => Object.assign(plan, { method: 'POST', status: 200 })
const redirected = (plan, redirect, location) => Object.assign(plan, { redirect, location, body: 'none', init: {} })

/** Each changes a plan. */
export const ODDITIES = {
  'lower-case get': (plan) => Object.assign(plan, { method: 'get', body: 'none' }),
  'lower-case patch': (plan) => (plan.method = 'patch'),
  'forbidden method': (plan) => (plan.method = 'TRACE'),
  'GET with a body': (plan) => Object.assign(plan, { method: 'GET', body: 'string' }),
  'empty query': (plan) => (plan.path = '/a?'),
  'empty body': (plan) => Object.assign(plan, { method: 'DELETE', body: 'string', sent: Buffer.alloc(0) }),
  'bad header name': (plan) => plan.headers.push(['a b', '1']),
  'bad header value': (plan) => plan.headers.push(['x-bad', '中']),
  'host header': (plan) => plan.headers.push(['host', 'localhost']),
  'transfer-encoding header': (plan) => plan.headers.push(['transfer-encoding', 'chunked']),
  'wrong content-length': (plan) => post(plan, 'object').headers.push(['content-length', '99']),
  'stream with its length': (plan) => post(plan, 'stream').headers.push(['content-length', plan.sent.length]),
  'stream without duplex': (plan) => (post(plan, 'stream').init.duplex = undefined),
  'stream in a Request': (plan) => (post(plan, 'stream').isWrapped = true),
  'stream sent twice': (plan) => Object.assign(post(plan, 'stream'), { redirect: 307 }),
  'bytes sent twice': (plan) => Object.assign(post(plan, 'buffer'), { redirect: 308 }),
  'form sent twice': (plan) => Object.assign(post(plan, 'form'), { redirect: 307 }),
  referrer: (plan) => (plan.init.referrer = 'http://localhost/page'),
  'only-if-cached': (plan) => Object.assign(plan.init, { cache: 'only-if-cached', mode: 'same-origin' }),
  'unknown cache mode': (plan) => (plan.init.cache = 'never'),
  // With a form, Node 24's own fetch would throw outside the call.
  'aborted signal': (plan) => (post(plan, 'string').init.signal = AbortSignal.abort()),
  'right integrity': (plan) => (plan.init.integrity = `${sri('sha256', 'other')} ${sri('sha384', plan.content)}`),
  'wrong integrity': (plan) => (plan.init.integrity = `${sri('sha256', plan.content)} ${sri('sha512', 'other')}`),
  'unknown integrity': (plan) => (plan.init.integrity = 'md5-AAAA'),
  'redirect to another origin': (plan) => redirected(plan, 307, 'far').headers.push(['x-api-key', 'secret']),
  'redirect to nowhere': (plan) => redirected(plan, 302, ''),
  'redirect to another scheme': (plan) => redirected(plan, 302, 'data:,x'),
  'status 407': (plan) => (plan.status = 407),
  'status 999': (plan) => (plan.status = 999),
  'early hints': (plan) => (plan.before = 'HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n'),
  'HTTP/1.0': (plan) => Object.assign(plan, { version: '1.0', framing: 'close' }),
  'folded header': (plan) => plan.replyHeaders.push('X-Folded: a\r\n b'),
  'header without a colon': (plan) => plan.replyHeaders.push('nonsense'),
  'space after a value': (plan) => plan.replyHeaders.push('X-Padded: a  '),
  'large header': (plan) => plan.replyHeaders.push(`X-Large: ${'a'.repeat(20_000)}`),
  'two lengths': (plan) =>
    Object.assign(withReply(plan), { framing: 'length' }).replyHeaders.push('Content-Length: 1234567'),
  'empty reply': (plan) => (plan.content = ''),
  'no reply': (plan) => (plan.raw = ''),
  'not HTTP': (plan) => (plan.raw = 'hello\r\n\r\n'),
  'short body': (plan) => Object.assign(withReply(plan), { framing: 'length', coding: '', content: 'abc', cut: 1 }),
  'unfinished chunks': (plan) => Object.assign(withReply(plan), { framing: 'chunked', coding: '', cut: 5 }),
  'raw deflate': (plan) => Object.assign(plan, { coding: 'deflate', encode: deflateRawSync }),
  'broken gzip': (plan) =>
    Object.assign(withReply(plan), { coding: 'gzip', encode: () => Buffer.from('this is not gzip') }),
  'short gzip': (plan) =>
    Object.assign(withReply(plan), { coding: 'gzip', encode: (all) => gzipSync(all).subarray(0, -4) }),
}

const oneOf = (values) => fc.constantFrom(...values)
const bytes = fc.tuple(fc.uint8Array({ minLength: 1, maxLength: 40 }), oneOf([1, 1, 1, 3_000])).map(repeat)

function repeat([unit, times]) {
  return Buffer.alloc(unit.length * times, unit)
}

const PLAN = fc.record({
  method: oneOf(['GET', 'GET', 'HEAD', 'POST', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']),
  path: oneOf(['/', '/a b', '/é?q=中 文', '/a/../b/./c', '/%zz', '/a?x=1&x=2#part', '//a\\b', "/{a}?'|'"]),
  headers: fc.subarray(REQUEST_HEADERS, { maxLength: 4 }),
  body: oneOf(Object.keys(BODIES)),
  sent: bytes,
  isWrapped: fc.boolean(),
  init: fc.record(
    {
      cache: oneOf(['default', 'no-store', 'reload', 'no-cache', 'force-cache']),
      redirect: oneOf(['follow', 'follow', 'manual', 'error']),
    },
    { requiredKeys: [] },
  ),
  redirect: oneOf([0, 0, 0, 0, 0, 301, 302, 303, 307, 308]),
  status: oneOf([200, 200, 200, 201, 204, 205, 206, 300, 304, 400, 401, 404, 418, 429, 500, 503]),
  reason: oneOf(['OK', '', 'Token expired']),
  replyHeaders: fc.subarray(REPLY_HEADERS, { maxLength: 4 }),
  content: bytes,
  coding: oneOf(Object.keys(CODINGS)),
  framing: oneOf(['length', 'chunked', 'close']),
})

/** Every other case has an oddity, each in turn. */
export function generatePlans(seed, count) {
  const oddities = Object.keys(ODDITIES)
  return fc.sample(PLAN, { seed, numRuns: count, unbiased: true }).map((drawn, index) => {
    const plan = {
      ...drawn,
      headers: [...drawn.headers],
      replyHeaders: [...drawn.replyHeaders],
      init: { ...drawn.init },
    }
    if (plan.method === 'GET' || plan.method === 'HEAD') plan.body = 'none'
    if (plan.body === 'stream' || plan.body === 'readable') Object.assign(plan, { isWrapped: false, redirect: 0 })
    // Sending these a second time is an oddity.
    const isSentAgain = plan.redirect > 303 || plan.method !== 'POST'
    if (['view', 'buffer', 'form'].includes(plan.body) && isSentAgain) plan.redirect = 0
    if (index % 2 === 0) return plan
    plan.oddity = oddities[(index >> 1) % oddities.length]
    plan.redirect = 0
    ODDITIES[plan.oddity](plan)
    return plan
  })
}

/** The arguments for `fetch`. */
export function argumentsOf(plan, origin) {
  const init = {
    method: plan.method,
    headers: plan.headers,
    body: BODIES[plan.body](plan.sent),
    duplex: 'half',
    ...plan.init,
  }
  return plan.isWrapped ? [new Request(origin + plan.path, init)] : [origin + plan.path, init]
}

/** All that the server writes. It closes each connection after one reply. */
export function replyOf(plan, { method, url }, farOrigin) {
  if (plan.raw !== undefined) return plan.raw
  if (plan.redirect !== 0 && !url.startsWith('/moved')) {
    const location = { far: `${farOrigin}/moved`, undefined: '/moved/../moved é#part' }[plan.location] ?? plan.location
    const lines = [`HTTP/1.1 ${plan.redirect} Moved`, 'Connection: close', 'Content-Length: 0']
    return [...lines, ...(location === '' ? [] : [`Location: ${location.replace('é', '%C3%A9')}`]), '\r\n'].join('\r\n')
  }
  let body = (plan.encode ?? CODINGS[plan.coding])(Buffer.from(plan.content)).toString('latin1')
  const hasBody = ![204, 205, 304].includes(plan.status)
  const lines = [
    `HTTP/${plan.version ?? '1.1'} ${plan.status} ${plan.reason}`,
    'Connection: close',
    ...plan.replyHeaders,
  ]
  if (plan.coding !== '') lines.push(`Content-Encoding: ${plan.coding}`)
  if (hasBody && plan.framing === 'length') lines.push(`Content-Length: ${body.length}`)
  if (hasBody && plan.framing === 'chunked') {
    lines.push('Transfer-Encoding: chunked')
    body = `${body === '' ? '' : `${body.length.toString(16)}\r\n${body}\r\n`}0\r\n\r\n`
  }
  const rest = hasBody && method !== 'HEAD' ? body.slice(0, body.length - (plan.cut ?? 0)) : ''
  return Buffer.from(`${plan.before ?? ''}${lines.join('\r\n')}\r\n\r\n${rest}`, 'latin1')
}
