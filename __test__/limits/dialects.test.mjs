import assert from 'node:assert/strict'
import { test } from 'node:test'
import { left, limited } from '../support/limited.mjs'
import { range } from '../support/scene.mjs'
import { overBothTransports } from '../support/transports.mjs'

// Far from this machine's time, so that a reset can only be right if it is measured against the reply.
const date = 'Sat, 01 Jan 2022 00:00:00 GMT'
const [UNIX_RESET, ISO_RESET] = [Date.parse(date) / 1_000 + 30, '2022-01-01T00:00:30Z']
const three = (before, reset, after = '') => ({
  [`${before}limit${after}`]: 9,
  [`${before}remaining${after}`]: 2,
  [`${before}reset${after}`]: reset,
})
const anthropic = (unit) => three(`anthropic-ratelimit-${unit}-`, ISO_RESET)
const UNITS = ['requests', 'tokens', 'input-tokens', 'output-tokens']

/** Each says that 2 of 9 remain, for 30 s. */
const DIALECTS = [
  ['draft 8', { ratelimit: '"a";r=2;t=30', 'ratelimit-policy': '"a";q=9;w=60' }, ['a']],
  [
    'draft 8 on several lines',
    { ratelimit: ['"a";r=2;t=30', '"b";r=2;t=30'], 'ratelimit-policy': ['"b";q=9;w=60;pk=:YQ==:', '"a";q=9;w=60'] },
    ['a', 'b'],
  ],
  ['draft 8 with no reset', { ratelimit: '"a";r=2', 'ratelimit-policy': '"a";q=9;w=30' }, ['a']],
  ['draft 7', { ratelimit: 'limit=9, remaining=2, reset=30', 'ratelimit-policy': '9;w=60' }],
  ['draft 6', { ...three('ratelimit-', 30), 'ratelimit-policy': '9;w=60' }],
  ['GitLab', { ...three('ratelimit-', UNIX_RESET), 'ratelimit-name': 'throttle_api' }, ['throttle_api']],
  ['GitHub', { ...three('x-ratelimit-', UNIX_RESET), 'x-ratelimit-resource': 'core' }, ['core']],
  ['Mastodon', three('x-ratelimit-', '2022-01-01T00:00:30.000000Z')],
  [
    'Discord',
    { ...three('x-ratelimit-', UNIX_RESET + 5.5), 'x-ratelimit-reset-after': '30.000', 'x-ratelimit-bucket': 'ab12' },
    ['ab12'],
  ],
  [
    'OpenAI',
    { ...three('x-ratelimit-', '30s', '-requests'), ...three('x-ratelimit-', '0m30s', '-tokens') },
    ['requests', 'tokens'],
  ],
  ['Anthropic', Object.assign({}, ...UNITS.map(anthropic)), UNITS],
  ['X', three('x-rate-limit-', UNIX_RESET)],
  ['two dialects at once', { ...three('x-ratelimit-', UNIX_RESET), ...three('ratelimit-', 30) }],
]

overBothTransports((connect) => {
  for (const [dialect, headers, names = ['requests']] of DIALECTS) {
    test(`the count of ${dialect} is read, and holds back starts`, async (t) => {
      const { exchange, sendMany, started, api } = await limited(t, { connect })
      await exchange({ date, ...headers })
      const count = { limit: 9, remaining: 2, resetIn: 30_000, learned: true }
      assert.deepEqual(api().quotas, Object.fromEntries(names.map((name) => [name, count])))
      sendMany(5)
      assert.equal(started(), 3)
    })
  }
})

test('a count that is malformed, huge, absurd or of another unit is ignored', async (t) => {
  const { exchange, api } = await limited(t)
  for (const headers of [
    ...['-1', '', 'many', 'NaN', '1e3', '0x0', '9'.repeat(30), '9'.repeat(8_000)].map((junk) => left(junk)),
    ...['"a";r=-1;t=30', '"a;r=0', '"a";t=30', 'remaining=none', ';;;'].map((ratelimit) => ({ ratelimit })),
    { ratelimit: `"${'a'.repeat(8_000)}";r=0;t=30` },
    { ratelimit: '"a";r=0;t=30', 'ratelimit-policy': '"a";q=9;qu="content-bytes"' },
    { 'x-ratelimit-limit-tokens': -1, 'x-ratelimit-remaining-tokens': -1, 'x-ratelimit-reset-tokens': 0 },
    { 'x-shopify-shop-api-call-limit': '40/40' },
  ]) {
    assert.equal((await exchange(headers)).state, 'resolved')
    assert.equal(api().quotas, undefined, JSON.stringify(headers).slice(0, 200))
  }
})

for (const resetIn of ['-5', 'junk', '9'.repeat(30), '999999999', '9999-01-01T00:00:00Z']) {
  test(`a spent count whose reset is ${resetIn} holds calls for 5 s`, async (t) => {
    const { exchange, send, started, advance } = await limited(t)
    await exchange(left(0, { resetIn }))
    send()
    await advance(4_999)
    assert.equal(started(), 1)
    await advance(1)
    assert.equal(started(), 2)
  })
}

test('of many counts in one reply, 16 are read', async (t) => {
  const { exchange, api } = await limited(t)
  await exchange({ ratelimit: range(100).map((index) => `"p${index}";r=5;t=30`) })
  assert.equal(Object.keys(api().quotas).length, 16)
})

test("a server's name for a count cannot reach the prototype of the statistics", async (t) => {
  const { exchange, api } = await limited(t)
  await exchange(left(2, { name: '__proto__' }))
  assert.deepEqual(Object.keys(api().quotas), ['__proto__'])
})

test('numbers that jump between two limits keep both', async (t) => {
  const { exchange, sendMany, started } = await limited(t)
  await exchange(left(2, { limit: 30 }))
  await exchange(left(250, { limit: 300 }))
  sendMany(9)
  assert.equal(started(), 3)
})
