// Sorts a history into a band per lane, and a band's bars into rows.

import type { Flight, History, Moment, Span } from './history.js'

/** Up to this many bars get a row each, which leaves room for their labels. */
export const MOST_LABELLED = 24
const BUILT_IN_LANES = ['auth', 'write', 'interactive-read', 'background-read', 'image']

export interface Band {
  coordinator: number
  lane?: string
  flights: Flight[]
  moments: Moment[]
}

/** The built-in lanes by rank, then others as they appeared, then the work that has no lane. */
export function bandsOf({ flights, moments }: History): Band[] {
  const bands = new Map<string, Band>()
  const bandOf = ({ coordinator, lane }: Flight | Moment) => {
    const id = JSON.stringify([coordinator, lane])
    if (!bands.has(id)) bands.set(id, { coordinator, lane, flights: [], moments: [] })
    return bands.get(id)!
  }
  for (const flight of flights) bandOf(flight).flights.push(flight)
  for (const moment of moments) bandOf(moment).moments.push(moment)
  return [...bands.values()].sort((a, b) => a.coordinator - b.coordinator || placeOf(a) - placeOf(b))
}

function placeOf({ lane }: Band): number {
  if (lane === undefined) return BUILT_IN_LANES.length + 1
  return BUILT_IN_LANES.includes(lane) ? BUILT_IN_LANES.indexOf(lane) : BUILT_IN_LANES.length
}

/** The row of each span, given in order of start. Many share rows, each taking the highest that is free. */
export function rowsOf(spans: Span[]): number[] {
  if (spans.length <= MOST_LABELLED) return [...spans.keys()]
  const byEnd = [...spans.keys()].sort((a, b) => spans[a]!.end - spans[b]!.end)
  const isTaken = new Uint8Array(spans.length)
  const rows: number[] = []
  let ended = 0
  let searchFrom = 0
  for (const { start } of spans) {
    while (spans[byEnd[ended]!]!.end < start) {
      const freed = rows[byEnd[ended++]!]!
      isTaken[freed] = 0
      searchFrom = Math.min(searchFrom, freed)
    }
    searchFrom = isTaken.indexOf(0, searchFrom)
    isTaken[searchFrom] = 1
    rows.push(searchFrom)
  }
  return rows
}
