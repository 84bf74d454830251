// What the entry points take from one bundle, so that they have one bridge and one set of listeners.

export { ArkmeRequestCoordinator } from './arkme/coordinator.js'
export { ArkmeRequestQueueOverflowError, ArkmeStaleRequestError } from './arkme/errors.js'
export { Coordinator, sleepSwitchOf } from './coordinator.js'
export { CoordinatorError, HttpError } from './errors.js'
export { mediaPools } from './options/media-pools.js'
