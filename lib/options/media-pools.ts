import type * as api from '../../index.js'
import { checkCount, OptionNames } from './check.js'

const OPTIONS = new OptionNames(['metadataConcurrency', 'contentConcurrency', 'thumbnailConcurrency'])

export function mediaPools(options: api.MediaPoolOptions = {}): api.CoordinatorOptions {
  OPTIONS.check('the options of mediaPools', options)
  const pool = (name: keyof api.MediaPoolOptions, concurrency: number): api.Lane => ({
    concurrency: checkCount(name, options[name], 1) ?? concurrency,
    maxQueued: 1_000_000,
  })
  return {
    lanes: {
      metadata: pool('metadataConcurrency', 10),
      content: pool('contentConcurrency', 5),
      thumbnails: pool('thumbnailConcurrency', 25),
    },
    defaultService: { concurrency: Infinity, startsPerSecond: Infinity, burst: Infinity, maxQueued: Infinity },
  }
}
