// Plays one workload with plain `fetch` and with the coordinator, side by side, each against its own server.

import { recordTimeline } from 'arkme-coordinator/timeline'
import { ArkmeService } from './arkme-service.mjs'
import { FetchService } from './fetch-service.mjs'
import { LIMIT, startServer } from './server.mjs'
import { ARCHIVE, exportArchive, withCoordinator, withFetch } from './unknown-limit.mjs'
import { play } from './workload.mjs'

const millis = (value) => `${Math.round(value)} ms`
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

const ROWS = {
  'upstream calls': (run) => run.calls,
  '429s': (run) => run.refused,
  'throttled inside a 200': (run) => run.throttled,
  'failed calls': (run) => run.failed,
  'a click waited, median': (run) => millis(median(run.clicks)),
  'a click waited, longest': (run) => millis(Math.max(...run.clicks)),
  'all avatars shown after': (run) => millis(run.avatarsAfter),
  'whole workload': (run) => millis(run.total),
}

async function measure(Host) {
  const server = await startServer()
  const host = new Host(server.baseUrl)
  const timeline = recordTimeline()
  const report = await play(host, server)
  timeline.stop()
  host.close()
  server.close()
  return { ...report, ...server.counts, timeline }
}

console.log(`A chat server on loopback allows ${LIMIT.perSecond} calls a second, in bursts of ${LIMIT.burst}.`)
console.log(
  `It answers in ${LIMIT.latency} ms, expires the token once, and is overloaded once. Each host gets its own server.\n`,
)
const [plain, coordinated] = await Promise.all([measure(FetchService), measure(ArkmeService)])

const printRow = (name, ...cells) => console.log(name.padEnd(24) + cells.map((cell) => `${cell}`.padStart(14)).join(''))
printRow('', 'plain fetch', 'coordinator')
for (const [name, read] of Object.entries(ROWS)) printRow(name, read(plain), read(coordinated))

await coordinated.timeline.write('timeline.html')
console.log(`
With the coordinator:
  token refreshes: ${coordinated.refreshes}
  events heard over SSE: ${coordinated.events.length}
  the cached chat showed the sent message: ${coordinated.sawOwnMessage ? 'yes' : 'no'}
  a missing chat, inside a 200, threw: ${coordinated.missingChat}
  after the switch, the directory was that of: ${coordinated.directoryOf}

Now each host exports ${ARCHIVE.pages} pages from an archive server. Neither is told its limit.
`)
const exported = await Promise.all([withFetch, withCoordinator].map(exportArchive))
printRow('', 'plain fetch', 'coordinator')
printRow('pages refused', ...exported.map(({ refused }) => refused))
printRow('whole export', ...exported.map(({ total }) => millis(total)))
console.log(`
The coordinator read the limit from the replies: ${exported[1].learnedLimit} calls in each window.

Open timeline.html to see what each call of the chat waited on.`)
