import { AsyncResource } from 'node:async_hooks'
import type * as api from '../../index.js'
import type { HttpCallTerms } from '../options/http.js'
import { EventKind, NONE } from '../seam/kinds.js'
import type { ExchangeEvent } from '../seam/terms.js'
import { Exchange, ExchangeCall } from './exchange.js'
import { notify } from './listener.js'

/** The caller of a download or a stream. */
export class TransferCall extends ExchangeCall {
  #onProgress: api.Progress['onProgress']
  #reported = NONE

  constructor(terms: HttpCallTerms) {
    super(terms)
    this.#onProgress = terms.detail.onProgress
  }

  override open(): unknown {
    this.#onProgress &&= AsyncResource.bind(this.#onProgress)
    return super.open()
  }

  progress(received: number, total: number | undefined): void {
    if (this.#onProgress === undefined || this.id === NONE || received === this.#reported) return
    this.#reported = received
    notify(this, 'onProgress', this.#onProgress, total === undefined ? { received } : { received, total })
  }
}

/** The flight of a download or a stream, which tells each of its callers how far it has come. */
export abstract class Transfer<C extends TransferCall = TransferCall> extends Exchange<C> {
  override receive(event: ExchangeEvent): void {
    if (event.kind !== EventKind.Progress) return super.receive(event)
    for (const caller of this.callers()) caller.progress(event.received, event.total)
  }

  protected override explainTimeout(): string {
    return 'the transfer was idle for as long as its timeout: no byte came or went in that time'
  }
}
