// Results as Markdown tables, and the parts of docs/performance.md and the README that hold them.

import { readFileSync, writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { chart } from './chart.mjs'

const PEERS = [
  'undici',
  'lru-cache',
  'p-queue',
  'async-cache-dedupe',
  'dataloader',
  'cacache',
  'bottleneck',
  'comlink',
  '@tanstack/query-core',
]
const QUOTA_PEERS = ['p-queue', 'ky', '@smithy/util-retry', 'express-rate-limit']
const FLEET_PEERS = ['ioredis', 'rate-limiter-flexible', 'bottleneck']
const METRICS = { time: 'time', thread: 'JS thread', memory: 'peak memory' }
const inProject = (path) => new URL(`../${path}`, import.meta.url)

export const header = `| Work | Measure | Ours | Beside | Theirs | Ratio | Goal |
| --- | --- | --: | --- | --: | --: | --- |`

const round = (number) => Number(number.toPrecision(number < 1 ? 2 : 3)).toLocaleString('en')

function figure(metric, value) {
  if (metric === 'memory') return `${round(value / 1e6)} MB`
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(value) / 3)))
  return `${round(value / 1e3 ** step)} ${['ns', 'µs', 'ms', 's'][step]}`
}

function comparisonsOf({ row, medians }) {
  return row.compare.map(([side, metric, goal]) => {
    const [ours, theirs] = [medians.ours[metric], medians[side][metric]]
    const isMet = typeof goal === 'object' ? ours < goal.under : theirs / ours >= goal
    return { work: row.name, side, metric, goal, ours, theirs, ratio: theirs / ours, isMet }
  })
}

function lineOf({ work, side, metric, goal, ours, theirs, ratio, isMet }, index, all) {
  const wanted = typeof goal === 'object' ? `under ${figure(metric, goal.under)}` : goal && `${round(goal)}×`
  const verdict = wanted === undefined ? '' : `${wanted}: ${isMet ? 'met' : '**missed**'}`
  const name = all[index - 1]?.work === work ? '' : work
  const cells = [name, METRICS[metric], figure(metric, ours), side, figure(metric, theirs), `${round(ratio)}×`, verdict]
  return `| ${cells.join(' | ')} |`
}

export const linesOf = (result) => comparisonsOf(result).map(lineOf)

function measuredWith(packages) {
  const version = (name) => JSON.parse(readFileSync(inProject(`node_modules/${name}/package.json`), 'utf8')).version
  const machine = `${cpus().length} cores of an ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Linux`
  const peers = packages.map((name) => `${name} ${version(name)}`).join(', ')
  return `Measured on ${machine}, Node ${process.versions.node}. Peers: ${peers}.`
}

function writeSection(marker, paragraphs, path = 'docs/performance.md') {
  const page = inProject(path)
  const section = new RegExp(`(?<=<!-- ${marker} -->\n)[^]*?(?=<!-- end -->)`)
  writeFileSync(page, readFileSync(page, 'utf8').replace(section, `${paragraphs.join('\n\n')}\n`))
}

const HEADLINES = ['1 KB JSON, HTTP/1.1 + TLS', '1 KB JSON, HTTP/2', '1 KB JSON, HTTP/2 + gzip', '32 KB images, TLS']

function writeHeadline(results) {
  const lines = HEADLINES.map((work) => {
    const { medians } = results.find(({ row }) => row.name === `keyed ${work}`)
    const ratio = (metric) => Number((medians['the stack'][metric] / medians.ours[metric]).toPrecision(2))
    return `| ${work} | ${ratio('time')}× | 1/${ratio('thread')} |`
  })
  const peers = '`lru-cache` + `p-queue` + `undici`'
  const method = `Beside ${peers}, 25 calls at a time, on ${cpus().length} cores shared with the server:`
  const titles = ['| Keyed reads | Throughput | Time on the JavaScript thread |', '| --- | --: | --: |']
  writeSection('headline', [method, [...titles, ...lines].join('\n')], 'README.md')
}

export function writeDocs(results) {
  const table = (hasGoal) => {
    const chosen = results.filter(({ row }) => row.compare.some(([, , goal]) => goal !== undefined) === hasGoal)
    return [header, ...chosen.flatMap(linesOf)].join('\n')
  }
  writeSection('results', [measuredWith(PEERS), '### Rows with a goal', table(true), '### Other rows', table(false)])
  writeHeadline(results)

  const charted = results
    .flatMap(comparisonsOf)
    .filter(({ metric, goal }) => metric === 'time' && typeof goal === 'number')
  writeFileSync(inProject('docs/performance.svg'), chart(charted.filter(({ side }) => !side.startsWith('ours'))))
}

export function quotaTable(results) {
  const lines = results.flatMap(({ row, figures }) => {
    const [goal, isMet] = row.goal
    return Object.entries(figures).map(([side, { time, refused, refusedLate }], index) => {
      const [name, verdict] = index > 0 ? ['', ''] : [row.name, `${goal}: ${isMet(figures) ? 'met' : '**missed**'}`]
      const took = time === Infinity ? 'queued' : figure('time', time * 1e6)
      return `| ${[name, side, took, refused, refusedLate, verdict].join(' | ')} |`
    })
  })
  const titles = '| Work | Side | Time | Refused | After 1 s | Goal |'
  return [titles, '| --- | --- | --: | --: | --: | --- |', ...lines].join('\n')
}

export const writeQuotaDocs = (results) => writeSection('quotas', [measuredWith(QUOTA_PEERS), quotaTable(results)])

export function fleetTable({ rows }) {
  const lines = rows.map(({ work, measure, value, goal, isMet }, index) => {
    const verdict = goal === undefined ? '' : `${goal}: ${isMet ? 'met' : '**missed**'}`
    const shown = typeof value === 'number' ? round(value) : value
    return `| ${[rows[index - 1]?.work === work ? '' : work, measure, shown, verdict].join(' | ')} |`
  })
  return ['| Work | Measure | Result | Goal |', '| --- | --- | --: | --- |', ...lines].join('\n')
}

export function writeFleetDocs(results) {
  writeSection('fleet', [`${measuredWith(FLEET_PEERS)} Redis ${results.version}.`, fleetTable(results)])
}
