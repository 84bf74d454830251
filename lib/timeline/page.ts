// Writes the page. Every name and label passes through `escape`, and the page may run no script but its own.

import { createHash } from 'node:crypto'
import type { Activity, Flight, History, Moment, Pause, Span } from './history.js'
import { type Band, bandsOf, MOST_LABELLED, rowsOf } from './layout.js'
import { SCRIPT } from './script.js'
import { STYLE } from './style.js'
import {
  ACTIVITIES,
  count,
  describeFlight,
  describeMoments,
  describePause,
  duration,
  USUAL_WAITS,
  WORK,
} from './words.js'

const MOST_TICKS = 2_000

export function renderPage(history: History, dropped: number): string {
  const bands = bandsOf(history)
  const isShared = bands.some(({ coordinator }) => coordinator !== bands[0]!.coordinator)
  const scriptHash = createHash('sha256').update(SCRIPT).digest('base64')
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<meta name="viewport" content="width=device-width">
<title>Request timeline</title>
<style>${STYLE}</style>
<header>
<h1>Request timeline</h1>
<p id="summary">${summary(history, dropped)}</p>
<label>Zoom <input id="zoom" type="range" min="0" max="10" step="0.25" value="0" autocomplete="off"></label>
<label><input id="tall" type="checkbox"> Tall rows</label>
</header>
${legend(history)}
<main><div id="chart">
<section id="time"><h2></h2><div id="axis" class="plot" data-millis="${lengthOf(history)}"></div></section>
${history.scopeEndings.length === 0 ? '' : '<section id="scopes"><h2>accounts</h2></section>'}
${pauseBand(history)}
${bands.map((band) => laneBand(band, history, isShared)).join('\n')}
<div id="endings">${history.scopeEndings.map((time) => scopeEnding(time, history)).join('')}</div>
</div></main>
<div id="details" hidden></div>
<script>${SCRIPT}</script>
</html>
`
}

function summary({ flights, joins, moments, start, end }: History, dropped: number): string {
  const refused = moments.filter(({ type }) => type === 'refused').length
  return [
    `${count(flights.length, 'flight')} in ${duration(end - start)}`,
    count(joins, 'joined call'),
    count(moments.length - refused, 'cache hit'),
    ...(refused > 0 ? [count(refused, 'refused call')] : []),
    ...(dropped > 0 ? [`<strong>${count(dropped, 'older event')} dropped</strong>`] : []),
  ].join(' · ')
}

function legend({ flights }: History): string {
  const key = (kind: string, text: string) => `<span><i class="${kind}"></i>${text}</span>`
  const keys = (activities: Activity[]) => activities.map((activity) => key(activity, ACTIVITIES[activity])).join('')
  const shown = new Set([...USUAL_WAITS, ...flights.flatMap(({ phases }) => phases.map(({ activity }) => activity))])
  const waits = (Object.keys(ACTIVITIES) as Activity[]).filter((each) => shown.has(each) && !WORK.includes(each))
  const marks = key('cut', 'cancelled') + key('cache-hit', 'cache hit') + key('refused', 'refused')
  return `<div id="legend"><p>${keys(WORK)}${marks}</p><p><b>Waiting on</b>${keys(waits)}</p></div>`
}

function pauseBand(history: History): string {
  if (history.pauses.length === 0) return ''
  const spans = history.pauses.map((pause) => within(pause, history))
  const rows = rowsOf(spans)
  const bars = history.pauses.map((pause, index) => {
    const lines = describePause(pause, history)
    const style = `--row:${rows[index]};${across(spans[index]!, history)}`
    const content = `<i class="pause"></i>${caption(lines[0]!, spans[index]!, history)}`
    return `<div class="bar paused" style="${style}" ${details(lines)}>${content}</div>`
  })
  return `<section><h2>pauses</h2>${plot(rows, bars)}</section>`
}

function laneBand({ coordinator, lane, flights, moments }: Band, history: History, isShared: boolean): string {
  const services = new Set(flights.map(({ service }) => service))
  const isAffected = (pause: Pause) =>
    lane !== undefined && pause.coordinator === coordinator && (!pause.service || services.has(pause.service))
  const shades = history.pauses
    .filter(isAffected)
    .map((pause) => `<div class="shade" style="${across(within(pause, history), history)}"></div>`)
  const rows = rowsOf(flights)
  const bars = flights.map((flight, index) => flightBar(flight, rows[index]!, history))
  const note = count(flights.length, 'flight') + (isShared ? ` · coordinator ${coordinator}` : '')
  const heading = `<h2><span>${escape(lane ?? 'no lane')}</span> <small>${note}</small></h2>`
  return `<section class="lane">${heading}${plot(rows, [...shades, ...ticks(moments, history), ...bars])}</section>`
}

function plot(rows: number[], parts: string[]): string {
  const rowCount = rows.reduce((most, row) => Math.max(most, row + 1), 1)
  const kind = rows.length > MOST_LABELLED ? 'plot crowded' : 'plot'
  return `<div class="${kind}" style="--rows:${rowCount}">\n${parts.join('\n')}</div>`
}

function flightBar(flight: Flight, row: number, history: History): string {
  const { label = '', joined, outcome = 'pending' } = flight
  const isCut = !['success', 'failure', 'pending'].includes(outcome)
  const content = [
    ...flight.phases.map((phase) => `<i class="${phase.activity}" style="${across(phase, flight)}"></i>`),
    isCut ? '<i class="cut"></i>' : '',
    caption(joined === 0 ? label : `${label} +${joined}`, flight, history),
  ]
  const style = `--row:${row};${across(flight, history)}`
  const lines = describeFlight(flight, history.start)
  return `<div class="bar flight ${outcome}" style="${style}" ${details(lines)}>${content.join('')}</div>`
}

/** Beside the bar where there is room, else on it. */
function caption(text: string, span: Span, history: History): string {
  const room = lengthOf(history) * 0.08
  const side = history.end - span.end > room ? 'after' : span.start - history.start > room ? 'before' : 'over'
  return text === '' ? '' : `<span class="${side}">${escape(text)}</span>`
}

function ticks(moments: Moment[], history: History): string[] {
  const groups = new Map<string, Moment[]>()
  for (const moment of moments) {
    const id = `${moment.type} ${Math.floor(((moment.time - history.start) / lengthOf(history)) * MOST_TICKS)}`
    if (!groups.has(id)) groups.set(id, [])
    groups.get(id)!.push(moment)
  }
  return [...groups.values()].map((group) => {
    const { type, time } = group[0]!
    const left = percent(time - history.start, history)
    return `<i class="tick ${type}" style="left:${left}" ${details(describeMoments(group, history.start))}></i>`
  })
}

function scopeEnding(time: number, history: History): string {
  const lines = ['login or logout', `a login, logout or endScope at ${duration(time - history.start)}`]
  const side = time - history.start > lengthOf(history) / 2 ? 'before' : 'after'
  const flag = `<span class="${side}" ${details(lines)}>${lines[0]}</span>`
  return `<div class="ending" style="left:${percent(time - history.start, history)}">${flag}</div>`
}

const within = ({ start, end }: Span, whole: Span): Span => ({ start, end: Math.min(end, whole.end) })
const lengthOf = ({ start, end }: Span) => Math.max(end - start, 0.001)
const percent = (millis: number, whole: Span) => `${Number(((millis / lengthOf(whole)) * 100).toFixed(4))}%`
const details = (lines: string[]) => `data-details="${escape(lines.join('\n'))}"`
const escape = (text: string) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)

function across({ start, end }: Span, whole: Span): string {
  return `left:${percent(start - whole.start, whole)};width:${percent(end - start, whole)}`
}
