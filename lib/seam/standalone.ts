// What the addon does for lib/ apart from any one coordinator.

import { addon, bridge } from './native.js'

export const BIG_INTEGER_MARKER = addon.bigIntegerMarker()

/** Frees the buffer's memory now, and leaves it empty. */
export const freeBuffer: (buffer: ArrayBuffer) => void = addon.free

let isWatchingExit = false

/** Removes temporary files, and flushes each disk. */
export function tidyUpAtExit(): void {
  if (!isWatchingExit) process.once('exit', () => addon.abandonAll(bridge))
  isWatchingExit = true
}
