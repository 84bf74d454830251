// Electron's `MessagePortMain`: an emitter that gives `{ data }`, is silent until `start()`, and hears only the other
// end close.

import { EventEmitter } from 'node:events'

class MessagePortMain extends EventEmitter {
  #port
  #hasClosed = false

  constructor(port) {
    super()
    this.#port = port
  }

  start() {
    this.#port.on('message', (data) => this.emit('message', { data, ports: [] }))
    this.#port.on('close', () => this.#hasClosed || this.emit('close'))
  }

  postMessage(message) {
    this.#port.postMessage(message)
  }

  close() {
    this.#hasClosed = true
    this.#port.close()
  }
}

export const inMain = (port) => new MessagePortMain(port)

export class MessageChannelMain {
  constructor() {
    const { port1, port2 } = new MessageChannel()
    Object.assign(this, { port1: inMain(port1), port2: inMain(port2) })
  }
}
