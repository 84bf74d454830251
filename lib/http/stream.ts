import type * as api from '../../index.js'
import type { Core } from '../calls/core.js'
import { CALL_OPTIONS } from '../options/call.js'
import { OptionNames } from '../options/check.js'
import { HTTP_OPTIONS, type HttpCallTerms, readHttpCall } from '../options/http.js'
import { EventKind, Form } from '../seam/kinds.js'
import type { CallKind, ExchangeEvent } from '../seam/terms.js'
import { StreamCall } from './stream-call.js'
import { Transfer } from './transfer.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...HTTP_OPTIONS, 'onProgress'], 'stream({ lane, url })')

export function stream(core: Core, options: api.Stream): Promise<api.Streamed> {
  OPTIONS.check('the options of stream', options)
  return core.engine.submit(readHttpCall(core, options, Form.Stream, 0), STREAM) as Promise<api.Streamed>
}

const STREAM: CallKind<HttpCallTerms, StreamCall> = {
  caller: (terms) => new StreamCall(terms),
  work: (terms, service, caller) => new Stream(terms, service, caller),
}

/** A flight that hands its reply's body to one caller, as it arrives. */
export class Stream<C extends StreamCall = StreamCall> extends Transfer<C> {
  /** There once the headers are in. */
  protected reader: C | undefined

  override receive(event: ExchangeEvent): void {
    switch (event.kind) {
      case EventKind.Opened:
        this.reader = this.callers()[0]
        return this.reader?.begin(event.status, event.head, () => this.core.engine.read(this))
      case EventKind.Readable:
        return this.reader?.feed()
      case EventKind.Transferred:
        if (this.reader !== undefined) this.reader.rest = event.unread
        return this.finish()
      case EventKind.Failed:
        if (this.reader !== undefined) this.reader.rest = event.unread
    }
    super.receive(event)
  }

  /** All of the body has arrived. */
  protected finish(): void {
    this.succeed(undefined, 0)
  }
}
