// What the page says about things, as plain text.

import type { Activity, Flight, Moment, Pause, Span } from './history.js'

export const ACTIVITIES: Record<Activity, string> = {
  running: 'running',
  failed: 'failed attempt',
  backoff: 'backoff or refresh',
  'lane-slot': 'lane slot',
  'lane-rate': 'lane rate',
  'service-slot': 'service slot',
  'service-rate': 'service rate',
  'total-slot': 'total slot',
  'total-rate': 'total rate',
  'route-slot': 'route slot',
  'route-rate': 'route rate',
  quota: 'quota',
  learned: 'learned limit',
  share: 'shared limit',
  breaker: 'breaker',
  reserve: 'reserve',
  pause: 'pause',
}

export const WORK: Activity[] = ['running', 'failed', 'backoff']

/** What any host's calls can wait on. The legend has the other reasons only when a flight met them. */
export const USUAL_WAITS: Activity[] = ['lane-slot', 'lane-rate', 'service-slot', 'service-rate', 'reserve', 'pause']

const OUTCOMES: Record<NonNullable<Flight['outcome']>, string> = {
  success: 'succeeded',
  failure: 'failed',
  aborted: 'aborted',
  displaced: 'displaced from a full queue',
  'stale-account': 'dropped: its account or scope ended',
  closed: 'dropped: the coordinator closed',
}

export function duration(millis: number): string {
  return millis < 1_000 ? `${millis.toFixed(millis < 10 ? 1 : 0)} ms` : `${(millis / 1_000).toFixed(2)} s`
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString('en')} ${number === 1 ? one : many}`
}

export function describeFlight(flight: Flight, origin: number): string[] {
  const { label, lane, service, promotedFrom, phases, joined, outcome } = flight
  return [
    label ?? 'no label',
    `${lane ?? 'no lane'} · ${service ?? 'no service'} · at ${duration(flight.start - origin)}`,
    ...(promotedFrom === undefined ? [] : [`promoted from ${promotedFrom}`]),
    ...phases.map(({ activity, start, end }) => {
      return `${WORK.includes(activity) ? '' : 'waited on '}${ACTIVITIES[activity]}: ${duration(end - start)}`
    }),
    ...(joined === 0 ? [] : [`${count(joined, 'caller')} joined`]),
    outcome === undefined ? 'still under way' : OUTCOMES[outcome],
  ]
}

export function describePause({ service, start, end }: Pause, history: Span): string[] {
  const length = end === Infinity ? 'until resumed' : `for ${duration(end - start)}`
  return [`${service ?? 'every service'} paused`, `at ${duration(start - history.start)}, ${length}`]
}

/** Of moments of one type that are too close to draw apart. */
export function describeMoments(moments: Moment[], origin: number): string[] {
  const { type, time } = moments[0]!
  const stale = moments.filter((moment) => moment.type === 'cache-hit' && moment.stale).length
  const labels = new Set(moments.flatMap(({ label }) => label ?? []))
  return [
    count(moments.length, type === 'refused' ? 'refused call' : 'cache hit') + (stale > 0 ? `, ${stale} stale` : ''),
    `at ${duration(time - origin)}`,
    ...[...labels].slice(0, 5),
  ]
}
