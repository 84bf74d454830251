// Stands in for a chat service on the internet. Its archive is slow.

import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

const ARCHIVE_MILLIS = 2_000
const MAX_MESSAGES = 200

export async function startApi() {
  const authorization = `Bearer ${randomUUID()}`
  let messages = []

  async function answer(request, response) {
    if (request.headers.authorization !== authorization) return response.writeHead(401).end()
    const reply = (data) => response.setHeader('content-type', 'application/json').end(JSON.stringify(data))
    if (request.url.startsWith('/archive')) return setTimeout(reply, ARCHIVE_MILLIS, [])
    if (request.method === 'POST') {
      const message = { ...(await json(request)), at: Date.now() }
      messages = [...messages, message].slice(-MAX_MESSAGES)
    }
    reply(messages)
  }

  const server = createServer((request, response) => answer(request, response).catch(() => response.destroy()))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { url: `http://127.0.0.1:${server.address().port}`, authorization }
}
