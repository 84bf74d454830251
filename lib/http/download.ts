import { resolve, sep, toNamespacedPath } from 'node:path'
import type * as api from '../../index.js'
import type { Core } from '../calls/core.js'
import { abort } from '../calls/signals.js'
import { CoordinatorError } from '../errors.js'
import { CALL_OPTIONS } from '../options/call.js'
import { checkBoolean, OptionNames, requireText } from '../options/check.js'
import { HTTP_OPTIONS, type HttpCallTerms, readHttpCall } from '../options/http.js'
import { EventKind, Flag, Form, NONE } from '../seam/kinds.js'
import { tidyUpAtExit } from '../seam/standalone.js'
import type { CallKind, ExchangeEvent } from '../seam/terms.js'
import { tooLargeError } from './exchange.js'
import { Transfer, TransferCall } from './transfer.js'

const OPTIONS = new OptionNames(
  [...CALL_OPTIONS, ...HTTP_OPTIONS, 'onProgress', 'to', 'key', 'match', 'resume'],
  'download({ lane, url, to })',
)

export function download(core: Core, options: api.Download): Promise<api.Downloaded> {
  OPTIONS.check('the options of download', options)
  const given = requireText('to', options.to)
  if (given.includes('\0')) throw new TypeError('to must be a path without a null character')
  // Resolving would drop the slash, and make a file where a folder was meant.
  if (given.endsWith('/') || given.endsWith(sep)) {
    const cause = Object.assign(new Error('EISDIR'), { code: 'EISDIR' })
    throw new CoordinatorError('ERR_FILE', 'the download cannot be saved: `to` is a folder', { sent: false, cause })
  }
  const flags = checkBoolean('resume', options.resume) ? Flag.Resumes : 0
  tidyUpAtExit()
  const path = resolve(given)
  // On Windows, only this form names the same file as `path` does in Node's `fs`.
  const terms = readHttpCall(core, options, Form.Download, flags, undefined, toNamespacedPath(path))
  return core.engine.submit(terms, downloadTo(path)) as Promise<api.Downloaded>
}

function downloadTo(path: string): CallKind<HttpCallTerms, DownloadCall> {
  return {
    caller: (terms) => new DownloadCall(terms, path),
    work: (terms, service, caller) => new Download(terms, service, caller),
  }
}

class DownloadCall extends TransferCall {
  readonly #path: string
  readonly #maxBytes: number

  constructor(terms: HttpCallTerms, path: string) {
    super(terms)
    this.#path = path
    this.#maxBytes = terms.http.maxBytes
  }

  /** It leaves as soon as the body passes its own limit, so that no file is saved for a caller who then rejects. */
  override progress(received: number, total: number | undefined): void {
    if (received <= this.#maxBytes) super.progress(received, total)
    else if (this.id !== NONE) abort([this], tooLargeError(this.#maxBytes))
  }

  protected override accept(bytes: unknown): void {
    // It may have joined after the last progress.
    if ((bytes as number) > this.#maxBytes) throw tooLargeError(this.#maxBytes)
    this.resolve({ path: this.#path, bytes })
  }
}

class Download extends Transfer {
  override receive(event: ExchangeEvent): void {
    // The file has just taken its name, so none of the host's code may run before the callers resolve.
    if (event.kind === EventKind.Transferred) this.succeed(event.size, 0)
    else super.receive(event)
  }
}
