import { subscribe, unsubscribe } from 'node:diagnostics_channel'

/** Gathers what the diagnostics channel says until the test ends. */
export function listen(t, onEvent) {
  const events = []
  const subscriber = (event) => {
    events.push(event)
    onEvent?.(event)
  }
  subscribe('arkme-coordinator', subscriber)
  t.after(() => unsubscribe('arkme-coordinator', subscriber))
  return { events, ofType: (type) => events.filter((event) => event.type === type) }
}
