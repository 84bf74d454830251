// Writes inputs into the shared arrays. Each writer sets every slot that its inputs read.

import { writeInvalidates, writeKey, writePart, writeTextPrefix } from '../values/key.js'
import { Slot } from './addon.js'
import { NONE } from './kinds.js'
import { numbers, writer } from './native.js'
import type { CallTerms, ScopeChoice } from './terms.js'

/** A whole key, or the text that a key's first part begins with. */
export type Prefix = { key: unknown } | { startsWith: string }

let inputs = 0

/** Every input counts itself, so that a key's getter which calls a coordinator is noticed. */
export function countInput(): void {
  inputs = (inputs + 1) | 0
}

function assertNoInputSince(count: number): void {
  if (count !== inputs) throw new TypeError('a getter in a key must not call the coordinator')
}

export function writeCall(terms: CallTerms): void {
  const { key, invalidates, outer, http, batch } = terms
  const count = inputs
  writer.end = 0
  if (batch !== undefined) {
    writer.writeBytes(batch.prefix)
    writePart(writer, 'an id', key, 1)
  } else if (key !== undefined) {
    writeKey(writer, 'key', key)
  }
  writeNames(terms.scope ?? (outer?.flightId === NONE ? outer.scope : undefined), terms.service)
  if (terms.route !== undefined) writer.writeUtf8(terms.route)
  numbers[Slot.RouteEnd] = writer.end
  terms.costs?.forEach(writeCost)
  numbers[Slot.CostsEnd] = writer.end
  if (invalidates !== undefined) writeInvalidates(writer, invalidates)
  assertNoInputSince(count)
  outer?.assertWanted()

  numbers[Slot.InvalidatesEnd] = writer.end
  numbers[Slot.Form] = terms.form
  numbers[Slot.Flags] = terms.flags
  numbers[Slot.Lane] = terms.lane
  numbers[Slot.Priority] = terms.priority
  numbers[Slot.Outer] = outer === undefined ? NONE : outer.flightId
  numbers[Slot.Encloser] = terms.enclosure === undefined ? NONE : terms.enclosure.flightId
  numbers[Slot.Retry] = terms.retry
  numbers[Slot.Timeout] = terms.timeout
  numbers[Slot.Ttl] = terms.ttl
  numbers[Slot.StaleWhileRevalidate] = terms.staleWhileRevalidate
  numbers[Slot.StaleIfError] = terms.staleIfError
  numbers[Slot.Cooldown] = terms.cooldown
  if (http !== undefined) {
    numbers[Slot.Format] = http.format
    numbers[Slot.BigIntegers] = http.bigIntegers
    numbers[Slot.MaxBytes] = http.maxBytes
    numbers[Slot.UploadLength] = http.uploadLength
  } else if (batch !== undefined) {
    numbers[Slot.BatchId] = batch.id
    numbers[Slot.BatchSize] = batch.maxSize
    numbers[Slot.BatchWindow] = batch.window
  }
}

const amount = new Float64Array(1)
const amountBytes = new Uint8Array(amount.buffer)

function writeCost([name, cost]: readonly [string, number]): void {
  const start = writer.beginItem()
  amount[0] = cost
  writer.writeBytes(amountBytes)
  writer.writeUtf8(name)
  writer.endItem(start)
}

export function writeCommand(scope: ScopeChoice, service?: string, prefix?: Prefix): void {
  const count = inputs
  writer.end = 0
  if (prefix !== undefined && 'key' in prefix) writeKey(writer, 'key', prefix.key)
  else if (prefix !== undefined) writeTextPrefix(writer, prefix.startsWith)
  assertNoInputSince(count)
  writeNames(scope, service)
}

/** Ends the key, and writes the two names that follow it. */
function writeNames(scope: ScopeChoice, service: string | undefined): void {
  numbers[Slot.KeyEnd] = writer.end
  if (typeof scope === 'string') writer.writeText(scope)
  numbers[Slot.Generation] = typeof scope === 'object' ? scope.generation : NONE
  numbers[Slot.ScopeEnd] = writer.end
  if (service !== undefined) writer.writeUtf8(service)
  numbers[Slot.ServiceEnd] = writer.end
}
