// Redis or Valkey on loopback, alone or as a Cluster, and the things that can happen to it.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { freePorts, startDaemon } from '../daemons.mjs'

const SLOTS = 16_384

async function ask(port, ...command) {
  const client = new Redis({ host: '127.0.0.1', port })
  return client.call(...command).finally(() => client.disconnect())
}

/** With more than one node it is a Cluster. Nothing is saved, so a restart forgets all keys and scripts. */
export async function startRedis({ command = 'redis-server', nodes = 1 } = {}) {
  const isCluster = nodes > 1
  const all = await freePorts(2 * nodes)
  const [ports, busPorts] = [all.slice(0, nodes), all.slice(nodes)]
  const lasting = mkdtempSync(join(tmpdir(), 'arkme-nodes-'))
  const start = (port, index) =>
    startDaemon(command, port, (dir) => {
      const cluster = {
        'cluster-enabled': 'yes',
        'cluster-port': busPorts[index],
        'cluster-config-file': join(lasting, `${index}.conf`),
      }
      const options = { bind: '127.0.0.1', port, dir, save: '', ...(isCluster && cluster) }
      return Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)])
    })
  const askAll = (...words) => Promise.all(ports.map((port) => ask(port, ...words)))
  const untilWhole = async () => {
    while ((await askAll('CLUSTER', 'INFO')).some((info) => !info.includes('cluster_state:ok'))) await setTimeout(100)
  }
  const kill = () => Promise.all(daemons.map((daemon) => daemon.stop('SIGKILL')))

  let daemons = await Promise.all(ports.map(start))
  if (isCluster) {
    const edge = (index) => Math.floor((SLOTS * index) / nodes)
    for (const [index, port] of ports.entries()) {
      await ask(port, 'CLUSTER', 'ADDSLOTSRANGE', edge(index), edge(index + 1) - 1)
      await ask(port, 'CLUSTER', 'MEET', '127.0.0.1', ports[0], busPorts[0])
    }
    await untilWhole()
  }
  return {
    ports,
    askAll,
    freeze: () => daemons.forEach(({ child }) => child.kill('SIGSTOP')),
    thaw: () => daemons.forEach(({ child }) => child.kill('SIGCONT')),
    flush: () => askAll('SCRIPT', 'FLUSH').then(() => askAll('FLUSHALL')),
    kill,
    async revive() {
      daemons = await Promise.all(ports.map(start))
      if (isCluster) await untilWhole()
    },
    async stop() {
      await kill()
      rmSync(lasting, { recursive: true })
    },
  }
}
