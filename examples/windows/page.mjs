// A tab. It has no cache and makes no request of its own.

import { connect } from 'arkme-coordinator/port'
import { socketPort } from './socket-port.mjs'

const ARCHIVE_PAGES = 60

const find = (id) => document.getElementById(id)
const name = new URLSearchParams(location.search).get('name') || 'Guest'
document.title = `${name} · Team chat`
find('name').textContent = name

const socket = new WebSocket(`ws://${location.host}`)
await new Promise((resolve) => socket.addEventListener('open', resolve))
const client = connect(socketPort(socket))

function onError(error) {
  const isGone = error.code === 'ERR_CLOSED'
  find('problem').textContent = isGone ? 'The coordinator has stopped.' : error.message
}

function bubbleOf({ author, text, at }) {
  const bubble = find('bubble').content.firstElementChild.cloneNode(true)
  bubble.classList.toggle('own', author === name)
  bubble.querySelector('b').textContent = author
  bubble.querySelector('time').textContent = new Date(at).toLocaleTimeString([], { timeStyle: 'short' })
  bubble.querySelector('p').textContent = text
  return bubble
}

client.watch('messages', [], {
  onValue(messages) {
    find('messages').replaceChildren(...messages.map(bubbleOf))
    find('messages').lastElementChild?.scrollIntoView()
  },
  onError,
})

client.watch('activity', [], {
  onValue(pages) {
    for (const [state, count] of Object.entries(pages)) find(state).textContent = count
  },
  onError,
})

find('compose').addEventListener('submit', (event) => {
  event.preventDefault()
  find('problem').textContent = ''
  client.call('send', [name, find('text').value]).catch(onError)
  find('text').value = ''
})

find('export').addEventListener('click', async () => {
  const [button, progress] = [find('export'), Object.assign(find('progress'), { value: 0, max: ARCHIVE_PAGES })]
  const fetchPage = (_, page) =>
    client.call('archivePage', [page], { priority: 'background' }).then(() => progress.value++)
  button.disabled = true
  await Promise.all(Array.from({ length: ARCHIVE_PAGES }, fetchPage)).catch(onError)
  button.disabled = false
})
