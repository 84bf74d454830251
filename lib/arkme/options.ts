// Puts the class's options in the engine's terms. A bad number is mended and never refused, as in the class.

import type * as arkme from '../../arkme.js'
import type * as api from '../../index.js'
import { findLane } from '../options/call.js'
import {
  checkChoice,
  checkFunction,
  checkSignal,
  entriesOf,
  kindOf,
  OptionNames,
  requireFunction,
  requireText,
  wrongType,
} from '../options/check.js'
import type { Engine } from '../seam/engine.js'
import { Flag, Form, NONE } from '../seam/kinds.js'
import type { CallTerms } from '../seam/terms.js'

export type Request = arkme.ArkmeCoordinatedRequest<any, any>

export interface DropInCore {
  readonly engine: Engine
  readonly lanes: ReadonlyMap<string, number>
}

export interface DropInTerms extends CallTerms {
  readonly core: DropInCore
  readonly request: Request
  readonly signal: AbortSignal | undefined
  /** Absent with no key. */
  readonly clone: Request['clone']
}

const OPTIONS = new OptionNames([
  'maxConcurrent',
  'maxQueued',
  'laneLimits',
  'serviceLimits',
  'defaultServiceLimit',
  'defaultRouteLimit',
  'now',
  'random',
])
const LANES = new OptionNames(['auth', 'write', 'interactive-read', 'background-read', 'image'])
const LIMIT = new OptionNames(['maxConcurrent', 'ratePerSecond', 'burst', 'maxQueued'])
const STREAM_NAMES = ['scope', 'lane', 'service', 'signal', 'operation']
export const STREAM = new OptionNames(STREAM_NAMES)
export const REQUEST = new OptionNames([
  ...STREAM_NAMES,
  'key',
  'cacheMs',
  'failureCooldownMs',
  'bypassCache',
  'clone',
  'shouldCooldown',
  'serviceCooldownMs',
  'route',
  'admission',
  'cancelWhenUnobserved',
  'recovery',
  'onQueue',
])
const RECOVERY = new OptionNames(['maxAttempts', 'deadlineMs', 'delay', 'coolsRoute', 'exhausted', 'timeout'])
const ADMISSIONS = ['transport', 'route-only']

function positive(value: number | undefined): number | undefined {
  return Number.isFinite(value) && value! > 0 ? value : undefined
}

export function count(value: number | undefined): number | undefined {
  return positive(value) && Math.max(1, Math.floor(value!))
}

export function duration(millis: number | undefined): number {
  return positive(millis) ?? 0
}

export function toCoordinatorOptions(options: arkme.ArkmeRequestCoordinatorOptions): api.CoordinatorOptions {
  OPTIONS.check('the options of ArkmeRequestCoordinator', options)
  LANES.check('laneLimits', options.laneLimits ?? {})
  const total = { concurrency: count(options.maxConcurrent), maxQueued: count(options.maxQueued) }
  return {
    total: (total.concurrency ?? total.maxQueued) === undefined ? undefined : total,
    lanes: limitsByName('laneLimits', options.laneLimits),
    services: limitsByName('serviceLimits', options.serviceLimits),
    defaultService: {
      ...toLimits('defaultServiceLimit', options.defaultServiceLimit),
      defaultRoute: toLimits('defaultRouteLimit', options.defaultRouteLimit),
    },
    clock: checkFunction('now', options.now) ?? (() => Date.now()),
  }
}

function toLimits(path: string, limit: Partial<arkme.ArkmeRequestLimit> = {}): api.Limits {
  LIMIT.check(path, limit)
  const [concurrency, burst, maxQueued] = [limit.maxConcurrent, limit.burst, limit.maxQueued].map(count)
  return { concurrency, startsPerSecond: positive(limit.ratePerSecond), burst, maxQueued }
}

function limitsByName(path: string, limits: arkme.ArkmeRequestCoordinatorOptions['serviceLimits']) {
  return Object.fromEntries(entriesOf(path, limits).map(([name, limit]) => [name, toLimits(`${path}.${name}`, limit)]))
}

/** `undefined` if it is blank. */
function trimmed(name: string, text: string | undefined): string | undefined {
  if (typeof text === 'string' || text === undefined || text === null) return text?.trim() || undefined
  throw wrongType(name, 'a string', kindOf(text))
}

export function readScope(scope: string): string {
  return trimmed('scope', scope) ?? 'public'
}

export function readRequest(core: DropInCore, request: Request): DropInTerms {
  const { recovery } = request
  requireFunction('operation', request.operation)
  if (recovery !== undefined) checkRecovery(recovery)
  const key = trimmed('key', request.key)
  const route = trimmed('route', request.route) && request.route
  const isRouteOnly = checkChoice('admission', request.admission, ADMISSIONS) === ADMISSIONS.indexOf('route-only')
  if (isRouteOnly && route === undefined) throw new TypeError("admission 'route-only' needs a bounded route")
  return {
    core,
    request,
    signal: checkSignal(request.signal),
    clone: key === undefined ? undefined : checkFunction('clone', request.clone),
    form: Form.Run,
    flags:
      (request.bypassCache ? Flag.Fresh : 0) |
      (isRouteOnly ? Flag.RouteOnly : 0) |
      (request.cancelWhenUnobserved ? Flag.CancelsUnobserved : 0) |
      (checkFunction('onQueue', request.onQueue) ? Flag.TellsQueue : 0),
    lane: findLane(core, 'lane', request.lane),
    service: requireText('service', request.service),
    route,
    scope: readScope(request.scope),
    key,
    ttl: duration(request.cacheMs),
    cooldown: duration(request.failureCooldownMs),
    timeout: recovery === undefined ? NONE : duration(recovery.deadlineMs),
    priority: NONE,
    retry: NONE,
    staleWhileRevalidate: 0,
    staleIfError: 0,
    costs: undefined,
    outer: undefined,
    enclosure: undefined,
    invalidates: undefined,
    label: undefined,
    http: undefined,
    batch: undefined,
  }
}

function checkRecovery(recovery: arkme.ArkmeRequestRecovery): void {
  RECOVERY.check('recovery', recovery)
  requireFunction('recovery.delay', recovery.delay)
  requireFunction('recovery.exhausted', recovery.exhausted)
  requireFunction('recovery.timeout', recovery.timeout)
}
