import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { readCall, readPersist } from '../options/call.js'
import { checkCount, checkNumber, kindOf, OptionNames, requireFunction, wrongType } from '../options/check.js'
import { readScope } from '../options/scope.js'
import { Form, NONE } from '../seam/kinds.js'
import type { BatchTerms, CallKind } from '../seam/terms.js'
import { ByteWriter } from '../values/byte-writer.js'
import { writeKey } from '../values/key.js'
import { SharedValue } from '../values/shared-value.js'
import type { Call, Terms } from './call.js'
import { Context } from './context.js'
import type { Core } from './core.js'
import { type Loader, Member } from './load.js'
import { KeyedCall } from './run.js'
import { abort } from './signals.js'

const OPTIONS = new OptionNames(
  ['key', 'scope', 'ttl', 'cooldown', 'persist', 'maxSize', 'window', 'load'],
  'batch({ key, load })',
)
const MEMBER_OPTIONS = new OptionNames(['signal', 'priority', 'fresh', 'context', 'scope'])
const PRIME_OPTIONS = new OptionNames(['scope'])
const DEFAULT_MAX_SIZE = 50
// Taken now, so that fake timers put in later do not stop a tick from ending.
const { nextTick } = process
let batches = 0

/** One `get` or `getMany`. `index` is of the id that is being submitted. */
interface Asking {
  answers: Answers
  loader: Loader
  index: number
}

export function batch<Id, T>(core: Core, options: api.Batch<Id, T>): api.BatchLoader<Id, T> {
  const batch = new Batch(core, options as api.Batch<unknown, unknown>)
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
    prime: (id, value, options) => batch.prime(id, value, options),
  }
}

class Batch {
  readonly #core: Core
  readonly #terms: BatchTerms
  readonly #scope: api.Call['scope']
  readonly #ttl: number | undefined
  readonly #cooldown: number | undefined
  readonly #persist: boolean
  readonly #load: Loader['load']
  #isTurnEnding = false

  constructor(core: Core, options: api.Batch<unknown, unknown>) {
    OPTIONS.check('the options of batch', options)
    this.#core = core
    readScope((this.#scope = options.scope), core)
    this.#ttl = checkNumber('ttl', options.ttl, 0)
    this.#cooldown = checkNumber('cooldown', options.cooldown, 0)
    this.#persist = readPersist(core, options.persist, true)
    const maxSize = checkCount('maxSize', options.maxSize, 1) ?? DEFAULT_MAX_SIZE
    const window = checkNumber('window', options.window, 0) ?? 0
    if (window === Infinity) throw new RangeError('window must be finite; got Infinity')
    this.#load = requireFunction('load', options.load).bind(options)
    const key = new ByteWriter(64)
    writeKey(key, 'key', options.key)
    this.#terms = { id: ++batches, prefix: key.copyFrom(0), maxSize, window }
  }

  /** Gives the value of each id, in order, and `undefined` for those absent. */
  ask(ids: unknown[], options: api.Member = {}): Promise<unknown[]> {
    MEMBER_OPTIONS.check('the options of get and getMany', options)
    const { engine, scopes } = this.#core
    const asking = { index: 0 } as Asking
    const terms = this.#termsFor(options, asking)
    terms.signal?.throwIfAborted()
    const [epoch, scope] = [scopes.epoch, scopes.nameOf(terms)]
    asking.loader = { load: this.#load, scope, resource: new AsyncResource('arkme.batch') }
    const answers = (asking.answers = new Answers(ids.length))
    this.#endTurnSoon()
    try {
      for (; asking.index < ids.length && !answers.hasFailed; asking.index++) {
        // The host's code can run between two ids, and one answer must not hold two accounts' values.
        const ended = epoch.errorSince(scope, false)
        if (ended !== undefined) throw ended
        terms.signal?.throwIfAborted()
        terms.key = ids[asking.index]
        engine.submit(terms, MEMBER)
      }
    } catch (error) {
      answers.fail(error)
    }
    return answers.promise
  }

  prime(id: unknown, value: unknown, options: Pick<api.Member, 'scope'> = {}): void {
    PRIME_OPTIONS.check('the options of prime', options)
    const shared = new SharedValue(value, true)
    if (this.#persist) shared.takeFor({ isCopied: true, persists: true })
    this.#core.engine.prime({ ...this.#termsFor(options, undefined), key: id }, shared, shared.bytes)
  }

  /** The caller sets the `key` of the result to each id in turn. */
  #termsFor<Detail>(
    { signal, priority, fresh, context, scope = this.#scope }: api.Member,
    detail: Detail,
  ): Terms<Detail> & { key: unknown } {
    const call = {
      signal,
      priority,
      fresh,
      scope,
      key: [],
      ttl: this.#ttl,
      cooldown: this.#cooldown,
      persist: this.#persist,
    }
    const outer = Context.attemptOf(context, this.#core)
    return readCall(this.#core, call, Form.Member, 0, outer, detail, undefined, this.#terms)
  }

  /** Waits for a tick queued from a microtask, which comes after all other microtasks and the ids that they ask for. */
  #endTurnSoon(): void {
    if (this.#isTurnEnding) return
    void Promise.resolve().then(() =>
      nextTick(() => {
        this.#isTurnEnding = false
        this.#core.engine.endTurn()
      }),
    )
    this.#isTurnEnding = true
  }
}

const MEMBER: CallKind<Terms<Asking>> = {
  caller: (terms) => new MemberCall(terms),
  work: ({ core, key, detail }) => new Member(core, detail.loader, key),
  fromCache: (terms, value) => terms.detail.answers.set(terms.detail.index, (value as SharedValue).takeFor(terms)),
}

/** The answers to one `get` or `getMany`, as they come in. */
class Answers {
  readonly promise: Promise<unknown[]>
  readonly calls: Call[] = []
  hasFailed = false
  readonly #values: unknown[]
  #missing: number
  #resolve!: (values: unknown[]) => void
  #reject!: (error: unknown) => void

  constructor(count: number) {
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
    this.#values = Array(count)
    this.#missing = count
    if (count === 0) this.#resolve(this.#values)
  }

  set(index: number, value: unknown): void {
    this.#values[index] = value
    if (--this.#missing === 0) this.#resolve(this.#values)
  }

  /** Nobody wants the other ids any more, so their loads stop unless someone else does. */
  fail(error: unknown): void {
    if (this.hasFailed) return
    this.hasFailed = true
    this.#reject(error)
    // A little later, so that the other ids of a failed load get its error and their cooldown.
    void Promise.resolve().then(() =>
      abort(
        this.calls.filter((call) => call.id !== NONE),
        error,
      ),
    )
  }
}

class MemberCall extends KeyedCall {
  readonly #answers: Answers
  readonly #index: number

  constructor(terms: Terms<Asking>) {
    super(terms)
    this.#answers = terms.detail.answers
    this.#index = terms.detail.index
    this.#answers.calls.push(this)
  }

  override open(): void {
    if (this.signal !== undefined) this.heedSignal(this.signal)
  }

  protected override fulfil(value: unknown): void {
    this.#answers.set(this.#index, value)
  }

  override reject(error: unknown): void {
    super.reject(error)
    this.#answers.fail(error)
  }
}
