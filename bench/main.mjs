// npm run bench [-- [--write] [word ...]]: runs the rows whose names hold any of the words, or all of them.
// `--write` puts the results in docs/. Linux only, since thread time and peak memory come from /proc.

import { parseArgs } from 'node:util'
import { compare } from './compare.mjs'
import { header, linesOf, writeDocs } from './report.mjs'
import { rows } from './rows.mjs'
import { startServers } from './servers.mjs'

const { values, positionals } = parseArgs({ options: { write: { type: 'boolean' } }, allowPositionals: true })
const chosen = rows.filter(({ name }) => positionals.length === 0 || positionals.some((word) => name.includes(word)))
if (chosen.length === 0)
  throw new Error(`no row has such a name; there are:\n${rows.map(({ name }) => name).join('\n')}`)
if (values.write && chosen.length < rows.length) throw new Error('--write needs every row')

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
