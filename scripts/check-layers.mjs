// Keeps each part of the crate to its job: the engine pure, and each outside library behind one folder.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const FORBIDDEN = {
  engine:
    /\b(napi|tokio|reqwest|boot_time|unsafe|Instant|SystemTime|Mutex|RwLock|Atomic\w+|thread_local|thread::(spawn|sleep|scope|Builder)|(std|crate)::(net|fs|io|http|binding))\b/,
  http: /\b(napi|crate::(binding|engine))\b/,
  binding: /\b(tokio|reqwest)\b/,
}

for (const [part, forbidden] of Object.entries(FORBIDDEN)) {
  for (const name of readdirSync(join('src', part), { recursive: true }).filter((file) => file.endsWith('.rs'))) {
    const path = join('src', part, name)
    const found = forbidden.exec(readFileSync(path, 'utf8').replace(/\/\/.*/g, ''))
    if (found === null) continue
    console.error(`${path} must not name ${found[0]}`)
    process.exitCode = 1
  }
}
