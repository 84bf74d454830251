// Runs the rows on quotas. They wait on real time and leave the cores idle, so all sides of all rows run together.

import { fork } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { setTimeout } from 'node:timers/promises'
import { startLimiters } from './servers.mjs'

const ROUNDS = 3
/** So that no side's first burst competes with another's. */
const STAGGER_MILLIS = 150

/** Gives for each row each side's median time, and its refusals in its worst round. */
export async function compareQuotas(rows) {
  const limiters = await startLimiters()
  const sides = rows.flatMap((row) => Object.keys(row.sides).map((name) => ({ row, name, samples: [] })))
  for (let round = 0; round < ROUNDS; round++) {
    const runs = await Promise.all(sides.map((side) => startWorker(side, limiters.origins)))
    // The clicks are the last rows. They go first, while the server is quiet.
    const turns = runs.map((run, index) => setTimeout((runs.length - index) * STAGGER_MILLIS).then(run))
    for (const [index, sample] of (await Promise.all(turns)).entries()) sides[index].samples.push(sample)
  }
  await limiters.stop()
  return rows.map((row) => {
    const own = sides.filter((side) => side.row === row)
    return { row, figures: Object.fromEntries(own.map(({ name, samples }) => [name, summary(samples)])) }
  })
}

async function startWorker({ row, name }, origins) {
  const url = `${origins[row.server]}${row.path}/${randomUUID()}`
  const child = fork(new URL('worker.mjs', import.meta.url), [row.name, name, url], { serialization: 'advanced' })
  const closed = once(child, 'close')
  const answer = async () => {
    const [message] = await Promise.race([once(child, 'message'), closed])
    if (typeof message !== 'object' || message === null) throw new Error(`${row.name}: ${name} stopped`)
    return message
  }
  await answer()
  return () => child.send('run') && answer()
}

function summary(samples) {
  const sorted = (metric) => samples.map((sample) => sample[metric]).sort((a, b) => a - b)
  const worst = (metric) => sorted(metric).at(-1)
  return { time: sorted('time')[samples.length >> 1], refused: worst('refused'), refusedLate: worst('refusedLate') }
}
