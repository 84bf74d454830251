const WIDTH = 30

/** One bar for many downloads. It redraws in place on a terminal, and elsewhere prints only how it ended. */
export function progressBar(total) {
  const receivedById = new Map()
  function line() {
    const received = [...receivedById.values()].reduce((sum, bytes) => sum + bytes, 0)
    const bar = '#'.repeat(Math.round((WIDTH * received) / total)).padEnd(WIDTH, '.')
    return `  [${bar}] ${Math.floor((100 * received) / total)}% of ${Math.round(total / 2 ** 20)} MiB`
  }
  return {
    update(id, received) {
      receivedById.set(id, received)
      if (process.stdout.isTTY) process.stdout.write(`${line()}\r`)
    },
    end: () => console.log(line()),
  }
}
