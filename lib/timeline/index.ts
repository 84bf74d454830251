// Listens to the diagnostics channel and nothing else, so it never loads the addon.

import { writeFile } from 'node:fs/promises'
import type { CoordinatorEvent } from '../../index.js'
import type * as api from '../../timeline.js'
import { checkCount, OptionNames } from '../options/check.js'
import { channel } from './channel.js'
import type { Extends } from '../index.js'
import { replay } from './history.js'
import { renderPage } from './page.js'

const OPTIONS = new OptionNames(['maxEvents'])

export function recordTimeline(options: api.TimelineOptions = {}): api.Timeline {
  OPTIONS.check('the options of recordTimeline', options)
  const maxEvents = checkCount('maxEvents', options.maxEvents, 1) ?? 50_000
  const ring: CoordinatorEvent[] = []
  let count = 0
  let stoppedAt: number | undefined

  const record = (event: unknown) => void (ring[count++ % maxEvents] = event as CoordinatorEvent)
  channel.subscribe(record)

  const html = () => {
    const oldest = count % maxEvents
    const events = [...ring.slice(oldest), ...ring.slice(0, oldest)]
    return renderPage(replay(events, stoppedAt ?? performance.now()), count - ring.length)
  }
  return {
    get dropped() {
      return count - ring.length
    },
    html,
    write: async (path) => writeFile(path, html()),
    stop() {
      channel.unsubscribe(record)
      stoppedAt ??= performance.now()
    },
  }
}

export type Conformance = Extends<typeof import('./index.js'), typeof api>
