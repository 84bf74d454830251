// Real SDKs behind one face, so that each promise is tested with all of them.

import Anthropic from '@anthropic-ai/sdk'
import { Octokit } from '@octokit/core'
import axios from 'axios'
import ky from 'ky2'
import OpenAI from 'openai'

const messages = [{ role: 'user', content: 'hello' }]

async function* textsOf(stream) {
  for await (const bytes of stream) yield Buffer.from(bytes).toString()
}

/**
 * `connect(url, fetch, retries)` gives `get`, `post` and `stream`, which gives pieces of text. `event` is how the
 * server writes one such piece. `retriesDrops` is whether the SDK itself retries a dropped connection.
 */
export const SDKS = {
  openai: {
    retriesDrops: true,
    event: (content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`,
    connect(baseURL, fetch, maxRetries) {
      const client = new OpenAI({ baseURL, apiKey: 'key', fetch, maxRetries })
      const post = (signal, stream) => client.chat.completions.create({ model: 'm', messages, stream }, { signal })
      return {
        get: () => client.models.retrieve('m'),
        post,
        async *stream(signal) {
          for await (const chunk of await post(signal, true)) yield chunk.choices[0].delta.content
        },
      }
    },
  },
  '@anthropic-ai/sdk': {
    retriesDrops: true,
    event: (text) =>
      `event: content_block_delta\ndata: ${JSON.stringify({ type: 'content_block_delta', delta: { text } })}\n\n`,
    connect(baseURL, fetch, maxRetries) {
      const client = new Anthropic({ baseURL, apiKey: 'key', authToken: null, fetch, maxRetries })
      const post = (signal, stream) =>
        client.messages.create({ model: 'm', max_tokens: 9, messages, stream }, { signal })
      return {
        get: () => client.models.retrieve('m'),
        post,
        async *stream(signal) {
          for await (const event of await post(signal, true)) yield event.delta.text
        },
      }
    },
  },
  '@octokit/core': {
    retriesDrops: false,
    event: String,
    connect(baseUrl, fetch) {
      const client = new Octokit({ baseUrl, auth: 'key', request: { fetch } })
      const post = async (signal, parseSuccessResponseBody = true) =>
        (await client.request('POST /markdown', { text: 'hello', request: { signal, parseSuccessResponseBody } })).data
      return {
        get: async () => (await client.request('GET /user')).data,
        post,
        async *stream(signal) {
          yield* textsOf(await post(signal, false))
        },
      }
    },
  },
  axios: {
    retriesDrops: false,
    event: String,
    connect(baseURL, fetch) {
      const client = axios.create({ baseURL, adapter: 'fetch', env: { fetch } })
      const post = async (signal, responseType) => (await client.post('/', messages, { signal, responseType })).data
      return {
        get: async () => (await client.get('/user')).data,
        post,
        async *stream(signal) {
          yield* textsOf(await post(signal, 'stream'))
        },
      }
    },
  },
  'ky 2': {
    retriesDrops: true,
    event: String,
    connect(baseUrl, fetch, retry) {
      const client = ky.create({ baseUrl, fetch, retry, timeout: false })
      const post = (signal) => client.post('chat', { json: messages, signal })
      return {
        get: () => client.get('user').json(),
        post: (signal) => post(signal).json(),
        async *stream(signal) {
          yield* textsOf((await post(signal)).body)
        },
      }
    },
  },
}
