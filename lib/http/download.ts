import { resolve, sep } from 'node:path'
import type * as api from '../../index.js'
import { EventKind, Form, Slot } from '../addon.js'
import { CALL_OPTIONS } from '../call-options.js'
import { checkFunction, OptionNames, requireText } from '../options/check.js'
import type { Driver } from '../driver.js'
import { CoordinatorError } from '../errors.js'
import { addon, host, NONE, numbers } from '../mailbox.js'
import { abort } from '../signals.js'
import { tooLargeError } from './exchange.js'
import { DEFAULT_TIMEOUT, HTTP_OPTIONS, type Submitted, submitHttp } from './submit.js'
import { Transfer, TransferCall } from './transfer.js'

const OPTIONS = new OptionNames([...CALL_OPTIONS, ...HTTP_OPTIONS, 'onProgress', 'to', 'key'])
let isWatchingExit = false

export function download(driver: Driver, options: api.Download): Promise<api.Downloaded> {
  OPTIONS.check('the options of download', options)
  checkFunction('onProgress', options.onProgress)
  const given = requireText('to', options.to)
  if (given.includes('\0')) throw new TypeError('to must be a path without a null character')
  // Resolving would drop the slash, and make a file where a folder was meant.
  if (given.endsWith('/') || given.endsWith(sep)) {
    const cause = Object.assign(new Error('EISDIR'), { code: 'EISDIR' })
    throw new CoordinatorError('ERR_FILE', 'the download cannot be saved: `to` is a folder', { sent: false, cause })
  }
  const to = resolve(given)
  if (!isWatchingExit) process.once('exit', () => addon.abandonAll(host))
  isWatchingExit = true
  return submitHttp(
    driver,
    options,
    {
      form: Form.Download,
      flags: 0,
      timeout: DEFAULT_TIMEOUT,
      maxBytes: Infinity,
      needsLane: true,
      isTransfer: true,
      to,
    },
    DownloadCall,
    (submitted, call) => new Download(submitted, call),
  )
}

class DownloadCall extends TransferCall {
  readonly #submitted: Submitted

  constructor(submitted: Submitted) {
    super(submitted)
    this.#submitted = submitted
  }

  /** It leaves as soon as the body passes its own limit, so that no file is saved for a caller who then rejects. */
  override progress(received: number, total: number | undefined): void {
    const { maxBytes } = this.#submitted
    if (received <= maxBytes) super.progress(received, total)
    else if (this.id !== NONE) abort([this], tooLargeError(maxBytes))
  }

  protected override accept(bytes: unknown): void {
    const { to: path, maxBytes } = this.#submitted
    // It may have joined after the last progress.
    if ((bytes as number) > maxBytes) throw tooLargeError(maxBytes)
    this.resolve({ path, bytes })
  }
}

class Download extends Transfer {
  override receive(event: EventKind): void {
    // The file has just taken its name, so none of the host's code may run before the callers resolve.
    if (event === EventKind.Transferred) this.succeed(numbers[Slot.Size], 0)
    else super.receive(event)
  }
}
