import { ReasonKind } from './addon.js'
import { abortError, closedError, CoordinatorError, staleAccountError } from '../errors.js'

/** Makes the errors for the engine's reasons. A logout that rejects 100,000 calls shares two of them. */
export class Reasons {
  #stale: [unsent?: CoordinatorError, sent?: CoordinatorError] = []
  #closed: [unsent?: CoordinatorError, sent?: CoordinatorError] = []

  /** Lets the next errors have a stack trace of their own. */
  reset(): void {
    this.#stale = []
    this.#closed = []
  }

  error(
    kind: Exclude<ReasonKind, ReasonKind.Value | ReasonKind.AlreadyAborted>,
    sent: boolean,
    takeText: () => string,
  ): Error {
    switch (kind) {
      case ReasonKind.QueueFull:
        return new CoordinatorError('ERR_QUEUE_FULL', takeText(), { sent })
      case ReasonKind.KeyedMutation:
        return new TypeError(takeText())
      case ReasonKind.TooDear:
        return new RangeError(takeText())
      case ReasonKind.ServiceDown:
        return new CoordinatorError('ERR_SERVICE_DOWN', 'the service keeps failing, so its breaker is open', { sent })
      case ReasonKind.StaleAccount:
        return (this.#stale[+sent] ??= staleAccountError(sent))
      case ReasonKind.Closed:
        return (this.#closed[+sent] ??= closedError(sent))
      case ReasonKind.RefreshOverdue:
        return new CoordinatorError(
          'ERR_TIMEOUT',
          "the account's refresh did not finish within 90 s, and was aborted",
          { sent },
        )
      case ReasonKind.Unobserved:
        return abortError()
      case ReasonKind.Cycle:
        return new TypeError('this call would wait for work that is waiting for this one, so neither could ever finish')
    }
  }
}
