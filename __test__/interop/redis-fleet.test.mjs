import { describeFleet } from '../support/fleet/scenes.mjs'

describeFleet('a fleet on Redis')
