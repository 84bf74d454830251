import { createHash } from 'node:crypto'
import { createReadStream, createWriteStream, openAsBlob, rmSync } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { coordinator, loop, undiciClient } from '../sides.mjs'
import { serviceAt } from './http.mjs'

const MEMORY_GOAL = { under: 32e6 }

/** The file is checked after the timing, and by its last megabyte and its length. */
const downloading = (connect) => async (places) => {
  const to = join(places.scratch, 'download.bin')
  const download = await connect(places, to)
  await download('/32k.jpg')
  rmSync(to)
  return {
    round: () => download('/1g.bin'),
    async digest() {
      const hash = createHash('sha1')
      await pipeline(createReadStream(to, { start: 1023 << 20 }), hash)
      rmSync(to)
      return hash.digest('hex')
    },
  }
}

const uploading = (connect) => async (places) => {
  const upload = await connect(places)
  await upload(join(places.root, '32k.jpg'))
  return () => upload(join(places.root, '1g.bin'))
}

async function countBytes(body) {
  let bytes = 0
  for await (const chunk of body) bytes += chunk.length
  return bytes
}

const streaming = (name, path, calls, atOnce) => ({
  name,
  calls,
  sides: {
    async ours(places) {
      const coord = await coordinator(serviceAt(places.https))
      return loop(calls, async () => countBytes((await coord.stream({ service: 'api', url: path })).body), { atOnce })
    },
    async 'bare undici'(places) {
      const client = await undiciClient(places.https)
      return loop(calls, async () => countBytes((await client.request({ method: 'GET', path })).body), { atOnce })
    },
    '`fetch`': (places) => loop(calls, async () => countBytes((await fetch(places.https + path)).body), { atOnce }),
  },
  compare: [
    ['bare undici', 'time'],
    ['bare undici', 'thread'],
    ['`fetch`', 'time'],
  ],
})

export const transferRows = [
  {
    name: '1 GB download, TLS',
    calls: 1,
    isCold: true,
    rounds: 5,
    needsHugeFile: true,
    sides: {
      ours: downloading(async (places, to) => {
        const coord = await coordinator(serviceAt(places.https))
        return (url) => coord.download({ lane: 'work', service: 'api', url, to })
      }),
      'undici piped to a file': downloading(async (places, to) => {
        const client = await undiciClient(places.https, { connections: 1 })
        const file = () => createWriteStream(to, { highWaterMark: 1 << 20 })
        return async (path) => pipeline((await client.request({ method: 'GET', path })).body, file())
      }),
    },
    compare: [
      ['undici piped to a file', 'time', 1],
      ['undici piped to a file', 'thread', 10],
      ['undici piped to a file', 'memory', MEMORY_GOAL],
    ],
  },
  {
    name: '1 GB upload',
    calls: 1,
    isCold: true,
    rounds: 5,
    needsHugeFile: true,
    sides: {
      ours: uploading(async (places) => {
        const coord = await coordinator()
        return async (path) =>
          (await coord.request({ lane: 'work', url: places.sink, body: await openAsBlob(path) })).data
      }),
      'a file piped to undici': uploading(async (places) => {
        const client = await undiciClient(places.sink, { connections: 1 })
        return async (path) =>
          (await client.request({ method: 'POST', path: '/', body: createReadStream(path) })).body.json()
      }),
    },
    compare: [
      ['a file piped to undici', 'time'],
      ['a file piped to undici', 'memory', MEMORY_GOAL],
    ],
  },
  streaming('`stream`, 1 KB', '/1k.json', 4_000, 25),
  streaming('`stream`, 64 MB', '/64m.bin', 4, 1),
]
