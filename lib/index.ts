import type * as api from '../index.js'
import type { Coordinator } from './shared.js'

export { Coordinator, CoordinatorError, HttpError, mediaPools } from './shared.js'

// index.d.ts is written by hand; the type checker fails here when it and this module disagree.
export type Extends<Actual extends Declared, Declared> = Actual
export type Conformance = [
  Extends<typeof import('./index.js'), typeof api>,
  Extends<keyof typeof import('./index.js'), keyof typeof api>,
  Extends<keyof Coordinator, keyof api.Coordinator>,
]
