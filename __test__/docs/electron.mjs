// Stands in for `electron`. It calls each handler that it is given, so that the snippets' callbacks run too.

export const app = {
  whenReady: async () => {},
  getPath: () => '.',
  on: (_name, listener) => process.once('beforeExit', listener),
}
export const powerMonitor = { on: (_name, listener) => setImmediate(listener) }
export const ipcMain = { handle: (_name, handler) => handler({}, 7) }
export const safeStorage = { encryptString: (text) => Buffer.from(text), decryptString: String }
export const net = { fetch }
