// The proxy in Windows' registry. These tests change the user's settings, so they run only where that is allowed.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { describe, test } from 'node:test'
import { inChild } from '../support/child.mjs'
import { ca, serve, serveSocks4, serveTunnel } from '../support/server.mjs'

const KEY = String.raw`HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings`
const isAllowed = process.platform === 'win32' && process.env.ARKME_MAY_SET_SYSTEM_PROXY === '1'

const setValue = (name, type, data) => execFileSync('reg', ['add', KEY, '/v', name, '/t', type, '/d', data, '/f'])
const switchOff = () => setValue('ProxyEnable', 'REG_DWORD', '0')

function setProxy(t, servers, overrides = ';') {
  t.after(switchOff)
  setValue('ProxyServer', 'REG_SZ', servers)
  setValue('ProxyOverride', 'REG_SZ', overrides)
  setValue('ProxyEnable', 'REG_DWORD', '1')
}

/** In a child, which has none of the environment's proxies. Gives the name of whoever answered, or the error. */
const get = (url, { env, network } = {}) =>
  inChild(
    ({ Coordinator, url, network }) =>
      new Coordinator({ network }).request({ lane: 'auth', url }).then(
        ({ data }) => data[0],
        ({ message }) => message,
      ),
    { url, network: { ca, ...network } },
    { env },
  )

const serveAs = (t, name, options) => serve(t, (hit) => hit.reply([name]), options)

/** This address is not loopback, so a proxy applies to it. With none, the call stays on this machine. */
const unspecified = ({ port }) => `http://0.0.0.0:${port}/`

describe("Windows' proxy", { skip: !isAllowed && 'needs Windows, and ARKME_MAY_SET_SYSTEM_PROXY=1' }, () => {
  for (const prefix of ['', 'http://']) {
    test(`http=${prefix}host:port;https=${prefix}host:port gives each scheme its own`, async (t) => {
      const [plain, secure] = [await serveAs(t, 'proxy'), await serveAs(t, 'server', { protocol: 'https' })]
      const tunnel = await serveTunnel(t, secure.port)
      setProxy(t, `http=${prefix}127.0.0.1:${plain.port};https=${prefix}127.0.0.1:${tunnel.port}`)
      assert.equal(await get(unspecified(secure)), 'proxy')
      // Only the server behind the tunnel can have shown a certificate.
      assert.match(await get(`https://0.0.0.0:${secure.port}/`), /the server's certificate is for another name/)
      assert.notEqual(tunnel.sockets.length, 0)
    })
  }

  test('socks= carries a scheme that has no other', async (t) => {
    const server = await serveAs(t, 'server')
    const socks = await serveSocks4(t, server.port)
    setProxy(t, `socks=127.0.0.1:${socks.port}`)
    assert.deepEqual([await get(unspecified(server)), socks.sockets.length], ['server', 1])
  })

  test('is not used for loopback, for its exceptions, with NO_PROXY or proxy: false, or when it is off', async (t) => {
    const [proxy, server] = [await serveAs(t, 'proxy'), await serveAs(t, 'server')]
    const url = unspecified(server)
    setProxy(t, `127.0.0.1:${proxy.port}`, '<local>;0.0.*')
    await get(url)
    setProxy(t, `127.0.0.1:${proxy.port}`, '<local>')
    assert.equal(await get(url), 'proxy')
    assert.equal(await get(server.url), 'server')
    await get(url, { env: { NO_PROXY: '0.0.0.0' } })
    await get(url, { network: { proxy: false } })
    switchOff()
    await get(url)
    assert.equal(proxy.hits.length, 1)
  })

  test("gives way to the environment's", async (t) => {
    const [system, other] = [await serveAs(t, 'system'), await serveAs(t, 'environment')]
    setProxy(t, `http=127.0.0.1:${system.port}`)
    assert.equal(await get(unspecified(system), { env: { ALL_PROXY: other.url } }), 'environment')
  })

  test('fails a call if it has no valid address, and does not let it go directly', async (t) => {
    const server = await serveAs(t, 'server')
    setProxy(t, '127.0.0.1:99999')
    assert.match(await get(unspecified(server)), /proxy in the system's settings has no valid address/)
    assert.deepEqual(server.hits, [])
  })
})
