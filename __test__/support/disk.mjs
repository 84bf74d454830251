// Coordinators that take turns on one folder, as the runs of an app do.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { openCoordinator } from './coordinator.mjs'
import { serve } from './server.mjs'
import { temporaryFolder } from './transports.mjs'

export const KEY = Buffer.alloc(32, 7)
export const DAY = 86_400_000
export const KEPT = { lane: 'open', ttl: DAY, persist: true }

/**
 * `restart(options)` closes the last coordinator and gives the next. `read(key, value)` gives what the key holds, or
 * else stores `value`. `time.now` is the clock of them all.
 */
export function onDisk(t, base) {
  let coord
  t.after(() => coord?.close())
  const [path, time] = [join(temporaryFolder(t), 'cache'), { now: Date.now() }]
  const restart = ({ disk, ...options } = {}) => {
    coord?.close()
    coord = openCoordinator(t, { clock: () => time.now, disk: { path, key: KEY, ...disk }, ...base, ...options })
    return coord
  }
  const read = (key, value, call) => coord.run({ ...KEPT, key, operation: () => value, ...call })
  return { path, time, restart, read, current: () => coord }
}

/** The same, with a server as the service `api`. */
export async function servedOnDisk(t, handle, service) {
  const server = await serve(t, handle)
  const scene = onDisk(t, { services: { api: { baseUrl: server.url, ...service } } })
  const request = (url, call) => scene.current().request({ ...KEPT, service: 'api', key: 'k', url, ...call })
  return { ...scene, server, request }
}

export function filesIn(path) {
  const found = readdirSync(path, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())
  return found.map((each) => join(each.parentPath ?? each.path, each.name)).sort()
}

/** The names and contents of all files. */
export const dump = (path) => Buffer.concat(filesIn(path).flatMap((file) => [Buffer.from(file), readFileSync(file)]))
