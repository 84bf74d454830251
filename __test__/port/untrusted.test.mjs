// A window that does not use `connect`, and sends what it likes.

import assert from 'node:assert/strict'
import { EventEmitter } from 'node:events'
import { test } from 'node:test'
import { connect, expose } from 'arkme-coordinator/port'
import fc from 'fast-check'
import { openCoordinator, settle } from '../support/coordinator.mjs'
import { openWindow } from '../support/ports.mjs'

const [CALL, WATCH, CANCEL, VALUE, FAILURE] = [0, 1, 2, 3, 4]
const [REPEAT, ESCAPED, BINARY] = [4, 5, 11]

/** Delivers at once, so that a throw in the host's listener fails the test. */
function rawWindow(coord, handlers) {
  const answers = []
  const postMessage = (message) => answers.push(...JSON.parse(structuredClone(message).arkmeToWindow))
  const port = Object.assign(new EventEmitter(), { postMessage })
  expose(coord, port, handlers)
  const send = (entries, parts) => port.emit('message', { arkmeToHost: JSON.stringify(entries), parts })
  async function call(name, args, parts) {
    send([[CALL, 1, 1, name, null, args]], parts)
    await settle()
    const [kind, , , outcome] = answers.pop()
    return kind === VALUE ? outcome : outcome.v.message
  }
  return { port, answers, send, call }
}

test("only the handlers' own names can be called", async (t) => {
  const handlers = Object.assign(Object.create({ inherited: () => 'ran' }), { own: () => 'ran' })
  const { call } = rawWindow(openCoordinator(t), handlers)
  for (const name of ['inherited', 'constructor', '__proto__', 'toString', 'hasOwnProperty', 'own.call', '']) {
    assert.equal(await call(name, []), `no handler is named '${name}'`)
  }
  assert.equal(await call('own', []), 'ran')
})

test('forged arguments reach no prototype or global, and build nothing larger than they are', async (t) => {
  const { call } = rawWindow(openCoordinator(t), {
    keys: (_context, value) => [Object.keys(value), `${value.isAdmin}`],
  })
  const polluting = JSON.parse('{ "__proto__": { "$": 5, "v": { "isAdmin": true } } }')
  assert.deepEqual(await call('keys', [polluting]), [['__proto__'], 'undefined'])
  assert.deepEqual(await call('keys', [{ $: ESCAPED, v: polluting }]), [['__proto__'], 'undefined'])

  const megabyte = new Uint8Array(1 << 20)
  const manyTimes = (item) => Array(257).fill(item)
  for (const [args, parts, problem] of [
    [[{ $: BINARY, v: 'Function' }], ['YWxlcnQoMSk='], /malformed/],
    [[{ $: BINARY, v: 'Uint8Array' }], [2 ** 31], /malformed/],
    [[{ $: BINARY, v: 'Uint8Array' }], [{ length: 2 ** 31 }], /malformed/],
    [[[], { $: REPEAT, v: 1 }], undefined, /malformed/],
    [manyTimes({ $: BINARY, v: 'Uint8Array' }), manyTimes(megabyte), /more than 256 MiB/],
    [{ length: 2 ** 31 }, undefined, /not an array/],
  ]) {
    assert.match(await call('keys', args, parts), problem)
  }
})

test('a message that is too long is not read, and one that is too deep fails its call', async (t) => {
  const { port, answers } = rawWindow(openCoordinator(t), { ping: () => 1 })
  for (const [id, args] of [`"${'x'.repeat(8 << 20)}"`, '['.repeat(100_000) + ']'.repeat(100_000)].entries()) {
    port.emit('message', { arkmeToHost: `[[${CALL},${id},0,"ping",null,[${args}]]]` })
  }
  await settle()
  assert.deepEqual(
    answers.map(([kind, id]) => [kind, id]),
    [[FAILURE, 1]],
  )
})

const { entries } = fc.letrec((tie) => {
  const mostly = (arbitrary) =>
    fc.oneof({ arbitrary, weight: 12 }, { arbitrary: fc.jsonValue({ maxDepth: 1 }), weight: 1 })
  const word = fc.constantFrom('Uint8Array', 'Float64Array', 'ArrayBuffer', 'eval', '-ff', '__proto__', '(', 'g')
  const field = fc.constantFrom('type', 'name', 'message', 'status', 'headers', 'cause', 'toString', '__proto__', '$')
  const id = mostly(fc.nat(4))
  return {
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(word, fc.nat(8), fc.constant(null)),
      fc.record({ $: fc.nat(13), v: tie('value') }),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(field, tie('value'), { maxKeys: 3 }),
    ),
    entries: fc.array(
      mostly(
        fc.tuple(
          mostly(fc.constantFrom(CALL, CALL, WATCH, CANCEL, VALUE, 5)),
          id,
          id,
          mostly(fc.constantFrom('echo', 'echo', 'held', 'keyed', 'constructor')),
          mostly(fc.constantFrom(null, 'ahead')),
          mostly(fc.array(tie('value'), { maxLength: 2 })),
        ),
      ),
    ),
  }
})
const parts = fc.oneof(fc.array(fc.oneof(fc.uint8Array(), fc.base64String(), fc.anything())), fc.anything())
const cutShort = (text, end) => text.slice(0, text.length - (end % 4 === 0 ? end : 0))
const message = fc.oneof(
  {
    weight: 9,
    arbitrary: fc
      .tuple(entries, fc.nat(30), parts)
      .map(([list, end, parts]) => ({ arkmeToHost: cutShort(JSON.stringify(list), end), parts })),
  },
  { weight: 1, arbitrary: fc.oneof(fc.anything(), fc.record({ data: fc.record({ arkmeToHost: fc.anything() }) })) },
)

test('no series of messages throws, leaves work behind, or harms the window or another', async (t) => {
  const running = new Set()
  let reached = 0
  const handlers = {
    echo: (_context, ...args) => (reached++, args),
    keyed: ({ run }, ...key) => run({ key, operation: () => 1 }),
    held: ({ signal }) =>
      new Promise(() => running.add(signal) && signal.addEventListener('abort', () => running.delete(signal))),
  }
  const { coord, roundTrip } = await openWindow(t, {})
  const prototypes = () => [Object, Array, Error].map(({ prototype }) => Reflect.ownKeys(prototype))
  const before = prototypes()
  const isHarmless = async (messages) => {
    const { port, answers, send } = rawWindow(coord, handlers)
    for (const message of messages) port.emit('message', message)
    send([[CALL, -0.5, -0.5, 'echo', null, ['still here']]])
    await settle()
    assert.deepEqual(
      answers.find(([, id]) => id === -0.5),
      [VALUE, -0.5, true, ['still here']],
    )
    port.emit('close')
    await roundTrip()
    assert.equal(running.size, 0)
  }
  const numRuns = Number(process.env.FUZZ_RUNS ?? 500)
  await fc.assert(fc.asyncProperty(fc.array(message, { maxLength: 6 }), isHarmless), { seed: 16, numRuns })
  assert.ok(reached > 1.5 * numRuns, `only ${reached} calls got as far as a handler`)
  assert.deepEqual(prototypes(), before)
})

test('no answer from a host throws in the window', async () => {
  const port = Object.assign(new EventEmitter(), {
    postMessage: ({ arkmeToHost }) => port.emit('asked', JSON.parse(arkmeToHost)),
  })
  const client = connect(port)
  const settles = async (list, parts) => {
    port.once('asked', ([[, id]]) => {
      const answers = [...list.filter((entry) => entry?.[0] !== 5), [VALUE, id, true, list[0]?.[5]]]
      port.emit('message', { arkmeToWindow: JSON.stringify(answers), parts })
    })
    await client.call('any', []).catch((error) => assert.match(error.message, /'any' cannot be cloned/))
  }
  await fc.assert(fc.asyncProperty(entries, parts, settles), { seed: 16, numRuns: 500 })
})
