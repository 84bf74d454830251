/** The most that one call's key, scope, service and `invalidates` may take together. */
const MAX_BYTES = 16 << 20

/** Writes bytes and texts into an array that grows as needed. */
export class ByteWriter {
  bytes: Uint8Array
  /** Where the next byte goes. Setting it back discards what was written since. */
  end = 0
  readonly #onGrow: ((bytes: Uint8Array) => void) | undefined

  constructor(length: number, onGrow?: (bytes: Uint8Array) => void) {
    this.bytes = new Uint8Array(length)
    this.#onGrow = onGrow
  }

  /** Takes that many bytes from {@link end} on, and gives the array to write them in. */
  reserve(length: number): Uint8Array {
    if (this.end + length > this.bytes.length) this.#grow(this.end + length)
    this.end += length
    return this.bytes
  }

  copyFrom(start: number): Uint8Array {
    return this.bytes.slice(start, this.end)
  }

  /** Leaves room for the length of what follows, which {@link endItem} fills in. */
  beginItem(): number {
    this.reserve(4)
    return this.end
  }

  endItem(start: number): void {
    for (let index = 0; index < 4; index++) this.bytes[start - 4 + index] = (this.end - start) >> (8 * index)
  }

  writeByte(byte: number): void {
    this.reserve(1)[this.end - 1] = byte
  }

  writeBytes(source: Uint8Array): void {
    this.reserve(source.length).set(source, this.end - source.length)
  }

  /**
   * Each UTF-16 unit by itself, as UTF-8 would have it, so that texts sort and begin with one another as they do in
   * JavaScript and lone surrogates stay apart. No byte is zero: 0 and 1 take two bytes.
   */
  writeText(text: string): void {
    for (let index = this.#writeAscii(text); index < text.length; index++) {
      const unit = text.charCodeAt(index)
      if (unit <= 1) this.writeByte(1)
      if (unit > 0x7ff) this.writeByte(0xe0 | (unit >> 12))
      if (unit > 0x7f) this.writeByte(unit > 0x7ff ? 0x80 | ((unit >> 6) & 0x3f) : 0xc0 | (unit >> 6))
      this.writeByte(unit > 0x7f ? 0x80 | (unit & 0x3f) : unit <= 1 ? unit + 1 : unit)
    }
  }

  /** For a name that the engine also gets as a string. */
  writeUtf8(text: string): void {
    const done = this.#writeAscii(text)
    if (done < text.length) this.writeBytes(Buffer.from(text.slice(done)))
  }

  /** Writes units for as long as each is its own byte, and gives how many that was. */
  #writeAscii(text: string): number {
    const start = this.end
    const into = this.reserve(text.length)
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index)
      if (unit <= 1 || unit > 0x7f) {
        this.end = start + index
        return index
      }
      into[start + index] = unit
    }
    return text.length
  }

  #grow(needed: number): void {
    if (needed > MAX_BYTES)
      throw new RangeError(`key must take at most ${MAX_BYTES >> 20} MiB, with scope and invalidates`)
    const larger = new Uint8Array(Math.min(needed * 2, MAX_BYTES))
    larger.set(this.bytes)
    this.#onGrow?.(larger)
    this.bytes = larger
  }
}
