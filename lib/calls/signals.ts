// One listener for each signal, however many calls and coordinators it serves, and none once they have settled.

import { addAbortListener } from 'node:events'
import type { Engine } from '../seam/engine.js'
import { NONE } from '../seam/kinds.js'
import type { Caller } from '../seam/terms.js'

export interface Abortable extends Caller {
  readonly core: { readonly engine: Engine }
  /** For an abort that comes when the engine has settled the call. */
  abortLate(reason: unknown): void
}

const watched = new Map<AbortSignal, { calls: Set<Abortable>; listener: () => void }>()

export function watch(signal: AbortSignal, call: Abortable): void {
  const known = watched.get(signal)
  if (known !== undefined) return void known.calls.add(call)
  const listener = () => onAbort(signal)
  // Unlike an ordinary listener, this one cannot be skipped by another's `stopImmediatePropagation`.
  addAbortListener(signal, listener)
  watched.set(signal, { calls: new Set<Abortable>().add(call), listener })
}

export function unwatch(signal: AbortSignal, call: Abortable): void {
  const known = watched.get(signal)
  if (!known?.calls.delete(call) || known.calls.size > 0) return
  watched.delete(signal)
  // Not by `Symbol.dispose`, which a test runner's sandbox lacks on Node 20.
  signal.removeEventListener('abort', known.listener)
}

function onAbort(signal: AbortSignal): void {
  const byCore = new Map<object, Abortable[]>()
  for (const call of watched.get(signal)?.calls ?? []) {
    const calls = byCore.get(call.core)
    if (calls === undefined) byCore.set(call.core, [call])
    else calls.push(call)
  }
  watched.delete(signal)
  for (const calls of byCore.values()) abort(calls, signal.reason)
}

/** Rejects the calls, which all belong to one coordinator, and takes them off their flights. */
export function abort(calls: Abortable[], reason: unknown): void {
  for (const call of calls) if (call.id === NONE) call.abortLate(reason)
  calls[0]?.core.engine.abort(calls, reason)
}
