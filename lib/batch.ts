import { AsyncResource } from 'node:async_hooks'
import type * as api from '../index.js'
import { Flag, Form, OutcomeKind, Slot } from './addon.js'
import { PRIORITIES } from './call-options.js'
import { Call } from './call.js'
import {
  checkBoolean,
  checkChoice,
  checkCount,
  checkNumber,
  checkSignal,
  checkText,
  kindOf,
  OptionNames,
  requireFunction,
  wrongType,
} from './options/check.js'
import type { Driver } from './driver.js'
import type { ScopeName } from './endings.js'
import { writeKey, writePart } from './values/key.js'
import { type Loader, Member } from './load.js'
import { addon, assertUndisturbed, begin, NONE, numbers, writeBytes, written } from './mailbox.js'
import { writeNames } from './text.js'
import type { SharedValue } from './values/shared-value.js'

const OPTIONS = new OptionNames(['key', 'scope', 'ttl', 'cooldown', 'maxSize', 'window', 'load'])
const MEMBER_OPTIONS = new OptionNames(['signal', 'priority', 'fresh'])
const DEFAULT_MAX_SIZE = 50
// Taken now, so that fake timers put in later do not stop a tick from ending.
const { nextTick } = process
let batches = 0

export function batch<Id, T>(driver: Driver, options: api.Batch<Id, T>): api.BatchLoader<Id, T> {
  const batch = new Batch(driver, options as api.Batch<unknown, unknown>)
  return {
    get: async (id, member) => (await batch.ask([id], member))[0] as T | undefined,
    async getMany(ids, member) {
      if (typeof ids !== 'object' || typeof ids?.[Symbol.iterator] !== 'function') {
        throw wrongType('ids', 'an array or another iterable', kindOf(ids))
      }
      const asked = [...ids]
      const found = new Map<Id, T>()
      const values = await batch.ask(asked, member)
      values.forEach((value, index) => value === undefined || found.set(asked[index]!, value as T))
      return found
    },
  }
}

class Batch {
  readonly #driver: Driver
  readonly #id = ++batches
  readonly #key: Uint8Array
  readonly #scope: string | undefined
  readonly #ttl: number
  readonly #cooldown: number
  readonly #maxSize: number
  readonly #window: number
  readonly #load: Loader['load']
  #isTurnEnding = false

  constructor(driver: Driver, options: api.Batch<unknown, unknown>) {
    OPTIONS.check('the options of batch', options)
    this.#driver = driver
    this.#scope = checkText('scope', options.scope)
    this.#ttl = checkNumber('ttl', options.ttl, 0) ?? 0
    this.#cooldown = checkNumber('cooldown', options.cooldown, 0) ?? 0
    this.#maxSize = checkCount('maxSize', options.maxSize, 1) ?? DEFAULT_MAX_SIZE
    this.#window = checkNumber('window', options.window, 0) ?? 0
    if (this.#window === Infinity) throw new RangeError('window must be finite; got Infinity')
    this.#load = requireFunction('load', options.load).bind(options)
    const letter = begin()
    writeKey('key', options.key)
    assertUndisturbed(letter)
    this.#key = written(0)
  }

  /** Gives the value of each id, in order, and `undefined` for those absent. */
  ask(ids: unknown[], options: api.Member = {}): Promise<unknown[]> {
    MEMBER_OPTIONS.check('the options of get and getMany', options)
    const signal = checkSignal(options.signal)
    const priority = checkChoice('priority', options.priority, PRIORITIES)
    const flags = checkBoolean('fresh', options.fresh) ? Flag.Fresh : 0
    if (signal?.aborted) throw signal.reason

    const driver = this.#driver
    const { mark } = driver
    const scope = this.#scope ?? driver.scope
    const loader = { load: this.#load, scope, resource: new AsyncResource('arkme.batch') }
    this.#endTurnSoon()
    return new Promise((resolve, reject) => {
      const answers = new Answers(ids.length, resolve, reject)
      ids.forEach((id, index) => {
        this.#post(id, priority, flags)
        // The host's code can run between two ids, and one answer must not hold two accounts' values.
        const ended = mark.errorSince(scope, false)
        if (ended !== undefined) throw ended
        if (signal?.aborted) throw signal.reason
        const outcome = driver.submit()
        if (outcome === OutcomeKind.Cached) return answers.set(index, (driver.takeHit() as SharedValue).take(true))
        const work = driver.needsWork(outcome) ? new Member(driver, loader, id) : undefined
        driver.follow(outcome, new MemberCall(driver, scope, signal, answers, index), work)
      })
    })
  }

  #post(id: unknown, priority: number, flags: number): void {
    this.#driver.prepareCall()
    this.#driver.label = undefined
    const letter = begin()
    writeBytes(this.#key)
    writePart('an id', id, 1)
    assertUndisturbed(letter)
    writeNames(this.#scope, undefined)
    numbers[Slot.Form] = Form.Member
    numbers[Slot.Flags] = flags
    numbers[Slot.Priority] = priority
    numbers[Slot.Lane] = numbers[Slot.Generation] = numbers[Slot.Outer] = NONE
    numbers[Slot.Retry] = numbers[Slot.StaleWhileRevalidate] = numbers[Slot.StaleIfError] = 0
    numbers[Slot.Timeout] = Infinity
    numbers[Slot.Ttl] = this.#ttl
    numbers[Slot.Cooldown] = this.#cooldown
    numbers[Slot.BatchId] = this.#id
    numbers[Slot.BatchSize] = this.#maxSize
    numbers[Slot.BatchWindow] = this.#window
  }

  /** A tick queued from a microtask runs after all the other microtasks, and what they queue. */
  #endTurnSoon(): void {
    if (this.#isTurnEnding) return
    this.#isTurnEnding = true
    Promise.resolve().then(() =>
      nextTick(() => {
        this.#isTurnEnding = false
        this.#driver.send(addon.endTurn)
      }),
    )
  }
}

/** The answers to one `get` or `getMany`, as they come in. */
class Answers {
  readonly reject: (error: unknown) => void
  readonly #resolve: (values: unknown[]) => void
  readonly #values: unknown[]
  #missing: number

  constructor(count: number, resolve: (values: unknown[]) => void, reject: (error: unknown) => void) {
    this.reject = reject
    this.#resolve = resolve
    this.#values = Array(count)
    this.#missing = count
    if (count === 0) resolve(this.#values)
  }

  set(index: number, value: unknown): void {
    this.#values[index] = value
    if (--this.#missing === 0) this.#resolve(this.#values)
  }
}

class MemberCall extends Call {
  readonly #answers: Answers
  readonly #index: number

  constructor(driver: Driver, scope: ScopeName, signal: AbortSignal | undefined, answers: Answers, index: number) {
    super(driver, scope, signal)
    this.#answers = answers
    this.#index = index
  }

  protected override accept(value: unknown): void {
    this.resolve((value as SharedValue).take(true))
  }

  protected override fulfil(value: unknown): void {
    this.#answers.set(this.#index, value)
  }

  override reject(error: unknown): void {
    super.reject(error)
    this.#answers.reject(error)
  }
}
