// Puts a server at a distance: a relay on loopback that holds all bytes for half a round trip each way.

import { once } from 'node:events'
import { connect, createServer } from 'node:net'

/** Gives the origin of the relay, and the function that stops it. */
export async function atDistance(origin, roundTrip) {
  const url = new URL(origin)
  const { port } = url
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port, noDelay: true })
    // The TCP handshake, which loopback makes at once, takes a round trip too.
    setTimeout(() => forward(near, far, roundTrip / 2), roundTrip)
    forward(far, near, roundTrip / 2)
    for (const socket of [near, far]) socket.on('error', () => {})
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  url.port = relay.address().port
  return { origin: url.origin, stop: () => once(relay.close(), 'close') }
}

function forward(from, to, delay) {
  from.on('data', (bytes) => setTimeout(() => to.write(bytes), delay))
  const end = () => setTimeout(() => to.destroy(), delay)
  if (from.destroyed) end()
  else from.on('close', end)
}
