import { testScript } from '../support/fleet/script.mjs'

testScript('Redis')
