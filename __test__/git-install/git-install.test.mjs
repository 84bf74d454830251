// A full build of the last commit, so it has a command of its own and no time limit.

import assert from 'node:assert/strict'
import { resolve } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { checkout, emptyProject, MAIN_JOB_DONE } from '../support/project.mjs'

test('an install from a git URL builds the package, which runs the main job', (t) => {
  const project = emptyProject(t)
  const commit = project.exec('git', '-C', checkout, 'rev-parse', 'HEAD')
  project.install(`git+${pathToFileURL(resolve(checkout))}#${commit}`)
  assert.equal(project.node('main-job.cjs'), MAIN_JOB_DONE)
})
