// Turns events, which are moments, into flights and pauses, which last. Any of a flight's first events may be missing.

import type { Blocker, CoordinatorEvent } from '../../index.js'

type EventOf<Type> = Extract<CoordinatorEvent, { type: Type }>
type FlightEvent = Extract<CoordinatorEvent, { flight: number }>

export type Activity = Blocker | 'running' | 'failed' | 'backoff'
export type Moment = EventOf<'cache-hit' | 'refused'>

export interface Span {
  start: number
  end: number
}

export interface Phase extends Span {
  activity: Activity
}

export interface Flight extends Span {
  coordinator: number
  lane?: string
  promotedFrom?: string
  service?: string
  label?: string
  phases: Phase[]
  joined: number
  /** Absent while it is under way. */
  outcome?: EventOf<'settled'>['outcome']
}

export interface Pause extends Span {
  coordinator: number
  /** Absent for all of them. */
  service?: string
}

export interface History extends Span {
  /** In order of their start. */
  flights: Flight[]
  joins: number
  pauses: Pause[]
  moments: Moment[]
  scopeEndings: number[]
}

/** What is still under way lasts until `now`. */
export function replay(events: CoordinatorEvent[], now: number): History {
  const start = events[0]?.time ?? now
  const flights = new Map<string, Flight>()
  const pauses = new Pauses()
  const moments: Moment[] = []
  const scopeEndings: number[] = []

  for (const event of events) {
    if ('flight' in event) {
      const { coordinator, service, time } = event
      const id = `${coordinator}:${event.flight}`
      if (!flights.has(id)) {
        // Only these two can be a flight's first event; after any other it was there before the recording.
        const isNew = event.type === 'queued' || (event.type === 'started' && event.attempt === 1 && !event.waitedOn)
        flights.set(id, { coordinator, service, start: isNew ? time : start, end: now, phases: [], joined: 0 })
      }
      advance(flights.get(id)!, event, now)
    } else if (event.type === 'pause') pauses.begin(event)
    else if (event.type === 'resume') pauses.resume(event)
    else if (event.type === 'scope-ended') scopeEndings.push(event.time)
    else if (event.type !== 'disk' && event.type !== 'share') moments.push(event)
  }

  const joins = events.filter(({ type }) => type === 'joined').length
  // Of a flight that began before the recording, there may be only a join.
  const sorted = [...flights.values()]
    .filter(({ phases, outcome }) => phases.length > 0 || outcome !== undefined)
    .sort((a, b) => a.start - b.start)
  const last = events.at(-1)?.time ?? now
  const end = [...sorted, ...pauses.all].reduce((latest, span) => Math.max(latest, Math.min(span.end, now)), last)
  return { start, end, flights: sorted, joins, pauses: pauses.all, moments, scopeEndings }
}

function advance(flight: Flight, event: FlightEvent, now: number): void {
  if (event.lane !== flight.lane) flight.promotedFrom ??= flight.lane
  flight.lane = event.lane
  // A join carries the label of the caller that joined.
  if (event.type === 'joined') return void flight.joined++
  flight.label ??= event.label

  const current = flight.phases.at(-1)
  const enter = (activity: Activity, start: number) => {
    const previous = flight.phases.at(-1)
    if (previous !== undefined) previous.end = start
    flight.phases.push({ activity, start, end: now })
  }
  const isWaiting = current !== undefined && current.activity !== 'running' && current.activity !== 'backoff'

  switch (event.type) {
    case 'queued':
      return enter(event.waitingOn, event.time)
    case 'started':
      if (event.waitedOn !== undefined) {
        if (isWaiting) current.activity = event.waitedOn
        else enter(event.waitedOn, Math.max(event.time - event.waited, current?.start ?? flight.start))
      }
      return enter('running', event.time)
    case 'retried':
      if (current === undefined) enter('failed', flight.start)
      else current.activity = 'failed'
      return enter('backoff', event.time)
    case 'settled':
      if (current === undefined && (event.outcome === 'success' || event.outcome === 'failure')) {
        enter('running', flight.start)
      }
      const final = flight.phases.at(-1)
      if (final !== undefined) final.end = event.time
      if (final?.activity === 'running' && event.outcome === 'failure') final.activity = 'failed'
      flight.end = event.time
      flight.outcome = event.outcome
  }
}

class Pauses {
  readonly all: Pause[] = []
  #inForce: Pause[] = []

  begin({ coordinator, service, time, duration }: EventOf<'pause'>): void {
    this.#inForce = this.#inForce.filter(({ end }) => end > time)
    const extended = this.#inForce.find((pause) => pause.coordinator === coordinator && pause.service === service)
    if (extended !== undefined) return void (extended.end = Math.max(extended.end, time + duration))
    const pause = { coordinator, service, start: time, end: time + duration }
    this.all.push(pause)
    this.#inForce.push(pause)
  }

  resume({ coordinator, service, time }: EventOf<'resume'>): void {
    for (const pause of this.#inForce) {
      const isCovered = pause.coordinator === coordinator && (service === undefined || pause.service === service)
      if (isCovered) pause.end = Math.min(pause.end, time)
    }
  }
}
