// The drop-in for hosts that have a TypeScript `ArkmeRequestCoordinator`.

import type * as arkme from '../../arkme.js'
import type { Extends } from '../index.js'

export { ArkmeRequestCoordinator, ArkmeRequestQueueOverflowError, ArkmeStaleRequestError } from '../shared.js'

export type Conformance = Extends<typeof import('./index.js'), typeof arkme>
