// Bodies that only JavaScript can read: an upload's, and the reply from a service's own `fetch`.

import type { Flight } from '../calls/flight.js'
import { CoordinatorError } from '../errors.js'
import { freeBuffer } from '../seam/standalone.js'
import type { StreamedBody } from './streamed-body.js'

type Chunks = AsyncIterator<Uint8Array>

const CHUNK_BYTES = 256 << 10

/** Hands over one chunk each time that the exchange asks. */
export class ChunkSender {
  isDone = false
  readonly #flight: Flight
  readonly #chunks: Chunks | undefined
  readonly #onError: (cause: unknown) => void
  #isStopped = false

  constructor(flight: Flight, chunks: Chunks | undefined, onError: (cause: unknown) => void) {
    this.#flight = flight
    this.#chunks = chunks
    this.#onError = onError
  }

  async sendNext(): Promise<void> {
    try {
      const next = await this.#chunks?.next()
      if (this.#isStopped) return
      const chunk =
        next?.done === false
          ? new Uint8Array(next.value.buffer, next.value.byteOffset, next.value.byteLength)
          : undefined
      this.isDone = chunk === undefined
      this.#flight.core.engine.answerChunk(this.#flight, chunk)
    } catch (cause) {
      if (!this.#isStopped) this.#onError(cause)
    }
  }

  /** It runs none of the host's code yet. */
  stop(): void {
    if (this.#isStopped) return
    this.#isStopped = true
    if (!this.isDone) this.#flight.core.engine.defer(() => void this.#chunks?.return?.().catch(() => {}))
  }
}

export function chunksOf(upload: Blob | StreamedBody): Chunks {
  return upload instanceof Blob ? chunksOfBlob(upload) : upload.chunks()
}

export function unreadableBodyError(cause: unknown): CoordinatorError {
  const problem = 'the body cannot be read: its file has changed, or its stream has failed or is used up'
  return new CoordinatorError('ERR_FILE', problem, { cause })
}

/** A part that is in memory comes as one chunk however large, which would be copied whole. */
async function* chunksOfBlob(upload: Blob): Chunks {
  for await (const chunk of upload.stream()) {
    for (let at = 0; at < chunk.length; at += CHUNK_BYTES) yield chunk.subarray(at, at + CHUNK_BYTES)
    // A subclass may be handing out its own bytes.
    if (upload.stream === Blob.prototype.stream && chunk.length === chunk.buffer.byteLength) freeBuffer(chunk.buffer)
  }
}
