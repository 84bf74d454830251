import { HeldBytes } from '../seam/held-bytes.js'
import { ContentKind } from '../seam/kinds.js'
import type { Storable, Stored } from '../seam/terms.js'
import { SIMPLE } from '../values/copy.js'
import { measureParsed } from '../values/measure.js'
import { Original } from '../values/shared-value.js'
import { ARRAY_BUFFER_BYTES, stringBytes, VIEW_BYTES } from '../values/sizes.js'
import { type BigIntegers, parseMarked, unmark } from './json.js'

export interface PayloadParts {
  status: number
  /** The decoded bytes of the body. */
  size: number
  retryAfter?: number | undefined
  /** As {@link replyHeaders} reads it. */
  head: string
  kind: ContentKind
  /** A string for text and JSON, a `Buffer` or {@link HeldBytes} for bytes, and `undefined` when empty. */
  body: unknown
  /** Whether more than one caller may come to take from it. */
  isShared: boolean
  /** Whether it may be written to disk, for which JSON keeps its text. */
  mayPersist?: boolean | undefined
  /** @default 'bigint' */
  bigIntegers?: BigIntegers | undefined
}

/** What a payload takes, without its head and body. */
const PAYLOAD_BYTES = 160
const settled = Promise.resolve()

/** A whole reply, from which each caller gets its own `data`. */
export class Payload implements Storable {
  readonly status: number
  readonly size: number
  readonly retryAfter: number | undefined
  readonly head: string
  /** Hears the new {@link bytes} when {@link take} has swapped JSON text for its tree, which happens at most once. */
  onResize: ((bytes: number) => void) | undefined
  readonly #kind: ContentKind
  readonly #isShared: boolean
  readonly #bigIntegers: BigIntegers
  /** JSON stays text until a second caller needs it: most entries are never read again. */
  #body: string | Original | HeldBytes
  #bodyBytes: number | undefined
  #keptText: string | undefined
  /** The reading that showed the JSON to be good, which the first caller gets. */
  #firstReading: unknown

  constructor({
    status,
    size,
    retryAfter,
    head,
    kind,
    body,
    isShared,
    mayPersist,
    bigIntegers = 'bigint',
  }: PayloadParts) {
    this.status = status
    this.size = size
    this.retryAfter = retryAfter
    this.head = head
    this.#kind = kind
    this.#isShared = isShared
    this.#bigIntegers = bigIntegers
    this.#body = isJson(kind) || body instanceof HeldBytes ? (body as string | HeldBytes) : new Original(body, SIMPLE)
    if (mayPersist && isJson(kind)) this.#keptText = body as string
  }

  /** About how much memory it holds now. One that is not shared is never stored, and counts for nothing. */
  get bytes(): number {
    return this.#isShared ? PAYLOAD_BYTES + this.head.length + (this.#bodyBytes ??= this.#measureBody()) : 0
  }

  /** What is to be done once the engine has forgotten it, and all its callers have taken from it. */
  get release(): (() => void) | undefined {
    return this.#body instanceof HeldBytes ? () => this.#body instanceof HeldBytes && this.#body.release() : undefined
  }

  /** Throws if the body should be JSON and is not. */
  verify(): void {
    if (typeof this.#body !== 'string') return
    this.#firstReading = this.#parse(this.#body)
    // A renewal in the background has no caller, and the reading would stay in the cache uncounted.
    if (this.#isShared) void settled.then(() => void (this.#firstReading = undefined))
  }

  take(isCopied: boolean): unknown {
    if (this.#body instanceof HeldBytes) {
      if (isCopied) return this.#body.copy()
      const bytes = this.#body.copy()
      this.#body.release()
      this.#body = new Original(bytes, SIMPLE)
    }
    if (typeof this.#body !== 'string') return this.#isShared ? this.#body.take(isCopied) : this.#body.value
    const isFirst = this.#firstReading !== undefined
    const data = isFirst ? this.#firstReading : this.#parse(this.#body)
    this.#firstReading = undefined
    if (isCopied && (isFirst || !this.#isShared)) return data
    const tree = (this.#body = new Original(data, SIMPLE))
    this.#bodyBytes = undefined
    this.onResize?.(this.bytes)
    return tree.take(isCopied)
  }

  /** What the body holds, or its text if that is broken JSON. */
  explain(): unknown {
    if (typeof this.#body !== 'string') return this.#value()
    try {
      return this.#parse(this.#body)
    } catch {
      return unmark(this.#body)
    }
  }

  /** The same reply after a 304 with that head, whose headers replace those of the same names. */
  renewed(head: string): Payload {
    const renewed = new Payload({
      status: this.status,
      size: this.size,
      retryAfter: this.retryAfter,
      head: mergeHeads(this.head, head),
      kind: this.#kind,
      body: undefined,
      isShared: this.#isShared,
      bigIntegers: this.#bigIntegers,
    })
    if (this.#body instanceof HeldBytes) this.#body.addOwner()
    renewed.#body = this.#body
    renewed.#keptText = this.#keptText
    renewed.#bodyBytes = this.#bodyBytes
    return renewed
  }

  toStored(): Stored | undefined {
    const text = typeof this.#body === 'string' ? this.#body : this.#keptText
    if (isJson(this.#kind) && text === undefined) return undefined
    const json = this.#kind === ContentKind.MarkedJson ? unmark(text!) : text
    const body = json ?? (this.#value() as Stored['body'])
    return { kind: this.#kind, status: this.status, size: this.size, head: withoutCookies(this.head), body }
  }

  /** For a body that is not JSON text. */
  #value(): unknown {
    return this.#body instanceof HeldBytes ? this.#body.copy() : (this.#body as Original).value
  }

  #parse(text: string): unknown {
    return this.#kind === ContentKind.Json ? JSON.parse(text) : parseMarked(text, this.#bigIntegers)
  }

  #measureBody(): number {
    if (typeof this.#body === 'string') return stringBytes(this.#body)
    return this.#kind === ContentKind.Bytes
      ? VIEW_BYTES + ARRAY_BUFFER_BYTES + this.size
      : measureParsed(this.#value()) + (this.#keptText === undefined ? 0 : stringBytes(this.#keptText))
  }
}

function isJson(kind: ContentKind): boolean {
  return kind === ContentKind.Json || kind === ContentKind.MarkedJson
}

/** The binding writes every name in lower case. */
function mergeHeads(stored: string, latest: string): string {
  const updates = headerPairsOf(latest)
  const replaced = new Set(updates.map(([name]) => name))
  return withHeaders(stored, [...headerPairsOf(stored).filter(([name]) => !replaced.has(name)), ...updates])
}

function withoutCookies(head: string): string {
  if (!head.includes('\nset-cookie')) return head
  return withHeaders(
    head,
    headerPairsOf(head).filter(([name]) => !name.startsWith('set-cookie')),
  )
}

function withHeaders(head: string, pairs: [string, string][]): string {
  return [head.split('\n', 1)[0], ...pairs.flat()].join('\n')
}

function headerPairsOf(head: string): [name: string, value: string][] {
  const lines = head.split('\n')
  const pairs: [string, string][] = []
  for (let index = 1; index < lines.length; index += 2) pairs.push([lines[index]!, lines[index + 1]!])
  return pairs
}
