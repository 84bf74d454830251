import type * as api from '../../port.js'
import type { Extends } from '../index.js'

export { CoordinatorError, HttpError } from '../error-classes.js'
export { connect } from './connect.js'
export { expose } from './expose.js'

// port.d.ts is written by hand; the type checker fails here when it and this module disagree.
export type Conformance = [
  Extends<typeof import('./index.js'), typeof api>,
  Extends<keyof typeof import('./index.js'), keyof typeof api>,
]
