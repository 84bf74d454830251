import { addAbortListener } from 'node:events'

type Reject = (reason: unknown) => void

/** For each signal, the callers that it rejects. One listener serves them all, as Node warns at eleven. */
const watched = new WeakMap<AbortSignal, { callers: Set<Reject>; listener: () => void }>()

/** Rejects the caller and leaves the work running. */
export function untilAborted<T>(result: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    watch(signal, reject)
    result.finally(() => unwatch(signal, reject)).then(resolve, reject)
  })
}

function watch(signal: AbortSignal, caller: Reject): void {
  const known = watched.get(signal)
  if (known !== undefined) return void known.callers.add(caller)
  const callers = new Set([caller])
  const listener = () => callers.forEach((reject) => reject(signal.reason))
  addAbortListener(signal, listener)
  watched.set(signal, { callers, listener })
}

function unwatch(signal: AbortSignal, caller: Reject): void {
  const { callers, listener } = watched.get(signal)!
  callers.delete(caller)
  if (callers.size > 0) return
  watched.delete(signal)
  signal.removeEventListener('abort', listener)
}
