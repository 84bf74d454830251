import type * as arkme from '../../arkme.js'
import { abortError, CoordinatorError, hookError } from '../errors.js'

export class ArkmeStaleRequestError extends Error {
  override name = 'ArkmeStaleRequestError'

  constructor(message = 'the scope that this request belongs to was invalidated') {
    super(message)
  }
}

export class ArkmeRequestQueueOverflowError<Service extends string = string> extends Error {
  override name = 'ArkmeRequestQueueOverflowError'
  readonly lane: arkme.ArkmeRequestLane
  readonly service: Service

  constructor(lane: arkme.ArkmeRequestLane, service: Service) {
    super(`the request queue is full for ${lane}:${service}`)
    this.lane = lane
    this.service = service
  }
}

/** A flight's last error. The box tells it from the engine's reasons, which must be translated. */
export class Thrown {
  readonly error: unknown

  constructor(error: unknown) {
    this.error = error
  }
}

export function toError(abortReason: unknown): Error {
  return abortReason instanceof Error ? abortReason : abortError(abortReason)
}

/** What the class gives where the engine gives this reason to a request. */
export function translate(reason: unknown, request: arkme.ArkmeCoordinatedRequest<any, any>): unknown {
  if (reason instanceof Thrown) return reason.error
  const isOverflow = reason instanceof CoordinatorError && reason.code === 'ERR_QUEUE_FULL'
  if (!isOverflow || reason === request.signal?.reason) return toError(reason)
  return new ArkmeRequestQueueOverflowError(request.lane, request.service)
}

export function ask<T>(hook: string, call: () => T): T {
  try {
    return call()
  } catch (thrown) {
    throw hookError(hook, thrown)
  }
}
