// The work behind a batch: one call of `load`, whose result settles each of its members.

import type { AsyncResource } from 'node:async_hooks'
import { isMap } from 'node:util/types'
import type * as api from '../../index.js'
import { kindOf, wrongType } from '../options/check.js'
import type { FailureFacts } from '../seam/kinds.js'
import type { Work } from '../seam/terms.js'
import { SharedValue } from '../values/shared-value.js'
import type { Core } from './core.js'
import { describe } from './failure.js'
import { Flight } from './flight.js'
import { Operation } from './operation.js'
import type { ScopeName } from './scopes.js'

export interface Loader {
  load(ids: unknown[], context: api.Context): unknown
  readonly scope: ScopeName
  readonly resource: AsyncResource
}

export class Member extends Flight {
  readonly memberId: unknown
  readonly #loader: Loader

  constructor(core: Core, loader: Loader, memberId: unknown) {
    super(core)
    this.memberId = memberId
    this.#loader = loader
  }

  makeLoad(): Work {
    return new Load(this.core, this.#loader)
  }
}

class Load extends Operation {
  readonly #loader: Loader
  readonly #members: Member[] = []

  constructor(core: Core, loader: Loader) {
    super(core, loader.scope, 'batch')
    this.resource = loader.resource
    this.#loader = loader
  }

  carry(member: Work): void {
    this.#members.push(member as Member)
  }

  protected perform(context: api.Context): unknown {
    const ids = this.#members.map((member) => member.memberId)
    return this.#loader.load(ids, context)
  }

  protected complete(found: unknown): void {
    if (!isMap(found)) throw wrongType('the result of load', 'a Map from id to value', kindOf(found))
    const values = this.#members.map((member) => new SharedValue(valueOf(found, member.memberId), true))
    this.succeedSoon(undefined, 0)
    values.forEach((value, index) => this.#members[index]!.succeedSoon(value, value.bytes))
  }

  override fail(error: unknown, known?: Partial<FailureFacts>): void {
    super.fail(error, known)
    const facts = describe(error)
    for (const member of this.#members) this.core.engine.fail(member, error, facts)
  }
}

/** Ids that went through JSON often come back as the other type, and would all be cached as absent. */
function valueOf(found: ReadonlyMap<unknown, unknown>, id: unknown): unknown {
  const value = found.get(id)
  if (value !== undefined || typeof id === 'object' || found.has(id)) return value
  const twin = typeof id === 'string' ? Number(id) : String(id)
  if (String(twin) !== String(id) || !found.has(twin)) return undefined
  throw wrongType('each id in the result of load', `${kindOf(id)}, as it was asked for`, kindOf(twin))
}
