// The host's end of a port. All that comes from the window is untrusted.

import type { Context, Coordinator, Priority, Watch } from '../../index.js'
import type { ExposeOptions, Handlers, Port } from '../../port.js'
import { CoordinatorError } from '../error-classes.js'
import { ensure, ensureFunction, ensureOptions } from './check.js'
import { cloneError, isEnding, portClosedError } from './errors.js'
import { linkTo } from './link.js'
import { pack } from './pack.js'
import { Kind, MAX_OPEN } from './protocol.js'
import { repeatable, type TakePart, unpack } from './unpack.js'

/** Calls that the window can only cancel together. They share a signal, which costs more than the rest of a call. */
interface Group extends AbortController {
  /** 0 once it is cancelled. */
  open: number
}

type Answer = (kind: Kind.Value | Kind.Failure, outcome: unknown, isLast?: boolean) => void

const MAX_SPARE = 64

export function expose(coord: Coordinator, port: Port, handlers: Handlers, options: ExposeOptions = {}): () => void {
  ensure(coord?.run, 'coord must be a Coordinator')
  ensure(handlers, 'handlers must be an object')
  const handlerNamed = new Map(Object.entries(handlers))
  for (const [name, handler] of handlerNamed) ensureFunction(`the handler '${name}'`, handler)
  ensureOptions(options, ['scope'])
  const { scope } = options
  const groups = new Map<number, Group>()
  /** Groups that ended without being cancelled, to be used again. */
  const spare: Group[] = []
  let open = 0

  function receive([kind, id, groupId, name, priority, args]: unknown[], takePart: TakePart): void {
    if (typeof id !== 'number') return
    if (kind === Kind.Cancel) return cancel(id)
    if ((kind !== Kind.Call && kind !== Kind.Watch) || typeof groupId !== 'number' || typeof name !== 'string') return

    const group = groups.get(groupId) ?? spare.pop() ?? Object.assign(new AbortController(), { open: 0 })
    groups.set(groupId, group)
    group.open++
    open++

    let isOver = false
    const answer: Answer = (kind, outcome, isLast = true) => {
      if (isOver || group.open === 0) return
      if (isLast) {
        isOver = true
        open--
        if (--group.open === 0 && groups.delete(groupId) && spare.length < MAX_SPARE) spare.push(group)
      }
      try {
        link.send(pack([kind, id, isLast], outcome))
      } catch (cause) {
        link.send(pack([Kind.Failure, id, isLast], cloneError(kind === Kind.Value ? 'result' : 'error', name, cause)))
      }
    }
    const fail = (error: unknown) => answer(Kind.Failure, error)

    try {
      if (open > MAX_OPEN) {
        throw new CoordinatorError('ERR_QUEUE_FULL', 'the window has 10,000 calls and watches open', { sent: false })
      }
      const terms = {
        operation: operationOf(name, args, takePart, kind === Kind.Watch),
        scope,
        // The coordinator checks it.
        priority: (priority ?? undefined) as Priority,
        signal: group.signal,
        label: name,
      }
      if (kind === Kind.Watch) watch(coord, terms, answer)
      else coord.run(terms).then((value) => answer(Kind.Value, value), fail)
    } catch (error) {
      fail(error)
    }
  }

  function operationOf(
    name: string,
    packedArgs: unknown,
    takePart: TakePart,
    isWatch: boolean,
  ): (context: Context) => unknown {
    const handler = handlerNamed.get(name)
    ensure(handler, `no handler is named '${name.slice(0, 60)}'`)
    try {
      // A handler may change its arguments, so each run of a watch gets its own.
      const unpackAgain = isWatch ? repeatable(packedArgs, takePart) : undefined
      const args = unpackAgain ? unpackAgain() : unpack(packedArgs, takePart, true)
      ensure(Array.isArray(args), 'they are not an array')
      return (context) => handler.call(handlers, context, ...((unpackAgain?.() as unknown[]) ?? args))
    } catch (cause) {
      throw cloneError('arguments', name, cause)
    }
  }

  function cancel(groupId: number, reason?: unknown): void {
    const group = groups.get(groupId)
    if (!group) return
    groups.delete(groupId)
    open -= group.open
    group.open = 0
    group.abort(reason)
  }

  function cancelAll(): void {
    const reason = portClosedError(true)
    // The newest first, so that the slots of those that run do not go to those that wait.
    for (const groupId of [...groups.keys()].reverse()) cancel(groupId, reason)
  }

  const link = linkTo(port, true, receive, cancelAll)
  link.start()
  return () => {
    link.send(pack([Kind.Goodbye]))
    link.stop()
    cancelAll()
  }
}

function watch(coord: Coordinator, terms: Pick<Watch<unknown>, 'operation'>, answer: Answer): void {
  let thrown: unknown
  coord.watch({
    ...terms,
    async operation(context) {
      try {
        return await terms.operation(context)
      } catch (error) {
        throw (thrown = error)
      }
    },
    onValue: (value) => answer(Kind.Value, value, false),
    // A call in another scope can throw the same code, and then the watch goes on.
    onError: (error) => answer(Kind.Failure, error, error !== thrown && isEnding(error)),
  })
}
