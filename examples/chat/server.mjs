// A chat server on loopback. Its API is all POST and answers `{ code, data }` inside HTTP 200, errors and throttling
// included. Avatars are plain GETs, refused with a 429. One token bucket covers both.

import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'

export const LIMIT = { perSecond: 10, burst: 15, latency: 40 }
const CHATS = 6
const MEMBERS = 16

export async function startServer() {
  const counts = { calls: 0, refused: 0, throttled: 0, refreshes: 0 }
  const accountsByToken = new Map()
  const listeners = new Set()
  const sent = new Map()
  const bucket = { tokens: LIMIT.burst, at: performance.now() }
  let overloadedUntil = 0

  function issueToken(account) {
    const token = randomUUID()
    accountsByToken.set(token, account)
    return token
  }

  function takeToken() {
    const now = performance.now()
    bucket.tokens = Math.min(LIMIT.burst, bucket.tokens + ((now - bucket.at) * LIMIT.perSecond) / 1_000)
    bucket.at = now
    if (bucket.tokens < 1) return false
    bucket.tokens--
    return true
  }

  const api = {
    '/api/token': ({ refreshToken }) => {
      counts.refreshes++
      return { token: issueToken(refreshToken.replace('refresh:', '')) }
    },
    '/api/directory': (_, account) => ({ account, chatIds: range(CHATS), memberIds: range(MEMBERS) }),
    '/api/profiles': ({ ids }) => ids.map((id) => ({ id, name: `Member ${id}` })),
    '/api/timeline': ({ chatId }) => {
      if (chatId > CHATS) return undefined
      const older = [0, 1, 2, 0, 1].map((offset) => ({ author: chatId + offset, text: 'an older message' }))
      return [...older, ...[...sent.values()].filter((message) => message.chatId === chatId)]
    },
    '/api/send': ({ messageId, chatId, text }) => {
      sent.set(messageId, { chatId, text, author: 1 })
      for (const listener of listeners) listener.write(`data: ${JSON.stringify({ chatId, text })}\n\n`)
      return { messageId }
    },
  }

  async function handle(req, res) {
    counts.calls++
    const account = accountsByToken.get(req.headers.authorization?.replace('Bearer ', ''))
    if (req.url === '/api/events' && account !== undefined) {
      listeners.add(res.on('close', () => listeners.delete(res)))
      return res.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders()
    }

    const isApi = req.method === 'POST'
    const isOverloaded = performance.now() < overloadedUntil
    const isAllowed = !isOverloaded && takeToken()
    const body = isApi ? await json(req) : undefined
    await sleep(LIMIT.latency)
    const answer = (envelope) => res.setHeader('content-type', 'application/json').end(JSON.stringify(envelope))

    if (!isAllowed && isApi && !isOverloaded) {
      counts.throttled++
      return answer({ code: 'THROTTLED', retryAfter: 500 })
    }
    if (!isAllowed) {
      counts.refused++
      return res.writeHead(429, { 'retry-after': '1' }).end()
    }
    if (account === undefined && req.url !== '/api/token') return res.writeHead(401).end()
    if (!isApi) return res.setHeader('content-type', 'image/png').end(Buffer.alloc(2_048))
    const data = api[req.url]?.(body, account)
    answer(data === undefined ? { code: 'NOT_FOUND' } : { code: 'OK', data })
  }

  const server = createServer((req, res) => handle(req, res).catch(() => res.destroy()))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    baseUrl: `http://127.0.0.1:${server.address().port}/api`,
    counts,
    /** Stands for a sign-in page. */
    signIn: (account) => ({ account, token: issueToken(account), refreshToken: `refresh:${account}` }),
    expireTokens: () => accountsByToken.clear(),
    /** Answers everything with a 429 for a while, however slowly it is asked. */
    overload: (millis) => void (overloadedUntil = performance.now() + millis),
    close: () => server.close().closeAllConnections(),
  }
}

const range = (length) => Array.from({ length }, (_, index) => index + 1)
