import { resolve, toNamespacedPath } from 'node:path'
import { isUint8Array } from 'node:util/types'
import type * as api from '../../index.js'
import type { DiskOptions } from '../seam/kinds.js'
import { kindOf, OptionNames, requireText, show, wrongType } from './check.js'

const DISK = new OptionNames(['path', 'key', 'maxBytes'])
const KEY_BYTES = 32

export function readDisk(disk: api.Disk): DiskOptions {
  DISK.check('disk', disk)
  const { key } = disk
  const path = requireText('disk.path', disk.path)
  if (path.includes('\0')) throw new TypeError('disk.path must be a path without a null character')
  if (key !== false && !(isUint8Array(key) && key.length === KEY_BYTES)) {
    const given = isUint8Array(key) ? `${key.length} bytes` : kindOf(key)
    throw wrongType('disk.key', `${KEY_BYTES} bytes in a Uint8Array, or false for no encryption`, given)
  }
  const { maxBytes = 1 << 30 } = disk
  if (typeof maxBytes !== 'number' || maxBytes < 1 || Math.floor(maxBytes) !== maxBytes) {
    throw wrongType('disk.maxBytes', 'a whole number, 1 or more, or Infinity', show(maxBytes))
  }
  return { path: forSqlite(resolve(path)), key: key === false ? undefined : key, maxBytes }
}

/**
 * On Windows a long path needs the namespaced form. Even in that form SQLite drops the last dot of a folder's name, as
 * most programs there do, so the cache's other files must go where its database does.
 */
function forSqlite(path: string): string {
  return process.platform === 'win32' ? toNamespacedPath(path.replace(/(?<=[^\\.])\.+(?=\\|$)/g, '')) : path
}
