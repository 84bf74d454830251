// What the entry points `index` and `arkme` take from one bundle, so that they have one bridge and one set of listeners.

export { ArkmeRequestCoordinator } from './arkme/coordinator.js'
export { ArkmeRequestQueueOverflowError, ArkmeStaleRequestError } from './arkme/errors.js'
export { Coordinator } from './coordinator.js'
export { CoordinatorError, HttpError } from './errors.js'
export { mediaPools } from './options/media-pools.js'
