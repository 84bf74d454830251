const MAX_KEPT_BYTES = 8 << 20

/**
 * A request's body that the host gave as a stream. It is sent as it comes. Its start is kept, so that a redirect, a
 * refresh or a retry can send a short one again.
 */
export class StreamedBody {
  /** `Infinity` when it is not known. */
  readonly size: number
  readonly #reader: ReadableStreamDefaultReader<Uint8Array | string>
  #kept: Uint8Array[] = []
  #bytes = 0
  #count = 0
  /** A send that was cut short may have left a read behind, which the next takes over. */
  #reading: Promise<Uint8Array | undefined> | undefined

  constructor(stream: ReadableStream, size: number) {
    this.#reader = stream.getReader()
    this.size = size
  }

  get canBeSentAgain(): boolean {
    return this.#bytes <= MAX_KEPT_BYTES
  }

  /** From the start. */
  async *chunks(): AsyncGenerator<Uint8Array> {
    for (let index = 0; ; index++) {
      const chunk = index < this.#count ? this.#keptAt(index) : await (this.#reading ??= this.#readNext())
      if (chunk === undefined) return
      yield chunk
    }
  }

  cancel(reason: unknown): void {
    this.#kept = []
    this.#reader.cancel(reason).catch(() => {})
  }

  #keptAt(index: number): Uint8Array {
    const chunk = this.#kept[index]
    if (chunk === undefined) throw new Error('a stream of more than 8 MiB cannot be sent a second time')
    return chunk
  }

  async #readNext(): Promise<Uint8Array | undefined> {
    const { done, value } = await this.#reader.read()
    if (done) return undefined
    // A copy, since the host may fill the same buffer again.
    const chunk = Buffer.from(value)
    this.#bytes += chunk.length
    this.#count++
    if (this.canBeSentAgain) this.#kept.push(chunk)
    else this.#kept = []
    this.#reading = undefined
    return chunk
  }
}
