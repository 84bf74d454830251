import type * as api from '../../electron.js'
import type { Extends } from '../index.js'

export { followPower } from './follow-power.js'
export { netFetch } from './net-fetch.js'

// electron.d.ts is written by hand; the type checker fails here when it and this module disagree.
export type Conformance = [
  Extends<typeof import('./index.js'), typeof api>,
  Extends<keyof typeof import('./index.js'), keyof typeof api>,
]
