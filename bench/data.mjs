// What the servers serve and the operations return.

import { createHash } from 'node:crypto'

const WORDS = 'the a meeting photo tomorrow thanks link report see you at lunch draft sent please review ok'.split(' ')

/** A chat timeline of about that many bytes of JSON, the same each time. */
export function timeline(bytes, extraWords = []) {
  let seed = bytes
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below
  const words = [...WORDS, ...extraWords]
  const messages = []
  for (let size = 50; size < bytes; size += JSON.stringify(messages.at(-1)).length + 1) {
    messages.push({
      id: `m${random(1e9)}`,
      at: 1_700_000_000 + random(1e7),
      author: { id: random(1e5), name: `user${random(1e4)}` },
      text: Array.from({ length: 4 + random(12) }, () => words[random(words.length)]).join(' '),
      isRead: random(2) === 0,
    })
  }
  return { cursor: `c${random(1e9)}`, messages }
}

export const profile = (id) => ({ id, name: `user${id}`, isOnline: id % 2 === 0 })

/** 30 KB that do not compress. */
export const thumbnail = (n) => createHash('shake256', { outputLength: 30_000 }).update(`${n}`).digest()
