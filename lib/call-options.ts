// Checks the options that all kinds of call share, and writes them into the mailbox.

import type * as api from '../index.js'
import { Account } from './account.js'
import { Flag, type Form, Slot } from './addon.js'
import {
  checkBoolean,
  checkChoice,
  checkCount,
  checkFunction,
  checkNumber,
  checkPositive,
  checkText,
  kindOf,
  show,
  wrongType,
} from './options/check.js'
import type { Driver } from './driver.js'
import type { ScopeName } from './endings.js'
import { writeInvalidates, writeKey } from './values/key.js'
import { addon, assertUndisturbed, begin, NONE, numbers } from './mailbox.js'
import { writeNames } from './text.js'

export const CALL_OPTIONS = [
  'lane',
  'service',
  'scope',
  'priority',
  'retry',
  'timeout',
  'signal',
  'invalidates',
  'label',
  'classify',
]
export const CACHED_OPTIONS = ['key', 'ttl', 'fresh', 'copy', 'staleWhileRevalidate', 'staleIfError', 'cooldown']
export const PRIORITIES = ['visible', 'ahead', 'background']

export type CallOptions = Partial<api.Call> & api.Cached

/** Where a call made through a context comes from. With a `flight` of -1 that has ended, and only its scope holds. */
export interface Outer {
  readonly flight: number
  readonly scope: ScopeName
  /** Throws if it has been cancelled or its scope has ended. */
  assertWanted(): void
}

/** Gives the name of the scope that the call belongs to. */
export function postCall(
  driver: Driver,
  options: CallOptions,
  form: Form,
  flags: number,
  defaultTimeout: number,
  outer: Outer | undefined,
): ScopeName {
  const { key, scope, invalidates } = options
  const lane = options.lane === undefined ? undefined : findLane(driver, 'lane', options.lane)
  const service = checkText('service', options.service)
  const priority = checkChoice('priority', options.priority, PRIORITIES)
  const retry = checkCount('retry', options.retry, 0) ?? 0
  const timeout = checkPositive('timeout', options.timeout) ?? defaultTimeout
  const label = checkText('label', options.label)
  const generation =
    scope === undefined || (typeof scope === 'string' && scope !== '') ? NONE : generationOf(driver, scope)
  const named =
    typeof scope === 'string' ? scope : generation === NONE && outer?.flight === NONE ? outer.scope : undefined
  if (checkFunction('classify', options.classify) !== undefined) flags |= Flag.Classified
  if (checkBoolean('fresh', options.fresh)) flags |= Flag.Fresh
  checkBoolean('copy', options.copy)
  if (key !== undefined && lane?.mutations) {
    throw new TypeError(`key is not allowed on the lane ${show(options.lane)}: a mutation is never shared or cached`)
  }

  driver.prepareCall()
  const letter = begin()
  if (key !== undefined) writeKey('key', key)
  writeNames(named, service)
  if (invalidates !== undefined) writeInvalidates(invalidates)
  postRetention(options, key !== undefined)
  assertUndisturbed(letter)
  // Last, since a getter among the options may have ended it.
  outer?.assertWanted()
  numbers[Slot.Form] = form
  numbers[Slot.Flags] = flags
  numbers[Slot.Lane] = lane === undefined ? NONE : lane.index
  numbers[Slot.Priority] = priority
  numbers[Slot.Generation] = generation
  numbers[Slot.Outer] = outer === undefined ? NONE : outer.flight
  numbers[Slot.Retry] = retry
  numbers[Slot.Timeout] = timeout
  driver.label = label
  if (scope !== undefined) return typeof scope === 'string' ? scope : scope.id
  return outer === undefined ? driver.scope : outer.scope
}

function postRetention({ ttl, staleWhileRevalidate, staleIfError, cooldown }: api.Cached, hasKey: boolean): void {
  numbers[Slot.Ttl] = durationWith('ttl', ttl, hasKey, 'key')
  numbers[Slot.Cooldown] = durationWith('cooldown', cooldown, hasKey, 'key')
  const needed = hasKey ? 'ttl (which may be 0)' : 'key'
  numbers[Slot.StaleWhileRevalidate] = durationWith(
    'staleWhileRevalidate',
    staleWhileRevalidate,
    ttl !== undefined,
    needed,
  )
  numbers[Slot.StaleIfError] = durationWith('staleIfError', staleIfError, ttl !== undefined, needed)
}

function durationWith(name: string, value: unknown, hasOther: boolean, other: string): number {
  if (value === undefined) return 0
  if (!hasOther) throw new TypeError(`${name} needs a ${other}`)
  return checkNumber(name, value, 0)!
}

export function findLane(driver: Driver, name: string, value: unknown): { index: number; mutations: boolean } {
  const lane = driver.lanes.get(value as string)
  if (lane !== undefined) return lane
  throw wrongType(name, `one of ${[...driver.lanes.keys()].map(show).join(', ')}`, show(value))
}

export function generationOf(driver: Driver, scope: unknown): number {
  const generation = Account.generationOf(scope, driver)
  if (generation !== undefined) return generation
  throw wrongType('scope', 'a string that is not empty, or an account of this coordinator', kindOf(scope))
}

/** For a call whose signal had aborted before it was made. It starts nothing, and still invalidates. */
export function refuseAborted(driver: Driver, options: CallOptions): Promise<never> {
  for (const key of options.invalidates ?? [])
    invalidate(driver, () => writeKey('a key in invalidates', key), undefined)
  return Promise.reject(options.signal!.reason)
}

export function invalidate(driver: Driver, writePrefix: () => void, scope: string | undefined): void {
  driver.prepare()
  const letter = begin()
  writePrefix()
  assertUndisturbed(letter)
  writeNames(scope, undefined)
  driver.call(addon.invalidate)
  driver.drain()
}
