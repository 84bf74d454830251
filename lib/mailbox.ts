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

/**
 * Each UTF-16 unit by itself, as UTF-8 would have it, so that texts sort and begin with one another as they do in
 * JavaScript and lone surrogates stay apart. No byte is zero: 0 and 1 take two bytes.
 */
export function writeText(text: string): void {
  const done = writeAscii(text)
  for (let index = done; index < text.length; index++) {
    const unit = text.charCodeAt(index)
    if (unit <= 1) writeByte(1)
    if (unit > 0x7ff) writeByte(0xe0 | (unit >> 12))
    if (unit > 0x7f) writeByte(unit > 0x7ff ? 0x80 | ((unit >> 6) & 0x3f) : 0xc0 | (unit >> 6))
    writeByte(unit > 0x7f ? 0x80 | (unit & 0x3f) : unit <= 1 ? unit + 1 : unit)
  }
}

/** For a name that the engine also gets as a string. */
function writeUtf8(text: string): void {
  const done = writeAscii(text)
  if (done < text.length) writeBytes(Buffer.from(text.slice(done)))
}

/** Writes units for as long as each is its own byte, and gives how many that was. */
function writeAscii(text: string): number {
  const start = end
  const into = reserve(text.length)
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index)
    if (unit <= 1 || unit > 0x7f) {
      end = start + index
      return index
    }
    into[start + index] = unit
  }
  return text.length
}

/** Ends the key, and writes the two names that follow it. */
export function writeNames(scope: string | undefined, service: string | undefined): void {
  numbers[Slot.KeyEnd] = end
  if (scope !== undefined) writeText(scope)
  numbers[Slot.ScopeEnd] = end
  if (service !== undefined) writeUtf8(service)
  numbers[Slot.ServiceEnd] = numbers[Slot.InvalidatesEnd] = end
}
