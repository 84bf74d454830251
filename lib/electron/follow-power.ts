import type { PowerMonitor } from '../../electron.js'
import type { Coordinator } from '../../index.js'
import { requireFunction } from '../options/check.js'
import { sleepSwitchOf } from '../shared.js'

export function followPower(coord: Coordinator, powerMonitor: PowerMonitor): () => void {
  const setAsleep = sleepSwitchOf(coord)
  requireFunction('powerMonitor.on', powerMonitor?.on)
  let isAsleep = false
  const sleep = () => setAsleep((isAsleep = true))
  // Also when no `suspend` came before: the connections are no better for that.
  const wake = () => setAsleep((isAsleep = false))
  powerMonitor.on('suspend', sleep)
  powerMonitor.on('resume', wake)
  return () => {
    powerMonitor.removeListener('suspend', sleep)
    powerMonitor.removeListener('resume', wake)
    if (isAsleep) wake()
  }
}
