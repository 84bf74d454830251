/** A WebSocket that is open, as a port. It serves in the browser, and for the `ws` package. */
export function socketPort(socket) {
  const port = new EventTarget()
  socket.addEventListener('close', () => port.dispatchEvent(new Event('close')))
  socket.addEventListener('error', () => socket.close())
  socket.addEventListener('message', (event) => {
    try {
      port.dispatchEvent(new MessageEvent('message', { data: JSON.parse(event.data) }))
    } catch {
      socket.close()
    }
  })
  port.postMessage = (message) => socket.send(JSON.stringify(message))
  port.close = () => socket.close()
  return port
}
