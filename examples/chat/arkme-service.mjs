// A chat host on the coordinator, with its default limits. It has no cache, in-flight map or retry loop of its own.

import { randomUUID } from 'node:crypto'
import { Coordinator } from 'arkme-coordinator'
import { readEvents, unwrap } from './protocol.mjs'

const CHAT = { service: 'chat', retry: 3 }
const bearer = (token) => ({ authorization: `Bearer ${token}` })

export class ArkmeService {
  #coord
  #profiles

  constructor(baseUrl) {
    this.#coord = new Coordinator({
      services: {
        chat: {
          baseUrl,
          decode: ({ data }) => (Buffer.isBuffer(data) ? data : unwrap(data)),
          classify: (error) => (error.code === 'THROTTLED' ? { pause: error.retryAfter, retryable: true } : undefined),
        },
      },
    })
    this.#profiles = this.#coord.batch({
      key: 'profile',
      ttl: 60_000,
      async load(ids, { request }) {
        const call = { lane: 'interactive-read', label: 'profiles', url: '/profiles', json: { ids } }
        const { data } = await request({ ...CHAT, ...call })
        return new Map(data.map((profile) => [profile.id, profile]))
      },
    })
  }

  signIn({ account, token, refreshToken }) {
    this.#coord.login(account, {
      services: ['chat'],
      headers: bearer(token),
      async refresh({ request }) {
        const { data } = await request({ ...CHAT, lane: 'auth', label: 'token', url: '/token', json: { refreshToken } })
        return bearer(data.token)
      },
    })
  }

  directory() {
    return this.#call({
      lane: 'interactive-read',
      label: 'directory',
      key: 'directory',
      ttl: 30_000,
      url: '/directory',
      json: {},
    })
  }

  /** A click joins the prefetch of the same chat, and takes it along to the faster lane. */
  timeline(chatId, { prefetch = false } = {}) {
    return this.#call({
      lane: prefetch ? 'background-read' : 'interactive-read',
      label: `timeline ${chatId}`,
      key: ['timeline', chatId],
      ttl: 10_000,
      url: '/timeline',
      json: { chatId },
    })
  }

  profiles(ids) {
    return this.#profiles.getMany(ids)
  }

  avatar(id) {
    return this.#call({
      lane: 'image',
      label: `avatar ${id}`,
      key: ['avatar', id],
      ttl: 600_000,
      url: `/avatars/${id}`,
    })
  }

  /** The server keeps one message per `messageId`, which makes a retry safe. */
  send(chatId, text) {
    return this.#call({
      lane: 'write',
      label: 'send',
      url: '/send',
      json: { messageId: randomUUID(), chatId, text },
      invalidates: [['timeline', chatId]],
    })
  }

  /** With no lane, the stream takes no slot. It ends with the account. */
  async events() {
    const { body } = await this.#coord.stream({ service: 'chat', label: 'events (SSE)', url: '/events' })
    return readEvents(body)
  }

  close() {
    this.#coord.close()
  }

  async #call(call) {
    const { data } = await this.#coord.request({ ...CHAT, ...call })
    return data
  }
}
