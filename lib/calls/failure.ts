// Describes an error and reads the verdict of `classify`. The engine decides what to do about them.

import type * as api from '../../index.js'
import { CoordinatorError, HttpError } from '../errors.js'
import { checkBoolean, checkChoice, checkNumber, kindOf, OptionNames, wrongType } from '../options/check.js'
import { CauseKind, type FailureFacts, type HookVerdict } from '../seam/kinds.js'
import { measure } from '../values/measure.js'

const VERDICT = new OptionNames(['pause', 'retryable', 'remember', 'unauthorized', 'delay', 'pauses'])
const PAUSED = ['service', 'route']
/** About what an error and its stack trace take. */
const ERROR_BYTES = 1_024
const CAUSES: Record<string, CauseKind | undefined> = {
  ERR_NETWORK: CauseKind.Network,
  ERR_TIMEOUT: CauseKind.Timeout,
  ERR_QUEUE_FULL: CauseKind.QueueFull,
  ERR_SERVICE_DOWN: CauseKind.ServiceDown,
  ERR_STALE_ACCOUNT: CauseKind.Ended,
  ERR_CLOSED: CauseKind.Ended,
  ERR_BODY_TOO_LARGE: CauseKind.BodyTooLarge,
} satisfies Partial<Record<api.ErrorCode, CauseKind>>

/** For a mistake in the host's code, which is no reason to try again or to hold the failure against the key. */
export const MISTAKE: api.Verdict = { retryable: false, remember: false, unauthorized: false }

export function describe(error: unknown): FailureFacts {
  // A host can throw anything: an `HttpError` of its own making, or something that throws when it is read.
  try {
    if (!(error instanceof HttpError)) return { cause: causeOf(error), bytes: ERROR_BYTES }
    const [status, retryAfter] = [Number(error.status) & 0xffff, Number(error.retryAfter ?? NaN)]
    const bytes = ERROR_BYTES + measure(error.data).bytes
    return { cause: CauseKind.Status, bytes, status, retryAfter: retryAfter >= 0 ? retryAfter : undefined }
  } catch {
    return { cause: CauseKind.Other, bytes: ERROR_BYTES }
  }
}

function causeOf(error: unknown): CauseKind {
  if (error instanceof CoordinatorError) return CAUSES[error.code] ?? CauseKind.Other
  return error instanceof Error && error.name === 'AbortError' ? CauseKind.Aborted : CauseKind.Other
}

export function readVerdict(result: unknown): HookVerdict | undefined {
  if (result === undefined || result === null) return undefined
  if (result instanceof Promise) {
    result.catch(() => {})
    throw wrongType('the result of classify', 'a verdict or undefined, given at once', kindOf(result))
  }
  VERDICT.check('the result of classify', result)
  const verdict = result as api.Verdict
  const paused = checkChoice('the pauses that classify gives', verdict.pauses, PAUSED)
  return {
    pause: checkNumber('the pause that classify gives', verdict.pause, 0),
    retryable: checkBoolean('the retryable that classify gives', verdict.retryable),
    remember: checkBoolean('the remember that classify gives', verdict.remember),
    unauthorized: checkBoolean('the unauthorized that classify gives', verdict.unauthorized),
    delay: checkNumber('the delay that classify gives', verdict.delay, 0),
    pausesRoute: paused < 0 ? undefined : PAUSED[paused] === 'route',
  }
}
