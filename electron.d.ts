// For Electron's main process. It takes Electron's objects as arguments, and imports nothing from Electron.

import type { Coordinator } from './index.js'

/**
 * A service's `fetch` that sends through Chromium, and so knows PAC scripts and the system's certificates. It hands
 * every redirect back, streams uploads, and keeps the session's cookies and cache out unless asked. Its requests can be
 * made once the app is ready.
 */
export declare function netFetch<Session = never>(
  net: Net<Session>,
  options?: NetFetchOptions<NoInfer<Session>>,
): (url: string | URL, init?: RequestInit) => Promise<Response>

/**
 * Starts nothing while the machine sleeps. On waking it ends that pause and no other, drops idle connections and reads
 * the system's proxy again. The function that it returns stops following, and ends the pause if there is one.
 */
export declare function followPower(coord: Coordinator, powerMonitor: PowerMonitor): () => void

export interface NetFetchOptions<Session> {
  /** Whose proxy settings and connections to use. @default the default session */
  session?: Session | undefined
  /**
   * With `'include'`, the session sends and stores cookies, and signs in to servers by itself. It knows nothing of
   * accounts, so give each account a session of its own. @default 'omit'
   */
  credentials?: 'omit' | 'include' | undefined
  /** How to use the session's HTTP cache, which knows nothing of accounts either. @default 'no-store' */
  cache?: CacheMode | undefined
}

export type CacheMode = 'default' | 'no-store' | 'reload' | 'no-cache' | 'force-cache' | 'only-if-cached'

/** The part of Electron's `net` that is used. */
export interface Net<Session = never> {
  request(options: NetRequestOptions<Session>): NetRequest
}

export interface NetRequestOptions<Session> {
  method?: string
  url?: string
  session?: Session
  redirect?: 'follow' | 'error' | 'manual'
  credentials?: 'include' | 'omit' | 'same-origin'
  cache?: CacheMode
}

export type NetHeaders = Record<string, string | string[]>

export interface NetRequest {
  chunkedEncoding: boolean
  setHeader(name: string, value: string): void
  write(chunk: Buffer, encoding?: string, callback?: () => void): void
  end(chunk?: Buffer): unknown
  abort(): void
  on(name: 'response', listener: (response: NetResponse) => void): unknown
  on(name: 'redirect', listener: (status: number, method: string, url: string, headers: NetHeaders) => void): unknown
  on(name: 'error', listener: (error: Error) => void): unknown
}

export interface NetResponse {
  statusCode: number
  statusMessage: string
  headers: NetHeaders
  on(name: 'data', listener: (chunk: Buffer) => void): unknown
  on(name: 'end', listener: () => void): unknown
  on(name: 'aborted', listener: () => void): unknown
  on(name: 'error', listener: (error: Error) => void): unknown
  /** It is a readable stream, though Electron's types leave that out. */
  pause?(): unknown
  resume?(): unknown
}

/** The part of Electron's `powerMonitor` that is used. */
export interface PowerMonitor {
  on(name: 'suspend', listener: () => void): unknown
  on(name: 'resume', listener: () => void): unknown
  removeListener(name: 'suspend', listener: () => void): unknown
  removeListener(name: 'resume', listener: () => void): unknown
}
