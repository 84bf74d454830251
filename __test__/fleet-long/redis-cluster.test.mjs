import { describeFleet } from '../support/fleet/scenes.mjs'

describeFleet('a fleet on a Cluster of three Redis nodes', { nodes: 3 })
