import { channel as channelNamed } from 'node:diagnostics_channel'
import type { CoordinatorEvent } from '../../index.js'

export const channel = channelNamed('arkme-coordinator')

/** Completes what the engine observed. `callLabel` is of the call being made, `flightLabel` of the first caller. */
export function toEvent(json: string, coordinator: number, callLabel?: string, flightLabel?: string): CoordinatorEvent {
  const event: CoordinatorEvent = { ...JSON.parse(json), coordinator, time: performance.now() }
  const isOfCall = event.type === 'joined' || event.type === 'cache-hit' || event.type === 'refused'
  const label = isOfCall ? callLabel : flightLabel
  if (label !== undefined) event.label = label
  // JSON has no Infinity.
  if (event.type === 'pause') event.duration ??= Infinity
  return event
}
