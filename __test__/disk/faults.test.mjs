// No fault of the disk fails a call or gives a wrong value.

import assert from 'node:assert/strict'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { test } from 'node:test'
import { inChild, needsLinux } from '../support/child.mjs'
import { until } from '../support/coordinator.mjs'
import { dump, filesIn, KEY, onDisk } from '../support/disk.mjs'
import { listen } from '../support/events.mjs'
import { range } from '../support/scene.mjs'

const problemsOf = (t) => {
  const { ofType } = listen(t)
  return () => ofType('disk').map(({ problem }) => problem)
}

for (const [name, key] of Object.entries({ 'another key': Buffer.alloc(32, 8), 'no key': false })) {
  test(`${name} is a miss that is told of, and destroys nothing`, async (t) => {
    const [{ restart, read, path }, problems] = [onDisk(t), problemsOf(t)]
    const first = restart()
    first.login('ann')
    await read('k', 'old')
    first.close()
    const before = dump(path)
    const coord = restart({ disk: { key } })
    coord.login('ann')
    assert.equal(await read('k', 'new'), 'new')
    await until(() => problems().includes('wrong-key'))
    coord.close()
    assert.ok(dump(path).equals(before))
    restart().login('ann')
    assert.equal(await read('k', 'new'), 'old')
  })
}

test('a folder that cannot be made is a miss that is told of', async (t) => {
  const [{ restart, read, path }, problems] = [onDisk(t), problemsOf(t)]
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, 'a file')
  const coord = restart()
  coord.login('ann')
  assert.deepEqual([await read('k', 1), await read('k', 2), await coord.flush()], [1, 1, undefined])
  await until(() => problems().length > 0)
  assert.equal(readFileSync(path, 'utf8'), 'a file')
})

for (const [name, damage] of Object.entries({
  'zeros in its middle': (bytes) =>
    bytes.fill(0, bytes.length >> 1, Math.min(bytes.length, (bytes.length >> 1) + 2_000)),
  'a changed last byte': (bytes) => bytes.map((byte, at) => (at === bytes.length - 1 ? byte ^ 1 : byte)),
  'half of it gone': (bytes) => bytes.subarray(0, bytes.length >> 1),
  'nothing in it': () => '',
})) {
  test(`any file with ${name} gives right values or misses, and the folder heals`, async (t) => {
    const valueOf = (id, version) => `${version} ${id} `.repeat(id % 2 ? 5 : 5_000)
    for (let victim = 0, count = 1; victim < count; victim++) {
      const { restart, read, path, current } = onDisk(t)
      const readAll = (version) => Promise.all(range(20).map((id) => read([id], valueOf(id, version))))
      restart().login('ann')
      await readAll('old')
      current().close()
      const files = filesIn(path)
      count = files.length
      writeFileSync(files[victim], damage(readFileSync(files[victim])))
      restart().login('ann')
      const values = await readAll('new')
      values.forEach((value, id) => assert.ok([valueOf(id, 'old'), valueOf(id, 'new')].includes(value)))
      for (const version of ['newer', 'newest']) {
        restart().login('ann')
        assert.equal(await read('later', version), 'newer', files[victim])
      }
    }
  })
}

test('an entry stays when the process has run out of descriptors', needsLinux('ulimit'), async (t) => {
  const { restart, read, path, current } = onDisk(t)
  restart()
  await read('k', 'old'.repeat(50_000))
  current().close()
  const starved = async ({ Coordinator, require, path, key }) => {
    const { openSync } = require('node:fs')
    require('node:v8')
    void process.stdout
    try {
      for (;;) openSync('/dev/null')
    } catch {}
    const coord = new Coordinator({ disk: { path, key: Buffer.from(key) }, lanes: { open: {} } })
    return coord.run({ lane: 'open', key: 'k', persist: true, operation: () => 'a miss' })
  }
  assert.equal(await inChild(starved, { path, key: [...KEY] }, { shell: 'ulimit -n 64' }), 'a miss')
  restart()
  assert.equal((await read('k', 'new')).length, 150_000)
})

for (const ending of ['exit', 'idle', 'flush and kill', 'wait and kill', 'worker']) {
  test(`what was stored and invalidated is on disk after the process ends by ${ending}`, async (t) => {
    const { restart, read, path, current } = onDisk(t, { clock: undefined })
    restart()
    await read('dropped', 'old')
    current().close()
    const script = async ({ require, path, key, ending }) => {
      const work = async (Coordinator, path, key) => {
        const coord = new Coordinator({ disk: { path, key: Buffer.from(key) }, lanes: { open: {} } })
        await coord.run({ lane: 'open', key: 'kept', ttl: 1e7, persist: true, operation: () => 'stored' })
        coord.invalidate('dropped')
        return coord
      }
      if (ending === 'worker') {
        const code = `(${work})(require('arkme-coordinator').Coordinator, ...${JSON.stringify([path, key])})
          .then((coord) => { require('node:worker_threads').parentPort.postMessage(0); setInterval(() => coord, 1e3) })`
        const worker = new (require('node:worker_threads').Worker)(code, { eval: true, execArgv: [] })
        return void worker.once('message', () => worker.terminate())
      }
      const coord = await work(require('arkme-coordinator').Coordinator, path, key)
      if (ending === 'exit') process.exit()
      if (ending === 'idle') return
      // Real time: the disk's thread writes by its own clock, and any call that could ask it would prompt it too.
      await (ending === 'flush and kill' ? coord.flush() : require('node:timers/promises').setTimeout(2_000))
      process.kill(process.pid, 'SIGKILL')
    }
    const ended = inChild(script, { path, key: [...KEY], ending })
    await (ending.includes('kill') ? assert.rejects(ended, /ended with (SIGKILL|1)/) : ended)
    restart()
    assert.deepEqual([await read('kept', 'new'), await read('dropped', 'new')], ['stored', 'new'])
  })
}

test("an invalidation in the host's own exit listener reaches the disk", async (t) => {
  const { restart, read, path } = onDisk(t, { clock: undefined })
  const script = async ({ Coordinator, path, key }) => {
    const coord = new Coordinator({ disk: { path, key: Buffer.from(key) }, lanes: { open: {} } })
    for (const key of ['kept', 'dropped']) {
      await coord.run({ lane: 'open', key, ttl: 1e7, persist: true, operation: () => 'old' })
    }
    process.on('exit', () => coord.invalidate('dropped'))
    process.exit()
  }
  await inChild(script, { path, key: [...KEY] })
  restart()
  assert.deepEqual([await read('kept', 'new'), await read('dropped', 'new')], ['old', 'new'])
})

test('a write that is under way at exit invalidates what is stored', async (t) => {
  const { restart, read, path } = onDisk(t, { clock: undefined })
  const script = async ({ Coordinator, path, key }) => {
    const coord = new Coordinator({ disk: { path, key: Buffer.from(key) }, lanes: { open: {} } })
    for (const key of ['kept', 'dropped']) {
      await coord.run({ lane: 'open', key, ttl: 1e7, persist: true, operation: () => 'old' })
    }
    await coord.run({ lane: 'write', invalidates: ['dropped'], operation: () => process.exit() })
  }
  await inChild(script, { path, key: [...KEY] })
  restart()
  assert.deepEqual([await read('kept', 'new'), await read('dropped', 'new')], ['old', 'new'])
})

test('a kill just after logout returns brings nothing back', async (t) => {
  const { restart, read, path } = onDisk(t, { clock: undefined })
  const script = async ({ Coordinator, path, key }) => {
    const coord = new Coordinator({ disk: { path, key: Buffer.from(key) }, lanes: { open: {} } })
    const store = (key) => coord.run({ lane: 'open', key, ttl: 1e7, persist: true, operation: () => 'secret' })
    coord.login('ann')
    await store('flushed')
    await coord.flush()
    await store('on its way')
    coord.logout()
    process.kill(process.pid, 'SIGKILL')
  }
  await assert.rejects(inChild(script, { path, key: [...KEY] }), /ended with (SIGKILL|1)/)
  restart().login('ann')
  assert.deepEqual([await read('flushed', 'new'), await read('on its way', 'new')], ['new', 'new'])
})

test(
  'a coordinator with no disk starts no thread, and close ends the thread of one that has',
  needsLinux('/proc'),
  async (t) => {
    const script = async ({ Coordinator, require, path }) => {
      const threads = () => require('node:fs').readdirSync('/proc/self/task').length
      const before = threads()
      await new Coordinator().run({ key: 'k', ttl: 1, operation() {} })
      const [without, coord] = [threads(), new Coordinator({ disk: { path, key: false } })]
      await coord.flush()
      const using = threads()
      coord.close()
      while (threads() > before) await new Promise(setImmediate)
      return [without - before, using > before]
    }
    assert.deepEqual(await inChild(script, { path: onDisk(t).path }), [0, true])
  },
)
