import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { channel } from 'node:diagnostics_channel'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import { recordTimeline } from 'arkme-coordinator/timeline'
import { heldOperations, openCoordinator, settle } from '../support/coordinator.mjs'

const events = channel('arkme-coordinator')

function recording(t, options) {
  const timeline = recordTimeline(options)
  t.after(() => timeline.stop())
  return timeline
}

/** The page of events whose times the test chooses. */
function pageOf(list, options) {
  const timeline = recordTimeline(options)
  for (const event of list) events.publish({ coordinator: 1, ...event })
  timeline.stop()
  return timeline.html()
}

/** The lines that hovering shows, for each thing of that class. */
function detailsOf(html, kind = 'flight') {
  const pattern = new RegExp(`class="[^"]*\\b${kind}\\b[^>]*data-details="([^"]*)"`, 'g')
  return [...html.matchAll(pattern)].map(([, text]) => text.split('\n'))
}

function filesLoadedBy(entry) {
  const code = `require('${entry}'); console.log(Object.keys(require.cache).join('\\n'))`
  return execFileSync(process.execPath, ['-e', code], { cwd: new URL('../..', import.meta.url), encoding: 'utf8' })
}

test('the timeline does not load the addon, and the main entry does not load the timeline', () => {
  assert.match(filesLoadedBy('arkme-coordinator/timeline'), /^[^\n]*timeline\.js\n$/)
  assert.doesNotMatch(filesLoadedBy('arkme-coordinator'), /timeline\.js/)
})

test("it shows a coordinator's waits, joins, hits and logouts, and no key or account", async (t) => {
  const timeline = recording(t)
  const coord = openCoordinator(t, { lanes: { narrow: { concurrency: 1, maxQueued: 1 } } })
  const { starts, operation } = heldOperations()
  coord.login('secret-account')
  const call = (label) =>
    coord.run({ lane: 'narrow', key: ['secret-key', label], ttl: 60_000, label, operation: operation(label) })
  const calls = Promise.allSettled([call('first'), call('first'), call('second'), call('third')])
  await settle()
  starts[0].resolve()
  await settle()
  await call('first')
  coord.logout()
  await calls

  const html = timeline.html()
  const [first, second] = detailsOf(html).map((lines) => lines.join('|'))
  assert.match(first, /^first\|narrow · no service.*\|running: .*\|1 caller joined\|succeeded$/)
  assert.match(second, /\|waited on lane slot: .*\|running: .*\|dropped: its account or scope ended$/)
  assert.equal(detailsOf(html, 'cache-hit')[0][0], '1 cache hit')
  assert.equal(detailsOf(html, 'refused')[0].at(-1), 'third')
  assert.match(html, /class="ending"/)
  assert.doesNotMatch(html, /secret/)
})

test('a wait takes the reason that held it longest, and a retry shows each attempt', () => {
  const flight = { flight: 1, lane: 'image', service: 'cdn' }
  const html = pageOf([
    { ...flight, time: 0, type: 'queued', waitingOn: 'lane-slot' },
    { ...flight, time: 100, type: 'started', attempt: 1, waited: 100, waitedOn: 'reserve' },
    { ...flight, time: 120, type: 'retried', delay: 250 },
    { ...flight, time: 400, type: 'started', attempt: 2, waited: 30, waitedOn: 'lane-rate' },
    { ...flight, time: 450, type: 'settled', outcome: 'failure' },
  ])
  assert.deepEqual(detailsOf(html)[0].slice(2), [
    'waited on reserve: 100 ms',
    'failed attempt: 20 ms',
    'backoff or refresh: 250 ms',
    'waited on lane rate: 30 ms',
    'failed attempt: 50 ms',
    'failed',
  ])
})

test('a promoted flight is in the band where it ran, and keeps its first label', () => {
  const promoted = { flight: 1, lane: 'interactive-read' }
  const html = pageOf([
    { flight: 1, lane: 'background-read', label: 'prefetch', time: 0, type: 'queued', waitingOn: 'lane-rate' },
    { ...promoted, label: 'click', time: 10, type: 'joined' },
    { ...promoted, label: 'prefetch', time: 10, type: 'started', attempt: 1, waited: 10 },
  ])
  const [label, place, origin, ...rest] = detailsOf(html)[0]
  assert.deepEqual([label, origin, rest.at(-1)], ['prefetch', 'promoted from background-read', 'still under way'])
  assert.match(place, /^interactive-read/)
})

test('pauses that overlap are one, and a resume ends those it names', () => {
  const html = pageOf([
    { time: 0, type: 'pause', service: 'a', duration: 100 },
    { time: 50, type: 'pause', service: 'a', duration: 100 },
    { time: 60, type: 'pause', service: 'b', duration: Infinity },
    { time: 70, type: 'pause', duration: Infinity },
    { time: 80, type: 'resume', service: 'b' },
  ])
  assert.deepEqual(detailsOf(html, 'paused'), [
    ['a paused', 'at 0.0 ms, for 150 ms'],
    ['b paused', 'at 60 ms, for 20 ms'],
    ['every service paused', 'at 70 ms, until resumed'],
  ])
  assert.doesNotMatch(html, /NaN|Infinity/)
})

test('a batch shows as its load, and not id by id', async (t) => {
  const timeline = recording(t)
  const loader = openCoordinator(t).batch({ key: 'member', load: () => new Map() })
  await Promise.all([loader.get(1), loader.get(1), loader.get(2)])
  assert.match(timeline.html(), /1 flight in .* 0 joined calls/)
})

test('the flights of two coordinators stay apart', () => {
  const started = { type: 'started', flight: 1, lane: 'write', attempt: 1, waited: 0, time: 0 }
  const html = pageOf([started, { ...started, coordinator: 2 }])
  assert.equal(detailsOf(html).length, 2)
  assert.match(html, /coordinator 2/)
})

test('past maxEvents the oldest events are dropped, and the page says so', async (t) => {
  const timeline = recording(t, { maxEvents: 5 })
  const coord = openCoordinator(t)
  for (const label of 'abcdef') await coord.run({ lane: 'open', label, operation() {} })
  assert.equal(timeline.dropped, 7)
  assert.match(timeline.html(), /7 older events dropped/)
  const labels = detailsOf(timeline.html()).map(([label]) => label)
  assert.deepEqual(labels, ['d', 'e', 'f'])
})

test('stop leaves no subscriber and keeps the recording, which write saves', async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'arkme-timeline-'))
  t.after(() => rm(folder, { recursive: true }))
  const timeline = recording(t)
  const coord = openCoordinator(t)
  await coord.run({ lane: 'open', operation() {} })
  timeline.stop()
  timeline.stop()
  assert.equal(events.hasSubscribers, false)
  await coord.run({ lane: 'open', operation() {} })

  await timeline.write(join(folder, 'page.html'))
  assert.equal(detailsOf(await readFile(join(folder, 'page.html'), 'utf8')).length, 1)
  await assert.rejects(timeline.write(join(folder, 'missing', 'page.html')), { code: 'ENOENT' })
})

test('an empty recording is still a page', () => {
  assert.match(pageOf([]), /0 flights/)
  assert.doesNotMatch(pageOf([]), /NaN/)
})

test('a bad option is named, and subscribes nothing', () => {
  assert.throws(() => recordTimeline({ maxEvents: 0 }), { name: 'RangeError', message: /maxEvents/ })
  assert.throws(() => recordTimeline({ max: 1 }), { name: 'TypeError', message: /unknown option 'max'/ })
  assert.equal(events.hasSubscribers, false)
})
