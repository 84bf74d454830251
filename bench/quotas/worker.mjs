// One round of one side.

import { once } from 'node:events'
import { quotaRows } from './rows.mjs'

const [rowName, sideName, url] = process.argv.slice(2)
const refusedAt = []
const setUp = quotaRows.find(({ name }) => name === rowName).sides[sideName]
const round = await setUp(url, () => void refusedAt.push(performance.now()))
process.send({})
await once(process, 'message')

const began = performance.now()
const time = (await round())?.measured ?? performance.now() - began
const refusedLate = refusedAt.filter((at) => at > began + 1_000).length
process.send({ time, refused: refusedAt.length, refusedLate }, () => process.exit())
