// Each client as the docs set it up. With several ports it is the client for a Cluster.

const host = '127.0.0.1'
const ignore = () => {}

export const CLIENTS = {
  async ioredis(ports) {
    const { Cluster, Redis } = await import('ioredis')
    const nodes = ports.map((port) => ({ host, port }))
    const redis = (nodes.length > 1 ? new Cluster(nodes) : new Redis(nodes[0])).on('error', ignore)
    await redis.ping()
    return { send: (command) => redis.call(...command), close: () => redis.disconnect() }
  },
  async 'node-redis'(ports) {
    const { createClient, createCluster } = await import('redis')
    const rootNodes = ports.map((port) => ({ socket: { host, port } }))
    const isCluster = ports.length > 1
    const client = (isCluster ? createCluster({ rootNodes }) : createClient(rootNodes[0])).on('error', ignore)
    await client.connect()
    return {
      send: (command) => (isCluster ? client.sendCommand(command[3], false, command) : client.sendCommand(command)),
      close: () => client.destroy(),
    }
  },
}
