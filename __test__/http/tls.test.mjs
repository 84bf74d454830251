import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { open } from 'node:fs/promises'
import { createServer } from 'node:https'
import { createServer as createPipeServer } from 'node:net'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { inChild, needsLinux } from '../support/child.mjs'
import { openCoordinator, track } from '../support/coordinator.mjs'
import { ca, certificate, serve } from '../support/server.mjs'
import { temporaryFolder } from '../support/transports.mjs'

const CA_FILE = fileURLToPath(new URL('../support/certificates/ca.pem', import.meta.url))
const OLD = { minVersion: 'TLSv1', ciphers: 'DEFAULT:@SECLEVEL=0' }

// The verifiers of other systems may take an old kind of certificate.
const { skip: ifOtherVerifier } = needsLinux('its verifier')
for (const [name, file, options, message, skip] of [
  ['an X.509 version 1 certificate', 'version-1', {}, /before X\.509 version 3.*`fetch`/, ifOtherVerifier],
  ['a certificate with only a common name', 'common-name-only', {}, /no subjectAltName.*`fetch`/, ifOtherVerifier],
  ['a SHA-1 signature', 'sha-1', OLD, /SHA-1.*`fetch`/, ifOtherVerifier],
  ['an expired certificate', 'expired', {}, /has expired/],
  ['only CBC ciphers', 'self-signed', { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-ECDSA-AES128-SHA' }, /ciphers.*`fetch`/],
  ['only TLS 1.1', 'self-signed', { ...OLD, maxVersion: 'TLSv1.1' }, /old TLS version.*`fetch`/],
]) {
  test(`a server with ${name} fails with the true cause`, { skip }, async (t) => {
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

/** A path whose reader has to wait. `opened()` gives a stream to write its contents to, once it has a reader. */
async function namedPipe(t) {
  if (process.platform !== 'win32') {
    const path = join(temporaryFolder(t), 'pipe')
    execFileSync('mkfifo', [path])
    return { path, opened: async () => (await open(path, 'w')).createWriteStream() }
  }
  const path = String.raw`\\.\pipe\arkme-test-${process.pid}`
  const server = createPipeServer().listen(path)
  await once(server, 'listening')
  t.after(() => server.close())
  return { path, opened: async () => (await once(server, 'connection'))[0] }
}

test('a certificate that takes long to verify holds up no other call', { timeout: 30_000 }, async (t) => {
  const [slow, other] = await Promise.all([0, 1].map(() => serve(t, (hit) => hit.reply(), { protocol: 'https' })))
  const bystander = openCoordinator(t, { network: { ca } })
  // The verifier reads this file, so the test can hold it as a slow check for revocation would.
  const { path, opened } = await namedPipe(t)
  process.env.NODE_EXTRA_CA_CERTS = path
  const call = track(openCoordinator(t).request({ lane: 'open', url: slow.url }))
  delete process.env.NODE_EXTRA_CA_CERTS
  const pipe = await opened()
  t.after(() => pipe.destroy())
  await bystander.request({ lane: 'open', url: other.url })
  assert.equal(call.state, 'pending')
  pipe.end(ca)
  assert.equal((await call.done).value.status, 200)
})

for (const variable of ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']) {
  test(`a passing failure to read ${variable} is reported, and not remembered`, needsLinux('ulimit'), async (t) => {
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
