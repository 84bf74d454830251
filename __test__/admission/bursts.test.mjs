import assert from 'node:assert/strict'
import { test } from 'node:test'
import { defaultScene } from '../support/scene.mjs'

/** How many of 30 calls start at once. */
async function burstOf({ calls, started }, where) {
  calls(30, 'a', where)
  return (await started()).length
}

const WIDE = { concurrency: Infinity }
const AT_CHAT = { lane: 'open', service: 'chat' }
const withChat = (chat, defaultService) => ({
  lanes: { open: {} },
  services: { chat },
  defaultService: { ...WIDE, ...defaultService },
})

for (const [promise, options, where, burst] of [
  ["a service's rate lowers its inherited burst", withChat({ startsPerSecond: 3 }), AT_CHAT, 3],
  ['a lowered burst is at least one', withChat({ startsPerSecond: 0.1 }), AT_CHAT, 1],
  ['a higher rate never raises an inherited burst', withChat({ startsPerSecond: 100 }), AT_CHAT, 12],
  ['a burst given beside the rate is kept', withChat({ startsPerSecond: 1, burst: 5 }), AT_CHAT, 5],
  ["defaultService's burst is lowered too", withChat({ startsPerSecond: 2 }, { burst: 20 }), AT_CHAT, 2],
  ["defaultService's rate lowers the burst of every service", withChat({}, { startsPerSecond: 2 }), AT_CHAT, 2],
  ['a service that gives no rate keeps the burst', withChat({}, { startsPerSecond: 1, burst: 7 }), AT_CHAT, 7],
  [
    "a built-in lane's rate lowers its burst",
    { lanes: { image: { ...WIDE, startsPerSecond: 2 } } },
    { lane: 'image' },
    2,
  ],
]) {
  test(promise, async (t) => assert.equal(await burstOf(defaultScene(t, options), where), burst))
}

test('configure lowers an inherited burst, of a service declared or not and of a lane', async (t) => {
  const scene = defaultScene(t, { ...withChat({}), lanes: { open: {}, image: WIDE } })
  const slow = { startsPerSecond: 2 }
  scene.coord.configure({ lanes: { image: slow }, services: { chat: slow, other: slow } })
  assert.equal(await burstOf(scene, AT_CHAT), 2)
  assert.equal(await burstOf(scene, { ...AT_CHAT, service: 'other' }), 4)
  assert.equal(await burstOf(scene, { lane: 'image' }), 6)
})

test('configure keeps a burst that was given for that very service', async (t) => {
  const scene = defaultScene(t, withChat({ burst: 5 }))
  scene.coord.configure({ services: { chat: { startsPerSecond: 1 } } })
  assert.equal(await burstOf(scene, AT_CHAT), 5)
})

test('a lowered burst comes back with the rate', async (t) => {
  const scene = defaultScene(t, withChat({ startsPerSecond: 1 }))
  scene.coord.configure({ services: { chat: { startsPerSecond: 100 } } })
  await scene.advance(1_000)
  assert.equal(await burstOf(scene, AT_CHAT), 12)
})
