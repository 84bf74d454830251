// Hands the engine's commands to the host's Redis client, and brings back what came of them.

import type * as api from '../../index.js'
import type { Driver } from './driver.js'
import { addon } from './native.js'

/** `json` is a number and a command. This never rejects: whatever goes wrong is for the engine to judge. */
export async function sendToRedis(driver: Driver, share: api.Share, json: string): Promise<void> {
  const [number, command]: [number, [string, ...string[]]] = JSON.parse(json)
  let text: string
  let hasFailed = false
  try {
    const reply = await share.send(command)
    // A client can be set to give bytes in place of strings.
    text = typeof reply === 'string' || Buffer.isBuffer(reply) ? reply.toString() : ''
  } catch (error) {
    const message = typeof error === 'string' ? error : (error as Partial<Error> | undefined)?.message
    text = typeof message === 'string' ? message : ''
    hasFailed = true
  }
  driver.send(addon.answerShare, number, text, hasFailed)
}
