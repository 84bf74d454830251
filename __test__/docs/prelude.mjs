// The names that the docs' snippets use without defining. They are globals, so a snippet may declare its own.

import { Coordinator } from 'arkme-coordinator'

const baseUrl = `${process.env.DOCS_ORIGIN}/api`

Object.assign(globalThis, {
  coord: new Coordinator({ services: { chat: { baseUrl } } }),
  token: 'token',
  refreshToken: 'refresh-token',
  chatId: 7,
  redis: { call: () => Promise.reject(new Error('there is no Redis here')) },
  client: { getUser: async (id) => ({ id }), renewToken: async () => {} },
})
