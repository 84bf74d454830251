// What class instances hold. An instance is cached by reference and may lead to the whole heap, so the work is
// bounded, and a large part that many of them point at, such as a client, is not charged to each.

import { extrasOf } from './extras.js'
import { classify, Kind } from './kind.js'
import { Tally } from './tally.js'

/** After this many objects, the rest of each collection is judged by its first members. */
const MAX_COUNTED_EXACTLY = 20_000
const SAMPLE_SIZE = 16
const MAX_COUNTED = 50_000
const MAX_DEPTH = 32
const LARGE_PART_BYTES = 16 << 10
/** Two, since one result is often rewrapped, as when a composite builds on an inner call. */
const MAX_CHARGED_OWNERS = 2

/** For each large part, the instances that have been charged for it. */
const owners = new WeakMap<object, { count: number; instances: WeakSet<object> }>()

export class InstanceTally extends Tally {
  readonly #seen = new Set<object>()
  /** Objects that lie too deep for the stack. */
  readonly #postponed: object[] = []
  /** The outermost instance, through which the present object was reached. */
  #owner: object = this
  #depth = 0

  constructor() {
    super(true)
  }

  /** Counts the instances that one value holds, and all that they lead to. */
  countAll(instances: object[]): number {
    this.countEach(instances)
    for (let next = this.#postponed.pop(); next !== undefined; next = this.#postponed.pop()) this.reach(next)
    return Math.round(this.bytes)
  }

  protected reach(object: object): void {
    if (this.#seen.size >= MAX_COUNTED || this.#seen.has(object) || this.#belongsToOthers(object)) return
    if (this.#depth === MAX_DEPTH) return void this.#postponed.push(object)
    if (this.#depth === 0) this.#owner = object
    this.#seen.add(object)
    const before = this.bytes
    this.#depth++
    try {
      const kind = classify(object)
      this.countObject(object, kind, kind === Kind.Instance ? undefined : extrasOf(object, kind))
    } catch {
      // A proxy may refuse to be read, which is no reason to fail the call.
    }
    if (--this.#depth > 0 && this.bytes - before >= LARGE_PART_BYTES) this.#noteOwner(object)
  }

  protected override countEach(values: readonly unknown[]): void {
    if (values.length <= 2 * SAMPLE_SIZE) return super.countEach(values)
    // The first is left out of the mean, since it pays for all that the members have in common.
    this.count(values[0])
    const afterFirst = this.bytes
    let next = 1
    while (next < values.length && (next <= SAMPLE_SIZE || this.#seen.size <= MAX_COUNTED_EXACTLY)) {
      this.count(values[next++])
    }
    this.bytes += ((this.bytes - afterFirst) / (next - 1)) * (values.length - next)
  }

  #belongsToOthers(object: object): boolean {
    const charged = this.#depth === 0 ? undefined : owners.get(object)
    return charged?.count === MAX_CHARGED_OWNERS && !charged.instances.has(this.#owner)
  }

  #noteOwner(part: object): void {
    const charged = owners.get(part) ?? { count: 0, instances: new WeakSet() }
    if (!charged.instances.has(this.#owner)) charged.count++
    charged.instances.add(this.#owner)
    owners.set(part, charged)
  }
}
