import type { AsyncResource } from 'node:async_hooks'
import { CoordinatorError, hookError } from '../errors.js'
import { CauseKind, EventKind, type FailureFacts, NONE } from '../seam/kinds.js'
import type { Caller, ExchangeEvent, Work } from '../seam/terms.js'
import { SharedValue } from '../values/shared-value.js'
import type { Terms } from './call.js'
import type { Core } from './core.js'
import type { Enclosure } from './enclosure.js'
import { describe, MISTAKE, readVerdict } from './failure.js'

/** The work of one flight. Each kind of work overrides those methods of {@link Work} that concern it. */
export abstract class Flight implements Work {
  id = NONE
  readonly core: Core
  readonly label: string | undefined
  /** The async context of the call that brought the work, when there is code of the host's to run in it. */
  protected resource: AsyncResource | undefined
  protected readonly classify: Terms['classify']
  #enclosures: Enclosure[] | undefined

  constructor(core: Core, label?: string, classify?: Terms['classify']) {
    this.core = core
    this.label = label
    this.classify = classify
  }

  open(): void {}

  start(_attempt: number): void {}

  stop(_reason: unknown): void {}

  join(_caller: Caller): void {}

  release(): void {
    const unfinished = this.#enclosures?.filter((enclosure) => !enclosure.hasEnded)
    if (unfinished?.length) this.core.engine.defer(() => unfinished.forEach((enclosure) => enclosure.end()))
  }

  endAtRelease(enclosure: Enclosure): void {
    ;(this.#enclosures ??= []).push(enclosure)
  }

  /** All that a function's flight can hear of is its value from disk. */
  receive(event: ExchangeEvent): void {
    if (event.kind !== EventKind.Restored) return
    const shared = SharedValue.restore(event.body as Uint8Array)
    this.core.engine.restore(this, shared, shared?.bytes ?? 0)
  }

  timeOut(): void {
    this.core.engine.defer(() => {
      if (this.isRunning())
        this.fail(new CoordinatorError('ERR_TIMEOUT', this.explainTimeout()), { cause: CauseKind.Overran })
    })
  }

  protected explainTimeout(): string {
    return 'the attempt took longer than its timeout'
  }

  /** Whether the engine is still waiting to hear how the attempt went. */
  isRunning(): boolean {
    return this.id !== NONE
  }

  succeed(value: unknown, bytes: number): void {
    if (this.isRunning()) this.core.engine.succeed(this, value, bytes)
  }

  /** For work whose last step this is, and that may end together with much other. */
  succeedSoon(value: unknown, bytes: number): void {
    if (this.isRunning()) this.core.engine.succeedSoon(this, value, bytes)
  }

  /** `known` overrules what the error says of itself. The callers get `outcome`, if that is not the error itself. */
  fail(error: unknown, known?: Partial<FailureFacts>, outcome = error): void {
    const facts = { ...describe(error), ...known }
    try {
      facts.verdict ??= this.#judge(error)
    } catch (mistake) {
      outcome = mistake
      facts.verdict = MISTAKE
    }
    if (this.isRunning()) this.core.engine.fail(this, outcome, facts)
  }

  #judge(error: unknown): FailureFacts['verdict'] {
    if (this.classify === undefined) return undefined
    let result: unknown
    try {
      result = this.resource!.runInAsyncScope(this.classify, undefined, error)
    } catch (thrown) {
      throw hookError('classify', thrown)
    }
    return readVerdict(result)
  }
}
