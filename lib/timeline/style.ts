/** Work is a thick bar and waiting a thin one, so that the two differ by more than colour. */
export const STYLE = `
* { box-sizing: border-box }
body { --names: 160px; --margin: 20px; display: flex; flex-direction: column; height: 100vh; margin: 0;
  font: 13px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff }
header { display: flex; flex-wrap: wrap; gap: 4px 18px; align-items: center; padding: 14px 16px 6px }
h1 { margin: 0; font-size: 17px }
p { margin: 0 }
label { display: flex; gap: 6px; align-items: center; color: #566173 }
#summary { flex: 1; color: #566173 }
strong { color: #c62f3b }

#legend { display: flex; flex-wrap: wrap; gap: 2px 28px; padding: 0 16px 10px; font-size: 12px }
#legend p { display: flex; flex-wrap: wrap; gap: 2px 12px }
#legend span { display: flex; gap: 5px; align-items: center }
#legend i { width: var(--size, 16px); height: var(--size, calc(12px * var(--thickness, 0.5))) }
#legend .cut { width: 3px; height: 12px }

i { background: var(--colour) }
.running { --colour: #2563c9; --thickness: 0.85 }
.failed { --colour: #d92d3a; --thickness: 0.85 }
.backoff { --colour: #aab2bf }
.lane-slot { --colour: #f2c94c }
.lane-rate { --colour: #e8862e }
.service-slot { --colour: #86d3ee }
.service-rate { --colour: #1a9c8c }
.total-slot { --colour: #c9a27e }
.total-rate { --colour: #7d4e24 }
.route-slot { --colour: #f6b3d0 }
.route-rate { --colour: #d6408f }
.quota { --colour: #5b3fb5 }
.learned { --colour: #8a8a12 }
.share { --colour: #3d6b8a }
.breaker { --colour: #7a1620 }
.reserve { --colour: #9bcf6b }
.pause { --colour: #b66ad6 }
.cut { --colour: #1c2430; --thickness: 1 }
.cache-hit { --colour: #1f8f4d; --size: 7px; border-radius: 50% }
.refused { --colour: #d92d3a; --size: 7px; rotate: 45deg }

main { flex: 1; overflow: auto }
#chart { position: relative; padding-right: var(--margin) }
section { display: flex; border-bottom: 1px solid #dde2e9 }
h2 { position: sticky; left: 0; z-index: 4; flex: none; width: var(--names); margin: 0; padding: 5px 8px 5px 16px;
  font-size: 13px; line-height: 1.25; background: #fff; overflow-wrap: anywhere }
h2 span { display: block; max-height: 5em; overflow: hidden }
small { font-size: 11px; font-weight: 400; color: #566173 }
#time { position: sticky; top: 0; z-index: 5; background: #fff }
#axis { min-height: 20px }
#axis span { position: absolute; padding-left: 4px; font-size: 11px; color: #566173; white-space: nowrap }

.plot { --pitch: 13px; position: relative; flex: 1; min-height: calc(var(--rows) * var(--pitch) + 16px);
  background: linear-gradient(90deg, #e9edf2 1px, transparent 0) 0 0 / var(--step) 100% }
body:not(:has(#tall:checked)) .crowded { --pitch: min(13px, 240px / var(--rows)) }
.crowded .bar span { display: none }
.shade { position: absolute; height: 100%; background: #b66ad61c }
.tick { position: absolute; top: 2px; width: var(--size); height: var(--size); translate: -50% }
.bar { position: absolute; top: calc(10px + var(--row) * var(--pitch)); height: max(1px, var(--pitch)); min-width: 2px }
.bar:hover { z-index: 2; outline: 1px solid #1c2430 }
.bar.failure { z-index: 1 }
.bar i { --edge: round(down, var(--pitch) * (1 - var(--thickness, 0.45)) / 2 + 0.2px, 1px);
  position: absolute; top: var(--edge); bottom: var(--edge) }
.bar .running { min-width: 2px }
.bar .failed { min-width: 4px; min-height: 4px }
.bar .cut { right: -1px; width: 3px }
.paused i { width: 100% }
.bar span, .ending span { position: absolute; max-width: 240px; padding: 0 5px; font-size: 11px; line-height: 13px;
  color: #3c4656; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
.after { left: 100% }
.before { right: 100% }
.bar .over { left: 0; color: #fff; background: #1c243099 }

#endings { position: absolute; inset: 21px var(--margin) 0 var(--names); z-index: 3; pointer-events: none }
.ending { position: absolute; height: 100%; border-left: 1px dashed #1c2430 }
.ending span { top: 6px; color: #fff; background: #1c2430; pointer-events: auto }
#details { position: fixed; z-index: 6; width: max-content; max-width: 420px; padding: 7px 10px; border-radius: 5px;
  font-size: 12px; color: #fff; background: #1c2430; white-space: pre-line; overflow-wrap: anywhere; pointer-events: none }
#details::first-line { font-weight: 700 }
`
