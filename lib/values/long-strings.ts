// V8 hashes a long string by its length alone. Every look-up, in a `Set` or among the interned strings, then compares
// it with all others of that length, as far as their first difference. So these are told apart here first.

export const LONGEST_HASHED = 16_383

/** The most strings that one look-up may have to compare at length. */
const MAX_LOOKALIKES = 32
const SAMPLES = 64
const MAX_REMEMBERED_OPENINGS = 4_096

/** How many strings with each length and opening have been interned, in all coordinators. */
const internedByOpening = new Map<number, number>()

/** Whether interning the text is still cheap. A yes is counted. */
export function mayIntern(text: string): boolean {
  const opening = hashOf(text, 0, 4 * SAMPLES, 1)
  const count = internedByOpening.get(opening) ?? 0
  if (count === MAX_LOOKALIKES) return false
  if (internedByOpening.size === MAX_REMEMBERED_OPENINGS) internedByOpening.clear()
  internedByOpening.set(opening, count + 1)
  return true
}

/** A `Map` for long strings. It may leave out a string that has too many lookalikes. */
export class LongStringMap<T> {
  readonly #bySample = new Map<number, Map<string, T>>()

  get(text: string): T | undefined {
    return this.#bySample.get(sampleOf(text))?.get(text)
  }

  /** Says whether there was room. */
  set(text: string, value: T): boolean {
    const sample = sampleOf(text)
    const lookalikes = this.#bySample.get(sample) ?? new Map<string, T>()
    if (lookalikes.size === MAX_LOOKALIKES) return false
    this.#bySample.set(sample, lookalikes.set(text, value))
    return true
  }
}

/** Gives each long string one equal twin, which pins no larger string. */
export class Detacher {
  readonly #twins = new LongStringMap<string>()

  detach(text: string): string {
    const known = this.#twins.get(text)
    if (known !== undefined) return known
    // To slice a sum, V8 first writes the sum out anew.
    const twin = ` ${text}`.slice(1)
    // A twin that is not remembered would be made again for every reference to the text.
    return this.#twins.set(text, twin) ? twin : text
  }
}

function sampleOf(text: string): number {
  const { length } = text
  const ends = hashOf(text, 0, SAMPLES, 1) + 7 * hashOf(text, length - SAMPLES, length, 1)
  return ends ^ hashOf(text, 0, length, Math.floor(length / SAMPLES))
}

function hashOf(text: string, start: number, end: number, step: number): number {
  let hash = text.length
  for (let at = start; at < end; at += step) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  return hash
}
