// Checks the options of the constructor and of `configure`, and puts them in the binding's shape.

import type * as api from '../../index.js'
import type { ServiceHooks } from '../calls/core.js'
import type { LaneOptions, NetworkOptions, Options, ServiceOptions } from '../seam/kinds.js'
import { BIG_INTEGERS, FORMATS } from './call.js'
import {
  checkBoolean,
  checkChoice,
  checkCount,
  checkFunction,
  checkNumber,
  checkPositive,
  checkText,
  entriesOf,
  kindOf,
  OptionNames,
  requireText,
  wrongType,
} from './check.js'
import { readDisk } from './disk.js'
import { headerPairs } from './headers.js'
import {
  LIMIT_NAMES,
  readBreaker,
  readLimits,
  readOptionalLimits,
  readServiceLimits,
  SERVICE_LIMIT_NAMES,
} from './limits.js'
import { readShare } from './share.js'

const LANE = new OptionNames([...LIMIT_NAMES, 'rank', 'yields', 'mutations', 'promotesTo'])
const DEFAULT_SERVICE_NAMES = [
  ...SERVICE_LIMIT_NAMES,
  'reserve',
  'learn',
  'perAccount',
  'shared',
  'defaultPause',
  'breaker',
  'timeout',
  'retry',
  'as',
  'bigIntegers',
  'decode',
  'classify',
  'fetch',
]
const DEFAULT_SERVICE = new OptionNames(DEFAULT_SERVICE_NAMES)
const SERVICE = new OptionNames([...DEFAULT_SERVICE_NAMES, 'baseUrl', 'headers'])
const CACHE = new OptionNames(['maxEntries', 'maxBytes'])
const NETWORK = new OptionNames(['proxy', 'ca', 'userAgent'])
const OPTIONS = new OptionNames([
  'lanes',
  'total',
  'services',
  'defaultService',
  'cache',
  'disk',
  'share',
  'maxPause',
  'network',
  'clock',
])

interface ReadService {
  native: ServiceOptions
  hooks: ServiceHooks
}

export function readOptions(options: api.CoordinatorOptions): {
  native: Options
  hooksOf(service: number): ServiceHooks
} {
  OPTIONS.check('the options of Coordinator', options)
  const { defaultService = {}, cache = {}, network = {} } = options
  CACHE.check('cache', cache)
  const base = readService('', defaultService, undefined)
  const declared = entriesOf('services', options.services).map(([name, service]) => readService(name, service, base))
  const hooks = declared.map((service) => service.hooks)
  const native: Options = {
    lanes: entriesOf('lanes', options.lanes).map(([name, lane]) => readLane(name, lane)),
    services: declared.map((service) => service.native),
    defaultService: base.native,
    total: readOptionalLimits('total', options.total),
    maxEntries: checkCount('cache.maxEntries', cache.maxEntries, 0),
    maxBytes: checkCount('cache.maxBytes', cache.maxBytes, 0),
    maxPause: checkNumber('maxPause', options.maxPause, 0),
    network: readNetwork(network),
    disk: options.disk === undefined ? undefined : readDisk(options.disk),
    share: options.share === undefined ? undefined : readShare(options.share),
    hasClock: options.clock !== undefined,
    isDropIn: false,
  }
  return { native, hooksOf: (service) => (service < 0 ? base.hooks : hooks[service]!) }
}

function readLane(name: string, lane: api.Lane): LaneOptions {
  const path = `lanes.${requireText('the name of a lane', name)}`
  return {
    name,
    limits: readLimits(path, lane, LANE),
    rank: checkNumber(`${path}.rank`, lane.rank, -Infinity),
    yields: checkBoolean(`${path}.yields`, lane.yields),
    mutations: checkBoolean(`${path}.mutations`, lane.mutations),
    promotesTo: checkText(`${path}.promotesTo`, lane.promotesTo),
  }
}

/** With no `base` it is the default service, from which the others take what they leave out. */
function readService(name: string, service: api.Service, base: ReadService | undefined): ReadService {
  const path = base === undefined ? 'defaultService' : `services.${requireText('the name of a service', name)}`
  const limits = readServiceLimits(path, service, base === undefined ? DEFAULT_SERVICE : SERVICE)
  const baseUrl = checkText(`${path}.baseUrl`, service.baseUrl)
  if (service.headers !== undefined && baseUrl === undefined) {
    throw new TypeError(`${path}.headers needs a baseUrl, which says where they may go`)
  }
  const { learn } = service
  if (!['undefined', 'boolean', 'function'].includes(typeof learn)) {
    throw wrongType(`${path}.learn`, 'true, false or a function', kindOf(learn))
  }
  const hooks: ServiceHooks = {
    learn: typeof learn === 'boolean' ? undefined : (learn ?? base?.hooks.learn),
    decode: checkFunction(`${path}.decode`, service.decode) ?? base?.hooks.decode,
    classify: checkFunction(`${path}.classify`, service.classify) ?? base?.hooks.classify,
    fetch: checkFunction(`${path}.fetch`, service.fetch) ?? base?.hooks.fetch,
    bigIntegers:
      BIG_INTEGERS[checkChoice(`${path}.bigIntegers`, service.bigIntegers, BIG_INTEGERS)] ?? base?.hooks.bigIntegers,
  }
  const format = checkChoice(`${path}.as`, service.as, FORMATS)
  const isPerAccount = checkBoolean(`${path}.perAccount`, service.perAccount) ?? base?.native.isPerAccount
  const isShared = checkBoolean(`${path}.shared`, service.shared) ?? base?.native.isShared
  if (isShared && isPerAccount) {
    throw new TypeError(`${path} cannot be both shared and perAccount, since no account id may go to Redis`)
  }
  const native: ServiceOptions = {
    name,
    limits,
    reserve: checkCount(`${path}.reserve`, service.reserve, 0),
    learns: learn === undefined ? undefined : learn !== false,
    isPerAccount,
    isShared,
    defaultPause: checkNumber(`${path}.defaultPause`, service.defaultPause, 0),
    breaker: readBreaker(`${path}.breaker`, service.breaker),
    timeout: checkPositive(`${path}.timeout`, service.timeout),
    retry: checkCount(`${path}.retry`, service.retry, 0),
    format: format < 0 && base !== undefined ? base.native.format : format,
    baseUrl,
    headers: service.headers === undefined ? undefined : headerPairs(`${path}.headers`, service.headers),
    hasClassify: hooks.classify !== undefined,
    hasFetch: hooks.fetch !== undefined,
    hasLearnHook: hooks.learn !== undefined,
  }
  return { native, hooks }
}

function readNetwork(network: api.Network): NetworkOptions {
  NETWORK.check('network', network)
  const { proxy, ca = [] } = network
  if (proxy !== undefined && proxy !== false && typeof proxy !== 'string') {
    throw wrongType('network.proxy', 'a URL as a string, or false', kindOf(proxy))
  }
  return {
    proxy,
    // `readFileSync` without an encoding is how most hosts come by a certificate.
    ca: [ca].flat().map((pem) => requireText('network.ca', Buffer.isBuffer(pem) ? pem.toString() : pem)),
    extraCaFile: process.env.NODE_EXTRA_CA_CERTS,
    userAgent: checkText('network.userAgent', network.userAgent),
  }
}
