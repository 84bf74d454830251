// The addon, and the arrays through which frequent calls pass their arguments and results.

import { CoordinatorError } from '../errors.js'
import { ByteWriter } from '../values/byte-writer.js'
import { type Created, type Options, Slot } from './addon.js'
import { loadAddon } from './load-addon.js'

// Copied, since V8 keeps an addon's exports as a dictionary, which is slower to read.
export const addon = { ...loadAddon() }
export const numbers = new Float64Array(Slot.Count)
export const actions = new Int32Array(4 * 1024)
export const writer: ByteWriter = new ByteWriter(16 << 10, (bytes) => addon.replaceBytes(bridge, bytes))

/** Who is woken when the I/O thread has events for the coordinator with that handle. */
export const listeners: WeakRef<{ wake(): void }>[] = []

export const bridge = addon.connect(numbers, actions, writer.bytes, (handle) => listeners[handle]?.deref()?.wake())

export function create(options: Options): Created {
  try {
    return addon.create(bridge, options)
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    if (code === 'InvalidArg') throw new TypeError(message)
    throw new CoordinatorError('ERR_INTERNAL', 'the coordinator could not be made', { sent: false, cause: error })
  }
}

/** As arguments these take 128 KiB of stack. V8 wants 40 KiB of that to compile a function on its first call. */
const STACK_FILLER = { length: 16 << 10 }

/** Throws the usual `RangeError` now, while nothing has changed, if the stack could overflow during an input. */
export function checkStack(): void {
  Reflect.apply(() => {}, undefined, STACK_FILLER)
  addon.noteStackRoom(bridge)
}
