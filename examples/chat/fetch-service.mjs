// The same host on plain `fetch`, written with care: it retries as often, waits as long as the server asks, refreshes
// its token once for all calls, asks for profiles in bulk and aborts on an account switch. It has no queue or cache.

import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { ChatError, readEvents, unwrap } from './protocol.mjs'

const RETRIES = 3

export class FetchService {
  #baseUrl
  #session

  constructor(baseUrl) {
    this.#baseUrl = baseUrl
  }

  signIn({ token, refreshToken }) {
    this.close()
    this.#session = { token, refreshToken, refreshing: undefined, controller: new AbortController() }
  }

  directory() {
    return this.#call('/directory', {})
  }

  timeline(chatId) {
    return this.#call('/timeline', { chatId })
  }

  async profiles(ids) {
    const profiles = await this.#call('/profiles', { ids: [...new Set(ids)] })
    return new Map(profiles.map((profile) => [profile.id, profile]))
  }

  avatar(id) {
    return this.#call(`/avatars/${id}`)
  }

  send(chatId, text) {
    return this.#call('/send', { messageId: randomUUID(), chatId, text })
  }

  async events() {
    return readEvents((await this.#fetch(this.#session, '/events')).body)
  }

  close() {
    this.#session?.controller.abort()
  }

  async #call(path, json, session = this.#session) {
    const { token } = session
    try {
      return await this.#retrying(session, path, json)
    } catch (error) {
      if (error.code !== 401) throw error
      if (session.token === token) await (session.refreshing ??= this.#refresh(session))
      return this.#retrying(session, path, json)
    }
  }

  async #refresh(session) {
    try {
      session.token = (await this.#retrying(session, '/token', { refreshToken: session.refreshToken })).token
    } finally {
      session.refreshing = undefined
    }
  }

  async #retrying(session, path, json) {
    for (let attempt = 0; ; attempt++) {
      try {
        const response = await this.#fetch(session, path, json)
        return json === undefined ? Buffer.from(await response.arrayBuffer()) : unwrap(await response.json())
      } catch (error) {
        if (!error.retryAfter || attempt === RETRIES) throw error
        await sleep(error.retryAfter * (1 + Math.random() / 5), undefined, { signal: signalOf(session) })
      }
    }
  }

  async #fetch(session, path, json) {
    const response = await fetch(this.#baseUrl + path, {
      method: json === undefined ? 'GET' : 'POST',
      headers: { authorization: `Bearer ${session.token}`, 'content-type': 'application/json' },
      body: json && JSON.stringify(json),
      signal: signalOf(session),
    })
    if (response.ok) return response
    await response.body?.cancel()
    throw new ChatError({ code: response.status, retryAfter: response.headers.get('retry-after') * 1_000 })
  }
}

/** A signal per use, since Node warns when one has many listeners. */
const signalOf = ({ controller }) => AbortSignal.any([controller.signal])
