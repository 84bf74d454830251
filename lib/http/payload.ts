import { ContentKind, Slot } from '../addon.js'
import { copy } from '../values/copy.js'
import type { Driver } from '../driver.js'
import { addon, NONE, numbers } from '../mailbox.js'
import { parseMarked, unmark } from './json.js'

/** A whole reply, from which each caller gets its own `data`. */
export class Payload {
  readonly status = numbers[Slot.Status]! | 0
  readonly size = numbers[Slot.Size]!
  readonly retryAfter = numbers[Slot.RetryAfter] === NONE ? undefined : numbers[Slot.RetryAfter]
  readonly head: string
  /** Whether more than one caller may come to take from it. */
  readonly #isShared: boolean
  #kind: ContentKind = numbers[Slot.Content]! | 0
  /** JSON stays text until a second caller needs it: most entries are never read again. */
  #body: unknown
  /** The reading that showed the JSON to be good, which the first caller gets. */
  #first: unknown
  #isTree = true

  /** Takes the reply that the binding has just posted. */
  constructor(driver: Driver, isShared: boolean) {
    this.#isShared = isShared
    this.head = driver.call(addon.takeHead) ?? ''
    this.#body = driver.call(addon.takeBody)
  }

  /** Throws if the body should be JSON and is not. */
  verify(): void {
    if (this.#isJsonText()) this.#first = this.#parse()
  }

  take(isCopied: boolean): unknown {
    if (this.#isJsonText()) {
      const data = this.#first === undefined ? this.#parse() : this.#first
      const isFirst = this.#first !== undefined
      this.#first = undefined
      if (isFirst && isCopied) return data
      this.#body = data
      this.#kind = ContentKind.Empty
    }
    if (isCopied) return this.#isShared ? copy(this.#body, this.#isTree) : this.#body
    // Its taker could tie it in a knot.
    this.#isTree = false
    return this.#body
  }

  /** What the body holds, or its text if that is broken JSON. */
  explain(): unknown {
    try {
      return this.#isJsonText() ? this.#parse() : this.#body
    } catch {
      return unmark(this.#body as string)
    }
  }

  #isJsonText(): boolean {
    return this.#kind === ContentKind.Json || this.#kind === ContentKind.MarkedJson
  }

  #parse(): unknown {
    return this.#kind === ContentKind.Json ? JSON.parse(this.#body as string) : parseMarked(this.#body as string)
  }
}
