// Debian's nginx and other daemons, each in a folder of its own, on loopback, as any user.

import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, delimiter, join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

const pathOf = (name) => fileURLToPath(new URL(`certificates/${name}`, import.meta.url))

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => server.address().port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

/** `argumentsFor(folder)` writes what the daemon needs. Resolves when `port` takes connections. */
export async function startDaemon(command, port, argumentsFor) {
  const folder = mkdtempSync(join(tmpdir(), `arkme-${basename(command)}-`))
  // A daemon started by root gives up its rights before it reads.
  chmodSync(folder, 0o755)
  const env = { ...process.env, PATH: `${process.env.PATH}${delimiter}/usr/sbin` }
  const child = spawn(command, argumentsFor(folder), { env, stdio: ['ignore', 'ignore', 'inherit'] })
  await once(child, 'spawn').catch((cause) => {
    throw new Error(`${command} is not installed; on Debian: apt-get install nginx-light tinyproxy redis-server`, {
      cause,
    })
  })
  const exited = once(child, 'exit')
  const remove = () => rmSync(folder, { recursive: true, force: true })
  const kill = () => {
    child.kill()
    // One that a test has frozen acts on no signal until it is thawed.
    child.kill('SIGCONT')
    remove()
  }
  process.once('exit', kill)
  while (!(await isListening(port))) {
    if (child.exitCode !== null) throw new Error(`${command} exited with ${child.exitCode}`)
    await setTimeout(20)
  }
  return {
    child,
    folder,
    async stop(signal) {
      process.off('exit', kill)
      child.kill(signal)
      await exited
      remove()
    },
  }
}

function isListening(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect').then(
    () => Boolean(socket.destroy()),
    () => false,
  )
}

/**
 * Serves the folder `root` over `http`, `https` (HTTP/1.1) and `h2`.
 * `http` and `server` are more directives for those two blocks.
 */
export async function startNginx({ http = '', server = '' } = {}) {
  const [plain, tls, h2] = await freePorts(3)
  const daemon = await startDaemon('nginx', plain, (folder) => {
    mkdirSync(join(folder, 'root'))
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`)
    writeFileSync(
      join(folder, 'nginx.conf'),
      `daemon off; pid nginx.pid; error_log stderr crit;
      events { worker_connections 4096; }
      http {
        access_log off; ${temporary.join(' ')}
        types { application/json json; image/jpeg jpg; text/plain txt; }
        default_type application/octet-stream;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate ${pathOf('localhost.pem')}; ssl_certificate_key ${pathOf('localhost.key')};
        ${http}
        server {
          listen 127.0.0.1:${plain}; listen 127.0.0.1:${tls} ssl; listen 127.0.0.1:${h2} ssl http2;
          root root; ${server}
        }
      }`,
    )
    return ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']
  })
  return {
    ...daemon,
    root: join(daemon.folder, 'root'),
    urls: { http: `http://127.0.0.1:${plain}`, https: `https://127.0.0.1:${tls}`, h2: `https://127.0.0.1:${h2}` },
    reload: () => daemon.child.kill('SIGHUP'),
  }
}
