// Writes texts into the mailbox.

import { Slot } from './addon.js'
import { numbers, position, reserve, rewind, writeByte, writeBytes } from './mailbox.js'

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
  const start = position()
  const into = reserve(text.length)
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index)
    if (unit <= 1 || unit > 0x7f) {
      rewind(start + index)
      return index
    }
    into[start + index] = unit
  }
  return text.length
}

/** Ends the key, and writes the two names that follow it. */
export function writeNames(scope: string | undefined, service: string | undefined): void {
  numbers[Slot.KeyEnd] = position()
  if (scope !== undefined) writeText(scope)
  numbers[Slot.ScopeEnd] = position()
  if (service !== undefined) writeUtf8(service)
  numbers[Slot.ServiceEnd] = numbers[Slot.InvalidatesEnd] = position()
}
