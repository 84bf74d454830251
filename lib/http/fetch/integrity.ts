// Subresource Integrity, for the `integrity` option of `fetch`.

import { CoordinatorError } from '../../errors.js'
import { asFetchError } from './response.js'

const STRONGEST_FIRST = ['sha512', 'sha384', 'sha256']

/** Gives the response once all of its body has arrived and matches. */
export async function checkIntegrity(response: Response, integrity: string): Promise<Response> {
  const hashes = [...integrity.matchAll(/(?<!\S)(sha\d+)-([^\s?]*)/gi)]
  const digestsBy = (name: string) => hashes.filter((hash) => hash[1]!.toLowerCase() === name).map((hash) => hash[2]!)
  if (response.body === null) throw mismatch()
  const algorithm = STRONGEST_FIRST.find((name) => digestsBy(name).length > 0)
  if (algorithm === undefined) return response

  // Loaded late: it takes milliseconds, and most hosts never need it.
  const hash = (require('node:crypto') as typeof import('node:crypto')).createHash(algorithm)
  try {
    for await (const chunk of response.clone().body!) hash.update(chunk)
  } catch (error) {
    throw error instanceof TypeError && error.cause instanceof CoordinatorError
      ? asFetchError(error.cause, 'fetch failed')
      : error
  }
  const actual = hash.digest()
  if (digestsBy(algorithm).some((digest) => actual.equals(Buffer.from(digest, 'base64')))) return response
  throw mismatch()
}

/** It has no `code`, as in Node: the exchange itself went well. */
function mismatch(): TypeError {
  return new TypeError('fetch failed', { cause: new Error('integrity mismatch') })
}
