import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import FakeTimers from '@sinonjs/fake-timers'
import { recordTimeline } from 'arkme-coordinator/timeline'
import { openCoordinator, track } from '../support/coordinator.mjs'
import { launch } from './chromium.mjs'

const browser = await launch()
after(() => browser.close())

const lasting = (millis) => new Promise((resolve) => setTimeout(resolve, millis))

/** Records the work on fake time, so that every bar has the same length on any machine. */
async function pageOf(t, lanes, work) {
  const timers = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })
  const timeline = recordTimeline()
  try {
    const done = track(work(openCoordinator(t, { lanes, clock: () => timers.now })))
    while (done.state === 'pending') await timers.tickAsync(1)
    assert.ifError(done.error)
  } finally {
    timeline.stop()
    timers.uninstall()
  }
  return browser.open(timeline.html())
}

const boxes = (page, selector) =>
  page.evaluate(
    (selector) =>
      [...document.querySelectorAll(selector)].map((node) => ({
        ...node.getBoundingClientRect().toJSON(),
        colour: getComputedStyle(node).backgroundColor,
      })),
    selector,
  )

async function detailsOver(page, { x, y, width, height }) {
  await page.hover(x + width / 2, y + height / 2)
  return page.evaluate(() => document.querySelector('#details:not([hidden])')?.textContent)
}

test('twenty flights get a labelled row each, under an axis, with their waits, pauses and logouts', async (t) => {
  const page = await pageOf(t, { narrow: { concurrency: 2 } }, async (coord) => {
    const call = (lane, label) => coord.run({ lane, service: 'api', label, operation: () => lasting(20) })
    await Promise.all(Array.from({ length: 19 }, (_, index) => call('narrow', `call ${index}`)))
    coord.pause('api', 100)
    await call('write', 'send')
    coord.logout()
  })
  assert.deepEqual(await page.texts('.lane h2 span'), ['write', 'narrow'])
  assert.equal(new Set((await boxes(page, '.flight')).map(({ top }) => top)).size, 20)
  assert.equal((await boxes(page, '.flight span')).filter(({ width }) => width > 0).length, 20)
  assert.ok((await page.texts('#axis span')).length >= 4)

  const [[wait], [run]] = [await boxes(page, '.flight .pause'), await boxes(page, '.flight .running')]
  assert.ok(Math.abs(wait.right - run.left) < 1 && wait.height < run.height)
  assert.equal(wait.colour, (await boxes(page, '#legend .pause'))[0].colour)
  assert.equal(new Set((await boxes(page, '#legend p:last-child i')).map(({ colour }) => colour)).size, 6)

  assert.match(await detailsOver(page, wait), /^send\nwrite · api.*\nwaited on pause: .*\nrunning: .*\nsucceeded$/)
  assert.match(await detailsOver(page, (await boxes(page, '.paused'))[0]), /^api paused/)
  assert.match(await detailsOver(page, (await boxes(page, '.ending span'))[0]), /logout/)
  assert.equal(await detailsOver(page, (await boxes(page, 'h1'))[0]), undefined)
  assert.deepEqual(page.problems, [])
})

test('ten thousand flights fit on a screen, and open out by zoom and tall rows', async (t) => {
  const page = await pageOf(t, { pool: { concurrency: 250, maxQueued: Infinity } }, (coord) =>
    Promise.all(Array.from({ length: 10_000 }, () => coord.run({ lane: 'pool', operation: () => lasting(5) }))),
  )
  const flights = await boxes(page, '.flight')
  assert.equal(flights.length, 10_000)
  assert.ok(flights.every(({ width, height }) => width >= 1 && height >= 1))
  const [band] = await boxes(page, '.lane .plot')
  assert.ok(band.height < 300)
  assert.match(await detailsOver(page, flights[5_000]), /waited on lane slot/)

  const marks = await page.texts('#axis span')
  await page.evaluate(() => {
    document.querySelector('#tall').click()
    Object.assign(document.querySelector('#zoom'), { value: 3 }).dispatchEvent(new Event('input'))
  })
  const [opened] = await boxes(page, '.lane .plot')
  assert.ok(opened.width > band.width * 7 && opened.height > band.height * 100)
  assert.notDeepEqual(await page.texts('#axis span'), marks)
  assert.deepEqual(page.problems, [])
})

test('markup in a lane, a service or a label is shown as text', async (t) => {
  const hostile = `"'></div></script></style><img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;<!--`
  const page = await pageOf(t, { [hostile]: {} }, async (coord) => {
    const call = { lane: hostile, service: hostile, label: hostile, key: 'a', ttl: 60_000 }
    coord.pause(hostile, 50)
    await coord.run({ ...call, operation: () => lasting(20) })
    await coord.run({ ...call, operation() {} })
  })
  assert.deepEqual(await page.texts('.lane h2 span, .flight span'), [hostile, hostile])
  for (const selector of ['.flight', '.paused', '.tick']) {
    assert.ok((await detailsOver(page, (await boxes(page, selector))[0])).includes(hostile), selector)
  }
  const traces = await page.evaluate(() => [document.images.length, document.scripts.length, 'ran' in window])
  assert.deepEqual(traces, [0, 1, false])
  assert.deepEqual(page.problems, [])
})
