// A few seconds in the life of a chat window, played the same way against either host.

import { setTimeout as sleep } from 'node:timers/promises'

const BETWEEN_CLICKS = 250

export async function play(host, server) {
  const report = { clicks: [], failed: 0, events: [] }
  const background = []
  const attempt = (promise) =>
    promise.catch((error) => {
      const isAccountSwitch = error.code === 'ERR_STALE_ACCOUNT' || error.name === 'AbortError'
      if (!isAccountSwitch) report.failed++
    })

  // Like a real window, it keeps the pictures that it has drawn or asked for.
  let avatarsShown = new Set()
  function showAvatars(ids) {
    const missing = [...new Set(ids)].filter((id) => !avatarsShown.has(id))
    for (const id of missing) avatarsShown.add(id)
    return Promise.all(missing.map((id) => attempt(host.avatar(id))))
  }

  async function listen() {
    for await (const event of await host.events()) report.events.push(event)
  }

  /** A click is over when the messages and their authors' names are there. */
  async function openChat(chatId) {
    const messages = await host.timeline(chatId)
    await host.profiles(messages.map(({ author }) => author))
    return messages
  }

  async function click(chatId) {
    await sleep(BETWEEN_CLICKS)
    const began = performance.now()
    const messages = await attempt(openChat(chatId))
    report.clicks.push(performance.now() - began)
    return messages
  }

  const began = performance.now()
  host.signIn(server.signIn('first-account'))
  background.push(attempt(listen()))

  // The sidebar and the member list both want the directory. Then come pictures and prefetching, and the user clicks.
  const [{ chatIds, memberIds }] = await Promise.all([host.directory(), host.directory()])
  background.push(...chatIds.map((chatId) => attempt(host.timeline(chatId, { prefetch: true }))))
  const avatars = showAvatars(memberIds).then(() => (report.avatarsAfter = performance.now() - began))
  for (const chatId of [6, 1, 2, 1]) await click(chatId)

  // The token expires just before a send. The chat must then show the new message.
  server.expireTokens()
  await attempt(host.send(1, 'hello'))
  report.sawOwnMessage = (await click(1))?.at(-1).text === 'hello'
  await avatars

  // The server has a bad moment, and then turns out not to have that chat.
  server.overload(900)
  report.missingChat = await host.timeline(99, { prefetch: true }).catch((error) => error.code)

  // Another account signs in while pictures are on their way.
  background.push(showAvatars([17, 18, 19, 20, 21, 22]))
  await sleep(20)
  host.signIn(server.signIn('second-account'))
  avatarsShown = new Set()
  report.directoryOf = (await attempt(host.directory()))?.account
  await Promise.all([showAvatars([1, 2]), click(1), ...background])
  return { ...report, total: performance.now() - began }
}
