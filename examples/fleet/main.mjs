// npm run example:fleet: four worker processes fetch pages from one rate-limited server, with and without `share`.

import { fork } from 'node:child_process'
import { once } from 'node:events'
import { ARCHIVE, startArchive, startRedis } from './servers.mjs'

const PAGES = 200
/** A smaller burst than the server's, since requests that start apart can arrive together. */
const LIMITS = { startsPerSecond: ARCHIVE.perSecond, burst: 8 }
const QUARTER = { startsPerSecond: LIMITS.startsPerSecond / 4, burst: LIMITS.burst / 4 }

async function run(setUp, pagesOfEach) {
  const archive = await startArchive()
  const workers = pagesOfEach.map((pages) =>
    fork(new URL('worker.mjs', import.meta.url), [JSON.stringify({ ...setUp, baseUrl: archive.baseUrl, pages })]),
  )
  await Promise.all(workers.map((worker) => once(worker, 'message')))
  const began = performance.now()
  const codes = await Promise.all(workers.map((worker) => worker.send('go') && once(worker, 'exit')))
  if (codes.some(([code]) => code !== 0)) throw new Error('a worker failed')
  archive.stop()
  return `${((performance.now() - began) / 1_000).toFixed(1)} s, ${archive.refused()} refused`
}

const print = (...cells) =>
  console.log(
    cells
      .map((cell) => cell.padEnd(28))
      .join('')
      .trimEnd(),
  )

const redis = await startRedis()
const setUps = {
  'each has the whole limit': { limits: LIMITS },
  'each has a quarter': { limits: QUARTER },
  'they share it': { limits: LIMITS, redisPort: redis.port },
}

console.log(`Four workers fetch ${PAGES} pages from a server that allows ${ARCHIVE.perSecond} requests a second.\n`)
print('', 'all four are busy', 'one has all the work')
for (const [name, setUp] of Object.entries(setUps)) {
  print(name, await run(setUp, Array(4).fill(PAGES / 4)), await run(setUp, [PAGES, 0, 0, 0]))
}
redis.stop()
