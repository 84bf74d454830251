// Reads and checks the options that all kinds of call share.

import type * as api from '../../index.js'
import type { Terms } from '../calls/call.js'
import type { Attempt } from '../calls/context.js'
import type { Core } from '../calls/core.js'
import { Enclosure } from '../calls/enclosure.js'
import { Flag, type Form, NONE } from '../seam/kinds.js'
import type { BatchTerms, HttpTerms } from '../seam/terms.js'
import {
  checkBoolean,
  checkChoice,
  checkCount,
  checkFunction,
  checkNumber,
  checkPositive,
  checkSignal,
  checkText,
  entriesOf,
  show,
  wrongType,
} from './check.js'
import { readScope } from './scope.js'

export const CALL_OPTIONS = [
  'lane',
  'service',
  'route',
  'cost',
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
export const FORMATS = ['json', 'text', 'bytes'] as const
export const BIG_INTEGERS = ['bigint', 'string', 'number'] as const
const PRIORITIES = ['visible', 'ahead', 'background']

export type CallOptions = Partial<api.Call> & api.Cached

export function readCall<Detail>(
  core: Core,
  options: CallOptions,
  form: Form,
  flags: number,
  outer: Attempt | undefined,
  detail: Detail,
  http?: HttpTerms,
  batch?: BatchTerms,
): Terms<Detail> {
  const { key, ttl, lane } = options
  const signal = checkSignal(options.signal)
  const classify = checkFunction('classify', options.classify)
  if (classify !== undefined) flags |= Flag.Classified
  if (checkBoolean('fresh', options.fresh)) flags |= Flag.Fresh
  if (signal?.aborted) flags |= Flag.Aborted
  const hasKey = key !== undefined
  const beforeStale = hasKey ? 'ttl (which may be 0)' : 'key'
  return {
    core,
    form,
    flags,
    lane: lane === undefined ? NONE : findLane(core, 'lane', lane),
    priority: checkChoice('priority', options.priority, PRIORITIES),
    service: checkText('service', options.service),
    route: checkText('route', options.route),
    costs: options.cost === undefined ? undefined : readCosts(options.cost),
    scope: readScope(options.scope, core),
    outer,
    enclosure: Enclosure.current(core),
    retry: checkCount('retry', options.retry, 0) ?? NONE,
    timeout: checkPositive('timeout', options.timeout) ?? NONE,
    key,
    invalidates: options.invalidates,
    ttl: durationWith('ttl', ttl, hasKey, 'key'),
    cooldown: durationWith('cooldown', options.cooldown, hasKey, 'key'),
    staleWhileRevalidate: durationWith(
      'staleWhileRevalidate',
      options.staleWhileRevalidate,
      ttl !== undefined,
      beforeStale,
    ),
    staleIfError: durationWith('staleIfError', options.staleIfError, ttl !== undefined, beforeStale),
    label: checkText('label', options.label),
    http,
    batch,
    signal,
    classify,
    isCopied: checkBoolean('copy', options.copy) !== false,
    detail,
  }
}

function readCosts(cost: Record<string, number | undefined>): [string, number][] {
  return entriesOf('cost', cost).map(([name, amount]) => [name, checkNumber(`cost['${name}']`, amount, 0)!])
}

function durationWith(name: string, value: unknown, hasOther: boolean, other: string): number {
  if (value === undefined) return 0
  if (!hasOther) throw new TypeError(`${name} needs a ${other}`)
  return checkNumber(name, value, 0)!
}

export function findLane(core: Pick<Core, 'lanes'>, name: string, value: unknown): number {
  const lane = core.lanes.get(value as string)
  if (lane !== undefined) return lane
  throw wrongType(name, `one of ${[...core.lanes.keys()].map(show).join(', ')}`, show(value))
}
