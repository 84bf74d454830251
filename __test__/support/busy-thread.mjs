// Lets a child process block its JavaScript thread for just as long as its I/O thread needs to take in a reply.

import { serve } from './server.mjs'

/**
 * The child requests `/held` and `/probe`, and then blocks by running Node with the arguments `blocker`. Only then is
 * `/held` answered, with `data`. Next `/probe` is redirected, and once the I/O thread has followed that, it must have
 * had the earlier reply, so the blocker is let go. Any other path is answered at once.
 */
export async function serveWhileBlocked(t, data) {
  const hitAt = (path) => server.hits.find(({ url }) => url === path)
  const awaited = ['/held', '/probe', '/blocker']
  const server = await serve(t, async (hit) => {
    if (hit.url === '/followed') hitAt('/blocker').reply()
    if (!awaited.includes(hit.url)) return hit.reply([])
    if (!awaited.every(hitAt)) return
    hitAt('/held').reply(data)
    await hitAt('/held').closed
    hitAt('/probe').reply('', { status: 302, headers: { location: '/followed' } })
  })
  return { url: server.url, blocker: ['-e', `fetch('${server.url}/blocker').then(() => process.exit())`] }
}
