import { readFileSync } from 'node:fs'

const page = readFileSync(new URL('../../../docs/electron.md', import.meta.url), 'utf8').replaceAll('\r\n', '\n')

/** The TypeScript of docs/electron.md, by the file name in the first line of each block. */
export const setUpFiles = Object.fromEntries(
  [...page.matchAll(/^```ts\n\/\/ (\S+)\n(.*?)^```/gms)].map(([, name, code]) => [name, code]),
)
