// Stands in for `electron` in the main process. The windows that it makes are for a test to fill.

import { EventEmitter } from 'node:events'

export { net } from './net.mjs'

export const app = Object.assign(new EventEmitter(), { whenReady: async () => {}, getPath: () => '.' })
process.once('beforeExit', () => app.emit('will-quit'))

export const powerMonitor = new EventEmitter()
export const safeStorage = { encryptString: (text) => Buffer.from(text), decryptString: String }

export class BrowserWindow {
  webContents = Object.assign(new EventEmitter(), { ipc: new EventEmitter(), async loadFile() {} })

  constructor() {
    app.emit('browser-window-created', {}, this)
  }
}
