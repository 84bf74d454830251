// Checks the options of the constructor and of `configure`, and puts them in the binding's shape.

import type * as api from '../index.js'
import type { CeilingOptions, LaneOptions, LimitOptions, NetworkOptions, Options, ServiceOptions } from './addon.js'
import {
  checkBoolean,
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
} from './options/check.js'
import { headerPairs } from './http/headers.js'

const LIMIT_NAMES = ['concurrency', 'startsPerSecond', 'burst', 'maxQueued']
const LIMITS = new OptionNames(LIMIT_NAMES)
const LANE = new OptionNames([...LIMIT_NAMES, 'rank', 'yields', 'mutations', 'promotesTo'])
const CEILING = new OptionNames([...LIMIT_NAMES, 'reserve'])
const SERVICE = new OptionNames([...LIMIT_NAMES, 'reserve', 'baseUrl', 'headers', 'decode', 'classify', 'fetch'])
const CACHE = new OptionNames(['maxEntries', 'maxBytes'])
const NETWORK = new OptionNames(['proxy', 'ca', 'userAgent'])
const OPTIONS = new OptionNames(['lanes', 'services', 'defaultService', 'cache', 'maxPause', 'network', 'clock'])

export function readOptions(options: api.CoordinatorOptions): Options {
  OPTIONS.check('the options of Coordinator', options)
  const { defaultService = {}, cache = {}, network = {} } = options
  CACHE.check('cache', cache)
  return {
    lanes: entriesOf('lanes', options.lanes).map(([name, lane]) => readLane(name, lane)),
    services: entriesOf('services', options.services).map(([name, service]) => readService(name, service)),
    defaultService: readCeiling('defaultService', defaultService, CEILING),
    maxEntries: checkCount('cache.maxEntries', cache.maxEntries, 0),
    maxBytes: checkCount('cache.maxBytes', cache.maxBytes, 0),
    maxPause: checkNumber('maxPause', options.maxPause, 0),
    network: readNetwork(network),
    hasClock: options.clock !== undefined,
  }
}

export function readLimits(path: string, limits: api.Limits, names = LIMITS): LimitOptions {
  names.check(path, limits)
  return {
    concurrency: checkCount(`${path}.concurrency`, limits.concurrency, 1),
    startsPerSecond: checkPositive(`${path}.startsPerSecond`, limits.startsPerSecond),
    burst: checkNumber(`${path}.burst`, limits.burst, 1),
    maxQueued: checkCount(`${path}.maxQueued`, limits.maxQueued, 0),
  }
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

function readCeiling(path: string, service: api.Service, names: OptionNames): CeilingOptions {
  return { limits: readLimits(path, service, names), reserve: checkCount(`${path}.reserve`, service.reserve, 0) }
}

function readService(name: string, service: api.Service): ServiceOptions {
  const path = `services.${requireText('the name of a service', name)}`
  const ceiling = readCeiling(path, service, SERVICE)
  const baseUrl = checkText(`${path}.baseUrl`, service.baseUrl)
  if (service.headers !== undefined && baseUrl === undefined) {
    throw new TypeError(`${path}.headers needs a baseUrl, which says where they may go`)
  }
  checkFunction(`${path}.decode`, service.decode)
  return {
    name,
    ceiling,
    baseUrl,
    headers: service.headers === undefined ? undefined : headerPairs(`${path}.headers`, service.headers),
    hasClassify: checkFunction(`${path}.classify`, service.classify) !== undefined,
    hasFetch: checkFunction(`${path}.fetch`, service.fetch) !== undefined,
  }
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
