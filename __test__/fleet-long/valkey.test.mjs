// Needs `valkey-server` on the PATH. docs/sharing.md says how to get it.

import { describeFleet } from '../support/fleet/scenes.mjs'
import { testScript } from '../support/fleet/script.mjs'

const command = 'valkey-server'

testScript('Valkey', { command })
describeFleet('a fleet on Valkey', { command })
describeFleet('a fleet on a Cluster of three Valkey nodes', { command, nodes: 3 })
