// One side of one row.

import { readFileSync, writeFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { rows } from './rows.mjs'

const [rowName, sideName, places] = process.argv.slice(2)
const row = rows.find(({ name }) => name === rowName)
const side = await row.sides[sideName](JSON.parse(places), row.calls)
const { prepare, round, digest = (result) => result } = typeof side === 'function' ? { round: side } : side

/** Nanoseconds that this thread has had a core for. The kernel brings the count up to date when the thread sleeps. */
async function threadTime() {
  await setTimeout(2)
  return Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0])
}

const peakMemory = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) * 1024

process.on('message', async (message) => {
  if (message === 'stop') process.exit()
  await prepare?.()
  if (row.isCold) globalThis.gc()
  // Starts the peak again from what is resident now.
  writeFileSync('/proc/self/clear_refs', '5')
  const before = { memory: peakMemory(), thread: await threadTime(), time: performance.now() }
  const result = await round()
  const time = (result?.measured ?? performance.now() - before.time) * 1e6
  const thread = (await threadTime()) - before.thread
  const memory = peakMemory() - before.memory
  const calls = side.calls ?? row.calls
  const data = result?.measured === undefined ? await digest(result) : undefined
  process.send({ data, time: time / calls, thread: thread / calls, memory })
})
process.send({})
