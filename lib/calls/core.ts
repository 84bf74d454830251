import type * as api from '../../index.js'
import type { Engine } from '../seam/engine.js'
import type { Attempt } from './context.js'
import type { Scopes } from './scopes.js'

/** What lib/ keeps of a service: the parts that are functions, or that only it needs. */
export interface ServiceHooks extends Pick<api.Service, 'decode' | 'classify' | 'fetch' | 'bigIntegers'> {
  learn: api.Learn | undefined
}

/** What all the calls of one coordinator share. */
export interface Core {
  readonly engine: Engine
  readonly scopes: Scopes
  readonly lanes: ReadonlyMap<string, number>
  /** By a service's place among those declared; any other has the default's. */
  hooksOf(service: number): ServiceHooks
  /** The calls that a context can make. They are passed in, since importing them would make a cycle. */
  readonly contextCalls: Record<'request' | 'run', (core: Core, options: any, outer: Attempt) => Promise<any>>
  /** The errors of its own requests, for which it has paused and refreshed already. */
  readonly judgedErrors: WeakSet<object>
}
