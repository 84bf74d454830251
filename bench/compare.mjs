// Runs a row. Each side has a process of its own, so that none shapes another's compiled code or heap, and they
// take turns, so that all meet the same machine.

import { deepStrictEqual } from 'node:assert'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

const ROUNDS = 7
const authority = fileURLToPath(new URL('../__test__/support/certificates/ca.pem', import.meta.url))

/** Gives each side's median of each metric. */
export async function compare(row, places) {
  const sides = Object.keys(row.sides).map((name) => ({ name, samples: [], worker: undefined }))
  for (let round = 0; round < (row.rounds ?? ROUNDS); round++) {
    for (const side of sides) {
      side.worker ??= await startWorker(row, side.name, places)
      side.samples.push(await side.worker.run())
      if (row.isCold) side.worker = await side.worker.stop()
      deepStrictEqual(
        side.samples[round].data,
        sides[0].samples[round].data,
        `${row.name}: ${side.name} has other data`,
      )
    }
  }
  await Promise.all(sides.map(({ worker }) => worker?.stop()))
  return Object.fromEntries(sides.map(({ name, samples }) => [name, medians(samples)]))
}

async function startWorker(row, side, places) {
  const child = fork(new URL('worker.mjs', import.meta.url), [row.name, side, JSON.stringify(places)], {
    execPath: row.needsNode22 ? process.env.BENCH_NODE_22 : process.execPath,
    execArgv: ['--expose-gc', '--no-warnings', ...process.execArgv],
    env: { ...process.env, NODE_EXTRA_CA_CERTS: authority },
  })
  const exited = once(child, 'exit')
  const answer = async () => {
    const [message] = await Promise.race([once(child, 'message'), exited])
    if (typeof message !== 'object' || message === null) throw new Error(`${row.name}: ${side} stopped`)
    return message
  }
  const run = () => child.send('run') && answer()
  await answer()
  if (!row.isCold) await run()
  return { run, stop: async () => void (child.send('stop'), await exited) }
}

function medians(samples) {
  const median = (metric) => samples.map((sample) => sample[metric]).sort((a, b) => a - b)[samples.length >> 1]
  return { time: median('time'), thread: median('thread'), memory: median('memory') }
}
