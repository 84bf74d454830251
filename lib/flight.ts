import type { AsyncResource } from 'node:async_hooks'
import type * as api from '../index.js'
import { CauseKind, type EventKind } from './addon.js'
import type { Call } from './call.js'
import { checkBoolean, checkNumber, kindOf, OptionNames, wrongType } from './options/check.js'
import type { Driver } from './driver.js'
import { CoordinatorError, hookError, HttpError } from './errors.js'
import { addon, NONE } from './mailbox.js'
import { measure } from './values/measure.js'

type Classify = api.Call['classify']

const VERDICT = new OptionNames(['pause', 'retryable', 'remember', 'unauthorized'])
/** A broken hook is no reason to try again or to hold the failure against the key. */
const BROKEN_HOOK: api.Verdict = { retryable: false, remember: false, unauthorized: false }
/** About what an error and its stack trace take. */
const ERROR_BYTES = 1_024

/**
 * The work of one flight. The driver calls the methods from {@link start} to {@link carry} while it takes in the
 * engine's actions, so they run none of the host's code; each kind of work overrides those that concern it.
 */
export abstract class Flight {
  /** Its number in the engine, until it is released. */
  id = NONE
  readonly driver: Driver
  readonly label: string | undefined
  /** The async context of the call that brought the work, when there is code of the host's to run in it. */
  protected readonly resource: AsyncResource | undefined
  readonly #classify: Classify

  constructor(driver: Driver, resource: AsyncResource | undefined, label?: string, classify?: Classify) {
    this.driver = driver
    this.resource = resource
    this.label = label
    this.#classify = classify
  }

  start(_attempt: number): void {}

  stop(_reason: unknown): void {}

  join(_call: Call): void {}

  release(): void {
    this.id = NONE
  }

  timeOut(): void {
    this.driver.defer(() => {
      if (!this.isRunning()) return
      this.fail(new CoordinatorError('ERR_TIMEOUT', 'the attempt took longer than its timeout'), CauseKind.Overran)
    })
  }

  /** For a member of a batch: the work of the load that it is the first member of. */
  makeLoad(): Flight | undefined {
    return undefined
  }

  /** For a load: its next member. */
  carry(_member: Flight): void {}

  /** For an exchange: a report from the I/O thread, whose details are in the mailbox. */
  receive(_event: EventKind): void {}

  /** Whether the engine is still waiting to hear how the attempt went. */
  isRunning(): boolean {
    return this.id !== NONE
  }

  succeed(value: unknown, bytes: number): void {
    if (this.isRunning()) this.driver.send(addon.succeed, this.id, this.driver.hold(value), bytes)
  }

  fail(error: unknown, knownCause?: CauseKind): void {
    const { cause, status, bytes } = describe(error)
    let verdict: api.Verdict | undefined
    try {
      verdict = this.#judge(error)
    } catch (broken) {
      error = broken
      verdict = BROKEN_HOOK
    }
    if (this.isRunning())
      this.driver.send(addon.fail, this.id, this.driver.hold(error), bytes, knownCause ?? cause, status, verdict)
  }

  #judge(error: unknown): api.Verdict | undefined {
    if (this.#classify === undefined) return undefined
    let verdict: unknown
    try {
      verdict = this.resource!.runInAsyncScope(this.#classify, undefined, error)
    } catch (thrown) {
      throw hookError('classify', thrown)
    }
    return verdict === undefined || verdict === null ? undefined : readVerdict(verdict)
  }
}

function readVerdict(verdict: api.Verdict): api.Verdict {
  if (verdict instanceof Promise) {
    verdict.catch(() => {})
    throw wrongType('the result of classify', 'a verdict or undefined, given at once', kindOf(verdict))
  }
  VERDICT.check('the result of classify', verdict)
  return {
    pause: checkNumber('the pause that classify gives', verdict.pause, 0),
    retryable: checkBoolean('the retryable that classify gives', verdict.retryable),
    remember: checkBoolean('the remember that classify gives', verdict.remember),
    unauthorized: checkBoolean('the unauthorized that classify gives', verdict.unauthorized),
  }
}

/** Says what kind of error it is; what follows from that is the engine's to decide. */
function describe(error: unknown): { cause: CauseKind; status: number; bytes: number } {
  // A host can throw anything: an `HttpError` of its own making, or something that throws when it is read.
  try {
    if (!(error instanceof HttpError)) return { cause: causeOf(error), status: 0, bytes: ERROR_BYTES }
    const status = Number(error.status) & 0xffff
    return { cause: CauseKind.Status, status, bytes: ERROR_BYTES + measure(error.data).bytes }
  } catch {
    return { cause: CauseKind.Other, status: 0, bytes: ERROR_BYTES }
  }
}

function causeOf(error: unknown): CauseKind {
  switch (error instanceof CoordinatorError ? error.code : error instanceof Error && error.name) {
    case 'ERR_NETWORK':
    case 'ERR_TIMEOUT':
      return CauseKind.Transient
    case 'ERR_QUEUE_FULL':
    case 'ERR_STALE_ACCOUNT':
    case 'ERR_CLOSED':
    case 'ERR_BODY_TOO_LARGE':
    case 'AbortError':
      return CauseKind.Incidental
    default:
      return CauseKind.Other
  }
}
