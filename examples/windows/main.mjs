// One coordinator serves every tab of a chat page, as Electron's main process serves its windows.

import { Coordinator } from 'arkme-coordinator'
import { expose } from 'arkme-coordinator/port'
import { startApi } from './api.mjs'
import { handlersFor } from './handlers.mjs'
import { servePage } from './site.mjs'

const api = await startApi()
const coord = new Coordinator({ services: { chat: { baseUrl: api.url } } })
// The token stays here. No tab ever sees it.
coord.login('team', { services: ['chat'], headers: { authorization: api.authorization } })

const handlers = handlersFor(coord)
const origin = await servePage((port) => expose(coord, port, handlers))

console.log(
  `Open these in two tabs, and press Ctrl+C when you are done:\n  ${origin}/?name=Left\n  ${origin}/?name=Right`,
)
