// A row is one job, and the sides that do it.
//
// - `sides`: by name, `ours` first, each an async set-up that gives `{ prepare?, round, digest? }` or only `round`.
//   Only `round()` is timed. All sides must agree on its result, or on the digest of that. A round that times
//   itself gives `{ measured }`, in milliseconds.
// - `calls`: how many calls a round makes. Times are given per call.
// - `compare`: `[side, metric, goal?]`, where the goal is the least ratio of their figure to ours.
// - `isCold`: each round gets a new process. Otherwise one round warms each side up first.
// - `needsNode22`: it runs on the Node that `BENCH_NODE_22` names, and is left out if there is none.

import { diskRows } from './rows/disk.mjs'
import { featureRows } from './rows/features.mjs'
import { firstScreenRows } from './rows/first-screen.mjs'
import { httpRows } from './rows/http.mjs'
import { portRows } from './rows/port.mjs'
import { runRows } from './rows/run.mjs'
import { scaleRows } from './rows/scale.mjs'
import { transferRows } from './rows/transfers.mjs'
import { watchRows } from './rows/watch.mjs'

export const rows = [
  ...firstScreenRows,
  ...httpRows,
  ...runRows,
  ...scaleRows,
  ...transferRows,
  ...diskRows,
  ...portRows,
  ...watchRows,
  ...featureRows,
]
