// Each kind of port, as a pair of ends. `cut` is the window going away without a word.

import { EventEmitter, once } from 'node:events'
import { deserialize, serialize } from 'node:v8'
import { connect, expose } from 'arkme-coordinator/port'
import { WebSocket, WebSocketServer } from 'ws'
import { openCoordinator } from './coordinator.mjs'
import { MessageChannelMain } from './electron/ports.mjs'

function ends({ port1: host, port2: window }, wrap = (port) => port) {
  return { host: wrap(host), window: wrap(window), cut: () => window.close() }
}

const asWebPort = (port) =>
  Object.fromEntries(
    ['postMessage', 'addEventListener', 'removeEventListener', 'start', 'close'].map((name) => [
      name,
      port[name].bind(port),
    ]),
  )

async function sockets(t, encode, decode) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  await once(server, 'listening')
  const client = new WebSocket(`ws://127.0.0.1:${server.address().port}`)
  const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'open')])
  t.after(() => server.close())
  function wrap(socket) {
    const port = new EventEmitter()
    socket.on('message', (data) => port.emit('message', { data: decode(data) })).on('close', () => port.emit('close'))
    return Object.assign(port, { postMessage: (message) => socket.send(encode(message)), close: () => socket.close() })
  }
  return { host: wrap(accepted), window: wrap(client), cut: () => client.terminate() }
}

export const PORTS = {
  "Node's MessagePort": () => ends(new MessageChannel()),
  'a web MessagePort': () => ends(new MessageChannel(), asWebPort),
  MessagePortMain: () => ends(new MessageChannelMain()),
  'a WebSocket with JSON': (t) => sockets(t, JSON.stringify, JSON.parse),
  "a WebSocket with V8's serializer": (t) => sockets(t, serialize, deserialize),
}

/** A window that is connected to those handlers. */
export async function openWindow(t, handlers, { coord = openCoordinator(t), ports, ...options } = {}) {
  const { host, window, cut } = await (ports ?? PORTS["Node's MessagePort"])(t)
  t.after(cut)
  const stop = expose(coord, host, { ping: () => {}, ...handlers }, options)
  const client = connect(window)
  /** When it resolves, the host has read all that was sent before, and the window all the answers so far. */
  const roundTrip = () => client.call('ping', [])
  return { coord, client, host, window, cut, stop, roundTrip }
}

/** Options for a watch that note what it hears. */
export function heard(options) {
  const [values, errors] = [[], []]
  const listeners = { onValue: (value) => values.push(value), onError: (error) => errors.push(error) }
  return { values, errors, options: { ...listeners, ...options } }
}
