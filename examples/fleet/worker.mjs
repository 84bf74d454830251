// One worker. All that sharing asks of it is `share` and `shared`.

import { once } from 'node:events'
import { Coordinator } from 'arkme-coordinator'
import { Redis } from 'ioredis'

const { baseUrl, limits, redisPort, pages } = JSON.parse(process.argv[2])
const redis = redisPort && new Redis({ host: '127.0.0.1', port: redisPort })

const coord = new Coordinator({
  share: redis && { send: (command) => redis.call(...command) },
  lanes: { export: { concurrency: 6 } },
  services: { archive: { baseUrl, shared: true, concurrency: 24, ...limits } },
})

process.send('ready')
await once(process, 'message')
const getPage = (_, page) => coord.request({ lane: 'export', service: 'archive', url: `/pages/${page}`, retry: 100 })
await Promise.all(Array.from({ length: pages }, getPage))

coord.close()
await redis?.quit()
process.disconnect()
