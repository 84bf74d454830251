// The arrays through which frequent calls pass their arguments and results. Rust keeps their addresses, so
// they live here for good and are never handed out.

import { Slot } from './addon.js'
import { loadAddon } from './load-addon.js'

// Copied, since V8 keeps an addon's exports as a dictionary, which is slower to read.
export const addon = { ...loadAddon() }
export const numbers = new Float64Array(Slot.Count)
export const actions = new Int32Array(4 * 1024)
export const NONE = -1

/** The most that one call's key, scope, service and `invalidates` may take together. */
const MAX_BYTES = 16 << 20

let bytes = new Uint8Array(16 << 10)
let end = 0
let letters = 0

/** Who is woken when the I/O thread has reports for the coordinator with that handle. */
export const listeners: WeakRef<{ wake(): void }>[] = []

export const host = addon.connect(numbers, actions, bytes, (handle) => listeners[handle]?.deref()?.wake())

/** Begins to write. The number it gives goes to {@link assertUndisturbed}. */
export function begin(): number {
  end = 0
  return (letters = (letters + 1) | 0)
}

/** Reading a key can run the host's getters, and those can call the coordinator. */
export function assertUndisturbed(letter: number): void {
  if (letter !== letters) throw new TypeError('a getter in a key must not call the coordinator')
}

export function position(): number {
  return end
}

export function rewind(to: number): void {
  end = to
}

export function written(start: number): Uint8Array {
  return bytes.slice(start, end)
}

/** Takes that many bytes from {@link position} on, and gives the array to write them in. */
export function reserve(length: number): Uint8Array {
  if (end + length > bytes.length) grow(end + length)
  end += length
  return bytes
}

function grow(needed: number): void {
  if (needed > MAX_BYTES)
    throw new RangeError(`key must take at most ${MAX_BYTES >> 20} MiB, with scope and invalidates`)
  const larger = new Uint8Array(Math.min(needed * 2, MAX_BYTES))
  larger.set(bytes)
  addon.replaceBytes(host, larger)
  bytes = larger
}

export function writeByte(byte: number): void {
  reserve(1)[end - 1] = byte
}

export function writeBytes(source: Uint8Array): void {
  reserve(source.length).set(source, end - source.length)
}
