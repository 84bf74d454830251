import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import { EventKind, Slot } from '../addon.js'
import { Call } from '../call.js'
import { hookError } from '../errors.js'
import { NONE, numbers } from '../mailbox.js'
import { abort } from '../signals.js'
import { Exchange } from './exchange.js'
import type { Submitted } from './submit.js'

/** The caller of a download or a stream. */
export class TransferCall extends Call {
  readonly #onProgress: api.Progress['onProgress']
  #reported = NONE

  constructor({ driver, scope, signal, onProgress }: Submitted) {
    super(driver, scope, signal)
    this.#onProgress = onProgress && AsyncResource.bind(onProgress)
  }

  progress(received: number, total: number | undefined): void {
    if (this.#onProgress === undefined || this.id === NONE || received === this.#reported) return
    this.#reported = received
    const fail = (error: unknown) => abort([this], hookError('onProgress', error))
    try {
      const result: unknown = this.#onProgress(total === undefined ? { received } : { received, total })
      if (result instanceof Promise) result.catch(fail)
    } catch (error) {
      fail(error)
    }
  }
}

/** The flight of a download or a stream, which tells each of its callers how far it has come. */
export abstract class Transfer extends Exchange {
  readonly #callers: TransferCall[]

  constructor(submitted: Submitted, firstCaller: TransferCall) {
    super(submitted)
    this.#callers = [firstCaller]
  }

  override join(call: Call): void {
    this.#callers.push(call as TransferCall)
  }

  override receive(event: EventKind): void {
    if (event !== EventKind.Progress) return super.receive(event)
    const received = numbers[Slot.Size]!
    const total = numbers[Slot.Total] === NONE ? undefined : numbers[Slot.Total]
    for (const caller of this.#callers) caller.progress(received, total)
  }
}
