// All that a tab may ask for. A tab chooses the arguments, so each is checked.

function checkText(name, value, maxLength) {
  if (typeof value === 'string' && value.trim() !== '' && value.length <= maxLength) return value
  throw new TypeError(`The ${name} must have from 1 to ${maxLength} characters.`)
}

export function handlersFor(coord) {
  const pages = { waiting: 0, fetched: 0, cancelled: 0 }

  function count(name, change) {
    pages[name] += change
    coord.invalidate('activity')
  }

  return {
    async messages({ request }) {
      const call = { lane: 'interactive-read', service: 'chat', url: '/messages', key: 'messages', ttl: 60_000 }
      return (await request(call)).data
    },

    async send({ request }, author, text) {
      const json = { author: checkText('name', author, 20), text: checkText('message', text, 500) }
      // This makes every tab's watch of `messages` run again, and they share one request.
      await request({ lane: 'write', service: 'chat', url: '/messages', json, invalidates: ['messages'] })
    },

    async archivePage({ request, signal }, page) {
      if (!Number.isInteger(page)) throw new TypeError('A page is a whole number.')
      count('waiting', 1)
      try {
        await request({ lane: 'background-read', service: 'chat', url: '/archive', query: { page } })
        count('fetched', 1)
      } finally {
        count('waiting', -1)
        if (signal.aborted) count('cancelled', 1)
      }
    },

    activity: ({ run }) => run({ key: 'activity', operation: () => pages }),
  }
}
