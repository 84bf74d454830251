import type * as api from '../../index.js'
import type { ShareOptions } from '../seam/kinds.js'
import { OptionNames, requireFunction, show, wrongType } from './check.js'

const SHARE = new OptionNames(['send', 'prefix'], '{ send: (command) => redis.call(...command) }')

export function readShare(share: api.Share): ShareOptions {
  SHARE.check('share', share)
  requireFunction('share.send', share.send)
  const { prefix = 'arkme:' } = share
  // After an empty pair of braces, a Cluster would spread the keys of one service over its nodes.
  if (typeof prefix !== 'string' || prefix.includes('{}')) {
    throw wrongType('share.prefix', "a string without '{}'", show(prefix))
  }
  return { prefix, id: crypto.randomUUID() }
}
