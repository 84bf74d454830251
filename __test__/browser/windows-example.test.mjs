// Set `SCREENSHOT` to a file name to keep a picture of the page.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { after, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { WebSocket } from 'ws'
import { until } from '../support/coordinator.mjs'
import { serve } from '../support/server.mjs'
import { launch } from './chromium.mjs'

const browser = await launch()
after(() => browser.close())

async function startExample(t) {
  const main = fileURLToPath(new URL('../../examples/windows/main.mjs', import.meta.url))
  const child = spawn(process.execPath, [main], { stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => child.kill())
  const urls = `${await once(child.stdout, 'data')}`.match(/http:\S+/g)
  return { child, urls, socketUrl: `ws://${new URL(urls[0]).host}` }
}

const numberIn = async (tab, id) => parseInt((await tab.texts(`#${id}`))[0])

async function openTab(t, url) {
  const tab = await browser.visit(url)
  t.after(() => tab.close().catch(() => {}))
  await until(async () => (await numberIn(tab, 'waiting')) >= 0)
  return tab
}

const send = (tab, text) =>
  tab.evaluate((text) => {
    document.querySelector('#text').value = text
    document.querySelector('#compose button').click()
  }, text)

test("a message sent in one tab appears in the other, and closing a tab cancels that tab's work", async (t) => {
  const { child, urls } = await startExample(t)
  const [left, right] = [await openTab(t, urls[0]), await openTab(t, urls[1])]
  const said = [
    'Can you see this over there?',
    'Yes, and I did not have to ask for it.',
    'Does <b>markup</b> stay text?',
    'It does. Now start an export and close your tab.',
  ]
  for (const [index, text] of said.entries()) {
    const [from, to] = index % 2 === 0 ? [left, right] : [right, left]
    await send(from, text)
    await until(async () => (await to.texts('li p')).length > index)
  }
  await until(async () => (await right.texts('li p')).length === said.length)
  assert.deepEqual([await left.texts('li p'), await right.texts('li p')], [said, said])

  await left.evaluate(() => document.querySelector('#export').click())
  await until(async () => (await numberIn(right, 'fetched')) > 0)
  assert.deepEqual(left.problems, [])
  await left.close()
  await until(async () => (await numberIn(right, 'waiting')) === 0)
  const [fetched, cancelled] = [await numberIn(right, 'fetched'), await numberIn(right, 'cancelled')]
  assert.ok(cancelled > 0 && fetched + cancelled === 60, `${fetched} fetched and ${cancelled} cancelled`)
  if (process.env.SCREENSHOT) await right.screenshot(process.env.SCREENSHOT)

  await send(right, 'x'.repeat(501))
  await until(async () => /from 1 to 500 characters/.test(await right.texts('#problem')))
  assert.deepEqual(right.problems, [])
  child.kill()
  await until(async () => /has stopped/.test(await right.texts('#problem')))
})

test("another origin's page cannot connect, and a socket that sends no JSON is closed", async (t) => {
  const { urls, socketUrl } = await startExample(t)
  const elsewhere = await serve(t, (hit) => hit.reply('<p>elsewhere', { headers: { 'content-type': 'text/html' } }))
  const tryToConnect = (url) =>
    new Promise((resolve) =>
      Object.assign(new WebSocket(url), { onopen: () => resolve(true), onerror: () => resolve(false) }),
    )
  assert.equal(await (await browser.visit(elsewhere.url)).evaluate(tryToConnect, socketUrl), false)

  const socket = new WebSocket(socketUrl, { origin: new URL(urls[0]).origin })
  await once(socket, 'open')
  socket.send('{')
  await once(socket, 'close')
  assert.equal(await (await openTab(t, urls[0])).evaluate(tryToConnect, socketUrl), true)
})
