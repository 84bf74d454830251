// Sends the same generated requests and replies through `asFetch` and through Node's own `fetch`.

import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { openCoordinator } from '../support/coordinator.mjs'
import { argumentsOf, generatePlans, replyOf } from '../support/fetch-cases.mjs'
import { serve } from '../support/server.mjs'

const SEED = Number(process.env.SEED ?? 1)
const CASES = 480
/** Node's fetch never ends on some broken replies. */
const PATIENCE = 3_000

/** The oddities on which the two may differ, and how the row of docs/sdks.md that gives the reason begins. */
const LISTED = {
  'lower-case patch': 'The method',
  'empty query': 'An empty query',
  'empty body': '`content-length`',
  'wrong content-length': '`content-length`',
  'transfer-encoding header': '`transfer-encoding`',
  'stream without duplex': 'A stream as the body',
  'stream in a Request': 'A body inside a `Request`',
  'stream sent twice': 'A redirect that needs the body again',
  'bytes sent twice': 'A redirect that needs the body again',
  'form sent twice': 'A redirect that needs the body again',
  'redirect to another origin': 'A redirect to another origin',
  referrer: '`referrer`',
  'only-if-cached': "`cache: 'only-if-cached'`",
  'status 407': 'Status 407',
  'folded header': 'Sloppy or large reply headers',
  'header without a colon': 'Sloppy or large reply headers',
  'space after a value': 'Sloppy or large reply headers',
  'large header': 'Sloppy or large reply headers',
  'unfinished chunks': 'A body that is cut short',
  'short gzip': 'A body that is cut short',
  'broken gzip': 'A body that cannot be unpacked',
}

/** What each client adds of its own accord, unless the request has it. */
const DEFAULT_HEADERS = ['user-agent', 'accept-encoding', 'accept-language', 'sec-fetch-mode', 'connection']

const digest = (bytes) => `${bytes.length}:${createHash('sha1').update(bytes).digest('hex')}`
const describeError = ({ name, message }) =>
  /^(fetch failed|terminated)$/.test(message) ? `${name}: ${message}` : name

function describeHit({ method, url, headers: all, body }, plan) {
  const isDefault = (name) => DEFAULT_HEADERS.includes(name) && !plan.headers.some(([own]) => own === name)
  const headers = Object.fromEntries(Object.entries(all).filter(([name]) => !isDefault(name)))
  if (plan.body !== 'form' || body.length === 0) return { method, url, headers, body: digest(body) }
  // Each client draws its own boundary.
  const [, boundary] = /^--(.*)\r\n/.exec(body.toString('latin1'))
  headers['content-type'] = headers['content-type'].replace(boundary, '')
  headers['content-length'] = Number(headers['content-length']) === body.length
  return { method, url, headers, body: digest(body.toString('latin1').replaceAll(boundary, '').trimEnd()) }
}

async function describeOutcome(send) {
  try {
    const response = await send()
    const { status, statusText, ok, url, redirected, type, headers } = response
    const body = response.body && (await response.arrayBuffer().then((all) => digest(Buffer.from(all)), describeError))
    return { status, statusText, ok, url, redirected, type, headers: [...headers], body }
  } catch (error) {
    return { error: describeError(error) }
  }
}

test("asFetch differs from Node's fetch only where the docs say so", async (t) => {
  let plan
  let seen
  const handle = (hit) => {
    seen.push(describeHit(hit, plan))
    hit.req.socket.end(replyOf(plan, hit, far.url))
  }
  const [near, far] = [await serve(t, handle), await serve(t, handle)]
  const coord = openCoordinator(t)
  const observe = async (fetch) => {
    seen = []
    const outcome = await Promise.race([
      describeOutcome(() => fetch(...argumentsOf(plan, near.url))),
      setTimeout(PATIENCE, { error: 'no end' }, { ref: false }),
    ])
    return { ...outcome, seen }
  }

  const differing = new Map()
  for (plan of generatePlans(SEED, CASES)) {
    const [theirs, ours] = [await observe(fetch), await observe(coord.asFetch())]
    if (isDeepStrictEqual(ours, theirs)) continue
    if (!(plan.oddity in LISTED)) assert.deepEqual({ plan, ...ours }, { plan, ...theirs })
    differing.set(plan.oddity, (differing.get(plan.oddity) ?? 0) + 1)
  }
  const count = [...differing.values()].reduce((sum, each) => sum + each, 0)
  t.diagnostic(`${CASES - count} of ${CASES} agree; the others have: ${[...differing.keys()].join(', ')}`)
})

test('each difference that the comparison allows has its row in the docs', () => {
  const page = readFileSync(new URL('../../docs/sdks.md', import.meta.url), 'utf8')
  for (const row of Object.values(LISTED)) assert.ok(page.includes(`\n| ${row}`), row)
})
