// Real limiters. Each counts by the path, so a side that has a path of its own has a limit of its own.

import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import express from 'express'
import { rateLimit } from 'express-rate-limit'
import { startNginx } from '../../__test__/support/daemons.mjs'
import { HOURLY, STYLES } from './rows.mjs'

export async function startLimiters() {
  const nginx = await startNginx({
    http: 'limit_req_zone $uri zone=paths:1m rate=40r/s; limit_req_status 429;',
    server: 'location / { limit_req zone=paths burst=20 nodelay; try_files /ok.json =404; }',
  })
  writeFileSync(join(nginx.root, 'ok.json'), '"ok"')

  const app = express()
  const limit = (name, options) =>
    app.get(`/${name}/:key`, rateLimit({ keyGenerator: (req) => req.path, ...options }), (_, res) => res.json('ok'))
  for (const style of STYLES) {
    const isLegacy = style === 'X-RateLimit'
    limit(style, { limit: 80, windowMs: 2_000, legacyHeaders: isLegacy, standardHeaders: !isLegacy && style })
  }
  limit('hourly', { limit: HOURLY.limit, windowMs: HOURLY.per })
  const server = app.listen(0, '127.0.0.1')
  await once(server, 'listening')
  return {
    origins: { nginx: nginx.urls.http, express: `http://127.0.0.1:${server.address().port}` },
    stop: () => Promise.all([nginx.stop(), once(server.close(), 'close')]),
  }
}
