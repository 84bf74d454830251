// One entry of each kind, as the folders in `disk/fixtures` hold them.

import assert from 'node:assert/strict'
import { Coordinator } from 'arkme-coordinator'
import { KEY } from './disk.mjs'

const KEPT = { lane: 'interactive-read', ttl: 100 * 365 * 86_400_000, persist: true }
const PHOTO = Buffer.alloc(10_000, 'photo')
const REPLIES = {
  '/json': ['{"id":9007199254740993,"name":"é"}', 'application/json'],
  '/text': ['plain é', 'text/plain; charset=utf-8'],
  '/bytes': [PHOTO, 'image/png'],
  '/empty': [null, 'text/plain'],
}
const baseUrl = 'https://api.example.com'

export const OPTIONS = { services: { api: { baseUrl, headers: { 'x-app': '1' }, fetch: () => assert.fail('a miss') } } }

const reply = (url, stored, call) => ({
  stored,
  read: async (coord, _, more) =>
    (await coord.request({ ...KEPT, service: 'api', key: ['reply', { url }], url, ...call, ...more })).data,
})
const value = (key, stored, call) => ({
  stored,
  read: (coord, value) => coord.run({ ...KEPT, key, operation: () => value, ...call }),
})

/** `read(coord, value)` gives what is stored, or else stores `value`. */
export const ENTRIES = {
  json: reply('/json', { id: 9007199254740993n, name: 'é' }, { query: { b: 1, a: 2 }, headers: { 'x-own': '1' } }),
  text: reply('/text', 'plain é', { json: { long: 'body '.repeat(100), a: 1 } }),
  bytes: reply('/bytes', PHOTO, { as: 'bytes', match: 'key', lane: 'image' }),
  empty: reply('/empty', undefined),
  fetch: {
    stored: 'plain é',
    read: async (coord) => (await coord.asFetch({ ...KEPT, key: 'sdk' })(`${baseUrl}/text`)).text(),
  },
  value: value(['every part', -1.5, 2n, true, null, new Set(['é'])], { at: new Date(0), map: new Map([[1, PHOTO]]) }),
  public: value('shared', 'for all', { scope: 'public', ttl: Infinity }),
  invalidated: value('invalidated', 'gone'),
  composite: {
    stored: 'whole',
    read: (coord, value) =>
      coord.run({
        ...KEPT,
        lane: undefined,
        key: 'whole',
        operation: ({ run }) => run({ key: 'part', operation: () => value }),
      }),
  },
  member: {
    stored: { id: 7 },
    read: (coord, value) =>
      coord.batch({ key: 'user', ttl: KEPT.ttl, persist: true, load: () => new Map([[7, value]]) }).get(7),
  },
}

/** Writes them all to a new folder, dated 2020. */
export async function stock(path) {
  const fetch = async (url) => {
    const [body, type] = REPLIES[new URL(url).pathname]
    const response = new Response(body, { headers: { 'content-type': type, etag: '"v1"' } })
    return Object.defineProperty(response, 'url', { value: url })
  }
  const services = { api: { ...OPTIONS.services.api, fetch } }
  const coord = new Coordinator({ services, disk: { path, key: KEY }, clock: () => Date.UTC(2020, 0, 1) })
  coord.login('ann')
  for (const { read, stored } of Object.values(ENTRIES)) await read(coord, stored)
  await coord.flush()
  coord.invalidate('invalidated')
  coord.close()
}
