// Checks limits, as the constructor and `configure` take them, and puts them in the binding's shape.

import type * as api from '../../index.js'
import type { BreakerOptions, LimitOptions, ServiceLimitOptions } from '../seam/kinds.js'
import { checkCount, checkNumber, checkPositive, entriesOf, OptionNames, requireText } from './check.js'

export const LIMIT_NAMES = ['concurrency', 'startsPerSecond', 'burst', 'maxQueued']
export const SERVICE_LIMIT_NAMES = [...LIMIT_NAMES, 'routes', 'defaultRoute', 'quotas']
const LIMITS = new OptionNames(LIMIT_NAMES)
const SERVICE_LIMITS = new OptionNames(SERVICE_LIMIT_NAMES)
const QUOTA = new OptionNames(['limit', 'per'])
const BREAKER = new OptionNames(['failures', 'openFor'], '{ failures, openFor }, or true or false')

export function readLimits(path: string, limits: api.Limits, names = LIMITS): LimitOptions {
  names.check(path, limits)
  return {
    concurrency: checkCount(`${path}.concurrency`, limits.concurrency, 1),
    startsPerSecond: checkPositive(`${path}.startsPerSecond`, limits.startsPerSecond),
    burst: checkNumber(`${path}.burst`, limits.burst, 1),
    maxQueued: checkCount(`${path}.maxQueued`, limits.maxQueued, 0),
  }
}

export function readOptionalLimits(path: string, limits: api.Limits | undefined): LimitOptions | undefined {
  return limits === undefined ? undefined : readLimits(path, limits)
}

export function readServiceLimits(
  path: string,
  limits: api.ServiceLimits,
  names = SERVICE_LIMITS,
): ServiceLimitOptions {
  return {
    own: readLimits(path, limits, names),
    routes: entriesOf(`${path}.routes`, limits.routes).map(([name, route]) => [
      requireText('the name of a route', name),
      readLimits(`${path}.routes.${name}`, route),
    ]),
    defaultRoute: readOptionalLimits(`${path}.defaultRoute`, limits.defaultRoute),
    quotas: entriesOf(`${path}.quotas`, limits.quotas).map(([name, quota]) => [
      requireText('the name of a quota', name),
      readQuota(`${path}.quotas.${name}`, quota),
    ]),
  }
}

function readQuota(path: string, quota: api.Quota): api.Quota {
  QUOTA.check(path, quota)
  const [limit, per] = [checkCount(`${path}.limit`, quota.limit, 1), checkPositive(`${path}.per`, quota.per)]
  if (limit === undefined || per === undefined) throw new TypeError(`${path} needs both a limit and a per`)
  // Sums of costs must not overflow, and no real quota is larger.
  return { limit: Math.min(limit, Number.MAX_SAFE_INTEGER), per }
}

export function readBreaker(path: string, breaker: api.Service['breaker']): BreakerOptions | undefined {
  if (breaker === undefined) return undefined
  if (typeof breaker === 'boolean') return { isOn: breaker }
  BREAKER.check(path, breaker)
  return {
    isOn: true,
    failures: checkCount(`${path}.failures`, breaker.failures, 1),
    openFor: checkPositive(`${path}.openFor`, breaker.openFor),
  }
}
