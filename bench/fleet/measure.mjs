// Four processes that share one limit through a real Redis on this machine.

import { fork } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { startRedis } from '../../__test__/support/fleet/servers.mjs'
import { AT_ONCE, times } from '../sides.mjs'

const PROCESSES = 4
const ROUNDS = 3
const LIMIT = 200
const UNREACHED = { startsPerSecond: 5e6, burst: 5e6 }
/** Each with the most that it allows in one second. */
const LIMITS = [
  ['a rate of 200 a second, burst 10', { startsPerSecond: LIMIT, burst: 10 }, LIMIT + 10],
  ['a quota of 200 a second', { quotas: { requests: { limit: LIMIT, per: 1_000 } } }, LIMIT],
]

const now = () => Number(process.hrtime.bigint()) / 1e6
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)
const percent = (part) => `${Math.round(part * 100)}%`

async function run(port, millis, { busy = PROCESSES, callers = AT_ONCE, ...settings }) {
  const name = randomUUID()
  const workers = times(PROCESSES, (index) => {
    const own = { side: 'ours', port, name, callers: index < busy ? callers : 0, ...settings }
    const child = fork(new URL('worker.mjs', import.meta.url), [JSON.stringify(own)])
    const stopped = once(child, 'close').then(() => Promise.reject(new Error(`${own.side} stopped`)))
    return { child, answer: async () => (await Promise.race([once(child, 'message'), stopped]))[0] }
  })
  await Promise.all(workers.map(({ answer }) => answer()))
  const began = now()
  const reports = await Promise.all(
    workers.map(({ child, answer }) => (child.send({ ends: began + millis }), answer())),
  )
  return { began, reports }
}

function mostInASecond(moments) {
  const sorted = moments.toSorted((a, b) => a - b)
  let first = 0
  return sorted.reduce((most, moment, index) => {
    while (sorted[first] <= moment - 1_000) first++
    return Math.max(most, index + 1 - first)
  }, 0)
}

async function unreachedRows(port, commands, callers) {
  const samples = { ours: [], 'rate-limiter-flexible': [], bottleneck: [] }
  for (let round = 0; round < ROUNDS; round++) {
    for (const side of Object.keys(samples)) {
      const { began, reports } = await run(port, 2_000, { side, callers, limits: UNREACHED })
      const seconds = (Math.max(...reports.map(({ ended }) => ended)) - began) / 1_000
      samples[side].push(sum(reports.map(({ count }) => count)) / seconds)
      commands.push(...reports.map((report) => report.commands))
    }
  }
  const [ours, flexible, bottleneck] = Object.values(samples).map((all) => all.toSorted((a, b) => a - b)[ROUNDS >> 1])
  return [
    { measure: 'starts a second', value: ours, goal: '10× rate-limiter-flexible', isMet: ours >= 10 * flexible },
    { measure: 'with rate-limiter-flexible', value: flexible },
    { measure: "with bottleneck's clustering", value: bottleneck },
  ].map((row) => ({ work: `a limit that is never reached, ${callers} at a time in each process`, ...row }))
}

async function limitRows(port, commands, [work, limits, allowed]) {
  const seconds = 8
  const startsOf = async (busy) => {
    const { began, reports } = await run(port, seconds * 1_000, { limits, busy, keepsTimes: true })
    commands.push(...reports.map((report) => report.commands))
    const counts = reports.map(({ starts }) => starts.filter((at) => at < began + seconds * 1_000).length)
    return { counts, most: mostInASecond(reports.flatMap(({ starts }) => starts)) }
  }
  const [all, lone] = [await startsOf(PROCESSES), await startsOf(1)]
  const most = Math.max(all.most, lone.most)
  const part = (measure, starts, whole, least) => {
    return { measure, value: percent(starts / whole), goal: percent(least), isMet: starts / whole >= least }
  }
  return [
    { measure: 'most starts in any second', value: most, goal: `${allowed} at most`, isMet: most <= allowed },
    part('used by four busy processes', sum(all.counts), LIMIT * seconds, 0.9),
    part('least of the four, of an equal share', Math.min(...all.counts), (LIMIT * seconds) / PROCESSES, 0.4),
    part('used by one busy process beside three idle', lone.counts[0], LIMIT * seconds, 0.9),
  ].map((row) => ({ work, ...row }))
}

export async function measureFleet() {
  const server = await startRedis()
  const [[port], [info], commands] = [server.ports, await server.askAll('INFO', 'server'), []]
  const rows = []
  for (const callers of [1, AT_ONCE]) rows.push(...(await unreachedRows(port, commands, callers)))
  for (const limits of LIMITS) rows.push(...(await limitRows(port, commands, limits)))
  await server.stop()
  const most = Math.max(...commands.map(mostInASecond))
  const measure = "most of one process's commands in any second"
  rows.push({ work: 'all of the above', measure, value: most, goal: '50 at most', isMet: most <= 50 })
  return { rows, version: /redis_version:(\S+)/.exec(info)[1] }
}
