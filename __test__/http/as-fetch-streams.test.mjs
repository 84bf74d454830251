import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { test } from 'node:test'
import { CoordinatorError } from 'arkme-coordinator'
import { openCoordinator, until } from '../support/coordinator.mjs'
import { builtIn, overBothTransports, refusingUrl } from '../support/transports.mjs'

const posting = (body, init) => ({ method: 'POST', body, duplex: 'half', ...init })

function openStream() {
  const source = { reasons: [] }
  source.stream = new ReadableStream({
    start: (controller) => (source.controller = controller),
    cancel: (reason) => void source.reasons.push(reason),
  })
  return source
}

overBothTransports((connect) => {
  test('a failure of the network is a TypeError with our code, before the headers and after', async (t) => {
    const { server, coord } = await connect(t)
    const failing = coord
      .asFetch()(server.url)
      .catch((error) => error)
    ;(await server.hit(0)).req.socket.destroy()
    const begun = coord.asFetch()(server.url)
    ;(await server.hit(1)).res.write('a')
    const reading = (await begun).text().catch((error) => error)
    server.hits[1].req.socket.destroy()
    for (const [error, message] of [
      [await failing, 'fetch failed'],
      [await reading, 'terminated'],
    ]) {
      assert.ok(error instanceof TypeError && error.cause instanceof CoordinatorError)
      assert.deepEqual([error.message, error.code, error.sent], [message, 'ERR_NETWORK', true])
    }
  })

  test('a failure status resolves at its headers, and its body may have any size', async (t) => {
    const { server, coord } = await connect(t, ({ res }) => res.writeHead(500).write('a'))
    const outcomes = []
    const listener = ({ type, outcome }) => type === 'settled' && outcomes.push(outcome)
    subscribe('arkme-coordinator', listener)
    t.after(() => unsubscribe('arkme-coordinator', listener))
    const response = await coord.asFetch({ lane: 'open' })(server.url)
    server.hits[0].res.end(Buffer.alloc(9 << 20))
    assert.deepEqual([response.status, (await response.arrayBuffer()).byteLength], [500, (9 << 20) + 1])
    assert.deepEqual(outcomes, ['failure'])
  })

  test('the body is a byte stream, which fills the buffers that a reader brings', async (t) => {
    const { server, coord } = await connect(t, (hit) => hit.reply('abcde'))
    for (const options of [{}, { key: 'k' }]) {
      const reader = (await coord.asFetch(options)(server.url)).body.getReader({ mode: 'byob' })
      const parts = []
      for (let next; !(next = await reader.read(new Uint8Array(2))).done;)
        parts.push(Buffer.from(next.value).toString())
      assert.deepEqual(parts, ['ab', 'cd', 'e'])
    }
  })

  test('a stream as the body goes out before it has ended', async (t) => {
    let received = ''
    const listen = (socket) =>
      socket.on('data', (bytes) => {
        received += bytes
        if (received.endsWith('0\r\n\r\n')) socket.end('HTTP/1.1 204 Done\r\n\r\n')
      })
    const { server, coord } = await connect(t, listen, { isRaw: true })
    const { stream, controller } = openStream()
    const call = coord.asFetch()(server.url, posting(stream))
    controller.enqueue(Buffer.from('first'))
    await until(() => received.includes('first'))
    controller.enqueue('second')
    controller.close()
    assert.equal((await call).status, 204)
    assert.match(received, /transfer-encoding: chunked.*first.*second/is)
  })

  test('a short stream is sent again for a retry, and the failure of a long one stands', async (t) => {
    const { server, coord } = await connect(t, (hit, index) => hit.reply('', { status: index === 1 ? 200 : 500 }))
    const send = (bytes) => coord.asFetch({ retry: 1 })(server.url, posting(new Blob([bytes]).stream()))
    assert.deepEqual([(await send('abc')).status, (await send(Buffer.alloc(9 << 20))).status], [200, 500])
    assert.deepEqual(
      server.hits.map(({ body }) => body.length),
      [3, 3, 9 << 20],
    )
  })

  test('a stream that fails, fails the call, and no request arrives whole', async (t) => {
    const { server, coord } = await connect(t, (hit) => hit.reply(''))
    const { stream, controller } = openStream()
    const call = coord
      .asFetch({ retry: 1 })(server.url, posting(stream))
      .catch((error) => error)
    controller.enqueue(Buffer.from('a'))
    await until(() => server.sockets.length === 1)
    controller.error(new Error('mine'))
    const error = await call
    assert.deepEqual([error.message, error.code, error.cause.cause.message], ['fetch failed', 'ERR_FILE', 'mine'])
    await until(() => server.sockets[0].destroyed)
    assert.equal(server.hits.length, 0)
  })
})

test('a stream that is longer or shorter than its content-length never arrives as a whole request', async (t) => {
  const { server, coord } = await builtIn(t, (hit) => hit.reply(''))
  for (const length of [2, 4]) {
    const init = posting(new Blob(['abc']).stream(), { headers: { 'content-length': length } })
    await assert.rejects(coord.asFetch()(server.url, init), ({ cause }) => /content-length/.test(cause.message))
  }
  assert.equal(server.hits.length, 0)
})

test('a stream is cancelled when its call is aborted or refused', async (t) => {
  const { server, coord } = await builtIn(t)
  const [aborted, refused, controller] = [openStream(), openStream(), new AbortController()]
  const call = coord.asFetch()(server.url, posting(aborted.stream, { signal: controller.signal }))
  await until(() => server.sockets.length === 1)
  controller.abort()
  await assert.rejects(call, { name: 'AbortError' })
  coord.close()
  await assert.rejects(coord.asFetch()(server.url, posting(refused.stream)), { name: 'CoordinatorError' })
  assert.deepEqual([aborted.reasons.length, refused.reasons.length], [1, 1])
})

test('a Request whose body was still being read at a login does not go out as the next user', async (t) => {
  const { server, coord } = await builtIn(t)
  coord.login('a')
  const { stream, controller } = openStream()
  const call = coord.asFetch(() => ({}))(new Request(server.url, posting(stream)))
  coord.login('b')
  controller.close()
  await assert.rejects(call, { code: 'ERR_STALE_ACCOUNT', sent: false })
})

test('a refused connection says that nothing was sent', async (t) => {
  const call = openCoordinator(t).asFetch()(await refusingUrl(t))
  await assert.rejects(call, { name: 'TypeError', message: 'fetch failed', code: 'ERR_NETWORK', sent: false })
})

test('integrity is checked for each caller, also on a hit', async (t) => {
  const { server, coord } = await builtIn(t, (hit) => hit.reply('abc'))
  const fetch = coord.asFetch({ key: 'k', ttl: 60_000 })
  const of = (text) => ({ integrity: `sha256-${createHash('sha256').update(text).digest('base64url')}` })
  assert.equal(await (await fetch(server.url, of('abc'))).text(), 'abc')
  await assert.rejects(fetch(server.url, of('abd')), {
    message: 'fetch failed',
    cause: new Error('integrity mismatch'),
  })
  assert.equal(server.hits.length, 1)
})

test('a data: URL is read, as SDKs do to find the class of Response', async (t) => {
  assert.equal(await (await openCoordinator(t).asFetch()('data:,a%20b')).text(), 'a b')
})
