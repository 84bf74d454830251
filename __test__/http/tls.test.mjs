import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:https'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { inChild, linuxOnly } from '../support/child.mjs'
import { openCoordinator } from '../support/coordinator.mjs'
import { ca, certificate, serve } from '../support/server.mjs'

const CA_FILE = fileURLToPath(new URL('../support/certificates/ca.pem', import.meta.url))
const OLD = { minVersion: 'TLSv1', ciphers: 'DEFAULT:@SECLEVEL=0' }

// The verifiers of other systems have their own opinions of old certificates.
for (const [name, file, options, message] of [
  ['an X.509 version 1 certificate', 'version-1', {}, /before X\.509 version 3.*`fetch`/],
  ['a certificate with only a common name', 'common-name-only', {}, /no subjectAltName.*`fetch`/],
  ['a SHA-1 signature', 'sha-1', OLD, /SHA-1.*`fetch`/],
  ['an expired certificate', 'expired', {}, /has expired/],
  ['only CBC ciphers', 'self-signed', { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-ECDSA-AES128-SHA' }, /ciphers.*`fetch`/],
  ['only TLS 1.1', 'self-signed', { ...OLD, maxVersion: 'TLSv1.1' }, /old TLS version.*`fetch`/],
]) {
  test(`a server with ${name} fails with the true cause`, linuxOnly, async (t) => {
    const cert = certificate(`${file}.pem`)
    const server = createServer({ cert, key: certificate('self-signed.key'), ...options }, (_, res) => res.end())
    await once(server.listen(0, '127.0.0.1'), 'listening')
    t.after(() => server.close())
    const url = `https://127.0.0.1:${server.address().port}`
    const call = openCoordinator(t, { network: { ca: cert } }).request({ lane: 'open', url })
    await assert.rejects(call, { code: 'ERR_NETWORK', sent: false, message })
  })
}

test('a port that does not speak TLS is named as the cause', async (t) => {
  const { port } = await serve(t, (hit) => hit.reply())
  const call = openCoordinator(t).request({ lane: 'open', url: `https://127.0.0.1:${port}` })
  await assert.rejects(call, { sent: false, message: /did not answer in TLS/ })
})

test("Node's roots are trusted, and are loaded only once the others refuse a server", async (t) => {
  const server = await serve(t, (hit) => hit.reply([String(hit.body)]), { protocol: 'https' })
  const script = async ({ Coordinator, require, url, ca }) => {
    // No server on loopback can have a certificate from Node's real roots, so the test's authority stands in.
    const { prototype } = require('node:module')
    const original = prototype.require
    let loads = 0
    prototype.require = function (name) {
      return name === 'node:tls' ? (loads++, { rootCertificates: [ca] }) : original.call(this, name)
    }
    const post = (network) => new Coordinator({ network }).request({ lane: 'write', url, body: new Blob(['a']) })
    return [(await post({ ca })).data, loads, (await post()).data, loads, (await post()).data, loads]
  }
  const env = { SSL_CERT_FILE: '/no/such/file', SSL_CERT_DIR: '/no/such/folder' }
  assert.deepEqual(await inChild(script, { url: server.url, ca }, { env }), [['a'], 0, ['a'], 1, ['a'], 1])
  assert.equal(server.hits.length, 3)
})

for (const variable of ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']) {
  test(`a passing failure to read ${variable} is reported, and not remembered`, linuxOnly, async (t) => {
    const [plain, secure] = await Promise.all(
      ['http', 'https'].map((protocol) => serve(t, (hit) => hit.reply(), { protocol })),
    )
    const script = async ({ Coordinator, require, plain, secure }) => {
      const { openSync, closeSync } = require('node:fs')
      const coord = new Coordinator()
      const get = (url) => coord.request({ lane: 'write', url }).catch((error) => error)
      await get(plain)
      const held = []
      try {
        for (;;) held.push(openSync('/dev/null'))
      } catch {
        // One for the socket, and none for the roots.
        closeSync(held.pop())
      }
      const { code } = await get(secure)
      held.forEach((descriptor) => closeSync(descriptor))
      return [code, (await get(secure)).status]
    }
    const options = { shell: 'ulimit -n 128', env: { [variable]: CA_FILE } }
    assert.deepEqual(await inChild(script, { plain: plain.url, secure: secure.url }, options), ['ERR_NETWORK', 200])
  })
}
