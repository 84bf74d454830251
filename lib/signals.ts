// One listener per signal, however many calls and coordinators it serves, and none once they have settled.

import type { Call } from './call.js'
import { addon, NONE } from './mailbox.js'

const watched = new Map<AbortSignal, Set<Call>>()

export function watch(signal: AbortSignal, call: Call): void {
  const calls = watched.get(signal)
  if (calls !== undefined) return void calls.add(call)
  watched.set(signal, new Set<Call>().add(call))
  signal.addEventListener('abort', onAbort)
}

export function unwatch(signal: AbortSignal, call: Call): void {
  const calls = watched.get(signal)
  if (calls?.delete(call) && calls.size === 0) forget(signal)
}

function forget(signal: AbortSignal): void {
  watched.delete(signal)
  signal.removeEventListener('abort', onAbort)
}

function onAbort(this: AbortSignal): void {
  const byCoordinator = new Map<number, Call[]>()
  for (const call of watched.get(this) ?? []) {
    const calls = byCoordinator.get(call.driver.handle)
    if (calls === undefined) byCoordinator.set(call.driver.handle, [call])
    else calls.push(call)
  }
  forget(this)
  for (const calls of byCoordinator.values()) abort(calls, this.reason)
}

/** Rejects the calls, which all belong to one coordinator, and takes them off their flights. */
export function abort(calls: Call[], reason: unknown): void {
  const ids: number[] = []
  for (const call of calls) {
    if (call.id === NONE) call.reject(reason)
    else ids.push(call.id)
  }
  const { driver } = calls[0]!
  if (ids.length > 0) driver.send(addon.abort, Uint32Array.from(ids), driver.hold(reason))
}
