// npm run bench [-- [--write] [word ...]]: runs the rows whose names hold any of the words, or all of them. The word
// `quotas` stands for all the rows on quotas, and `fleet` for those on Redis. `--write` puts the results in docs/.
// Linux only, since thread time and peak memory come from /proc.

import { parseArgs } from 'node:util'
import { compare } from './compare.mjs'
import { measureFleet } from './fleet/measure.mjs'
import { compareQuotas } from './quotas/compare.mjs'
import { quotaRows } from './quotas/rows.mjs'
import { fleetTable, header, linesOf, quotaTable, writeDocs, writeFleetDocs, writeQuotaDocs } from './report.mjs'
import { rows } from './rows.mjs'
import { startServers } from './servers.mjs'

const { values, positionals } = parseArgs({ options: { write: { type: 'boolean' } }, allowPositionals: true })
const runnable = rows.filter((row) => !row.needsNode22 || process.env.BENCH_NODE_22)
const isChosen = ({ name }) => positionals.length === 0 || positionals.some((word) => name.includes(word))
const chosen = runnable.filter(isChosen)
const chosenQuotas = positionals.includes('quotas') ? quotaRows : quotaRows.filter(isChosen)
const hasFleet = isChosen({ name: 'fleet' })
if (chosen.length + chosenQuotas.length === 0 && !hasFleet)
  throw new Error(`no row has such a name; there are:\n${[...rows, ...quotaRows].map(({ name }) => name).join('\n')}`)
const isPart = (some, all) => some.length > 0 && some.length < all.length
if (values.write && (isPart(chosen, runnable) || isPart(chosenQuotas, quotaRows)))
  throw new Error('--write needs every row, or the word quotas or fleet')

if (chosen.length > 0) {
  const servers = await startServers({ needsHugeFile: chosen.some((row) => row.needsHugeFile) })
  const results = []
  console.log(header)
  for (const row of chosen) {
    const result = { row, medians: await compare(row, servers.places) }
    results.push(result)
    console.log(linesOf(result).join('\n'))
  }
  await servers.stop()
  if (values.write) writeDocs(results)
}

if (chosenQuotas.length > 0) {
  const results = await compareQuotas(chosenQuotas)
  console.log(`\n${quotaTable(results)}`)
  if (values.write) writeQuotaDocs(results)
}

if (hasFleet) {
  const results = await measureFleet()
  console.log(`\n${fleetTable(results)}`)
  if (values.write) writeFleetDocs(results)
}
