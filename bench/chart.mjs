// A bar for each comparison, on a logarithmic scale, from the line of equal speed.

const [LABELS, PLOT, ROW, TOP] = [470, 400, 24, 52]
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16]
const x = (ratio) =>
  Math.round(LABELS + (PLOT * Math.log2(Math.min(Math.max(ratio, 0.125), 24) / 0.125)) / Math.log2(192))
const plain = (text) => text.replaceAll('`', '').replaceAll('&', '&amp;').replaceAll('<', '&lt;')

export function chart(comparisons) {
  const [width, bottom] = [LABELS + PLOT + 50, TOP + ROW * comparisons.length]
  const ticks = TICKS.map(
    (tick) =>
      `<path d="M${x(tick)} ${TOP - 4}V${bottom}" stroke="${tick === 1 ? '#555' : '#e3e3e3'}"/>` +
      `<text x="${x(tick)}" y="${TOP - 10}" text-anchor="middle" fill="#555">${tick}×</text>`,
  )
  const bars = comparisons.map(({ work, side, ratio, goal, isMet }, index) => {
    const y = TOP + ROW * index
    const [from, to] = [x(Math.min(ratio, 1)), x(Math.max(ratio, 1))]
    return (
      `<text x="${LABELS}" y="${y + 16}" text-anchor="end">${plain(work)} <tspan fill="#666">beside ${plain(side)}</tspan></text>` +
      `<rect x="${from}" y="${y + 4}" width="${to - from}" height="16" fill="${isMet ? '#2f7fc1' : '#d9822b'}"/>` +
      `<path d="M${x(goal)} ${y + 1}v22" stroke="#111" stroke-width="2"/>` +
      `<text x="${Math.max(to, x(goal)) + 6}" y="${y + 16}">${ratio.toPrecision(2)}×</text>`
    )
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 10}" font-family="sans-serif" font-size="12">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="12" y="20" font-weight="bold">Our speed as a multiple of the peer's. The black mark is the goal; orange misses it.</text>`,
    ...ticks,
    ...bars,
    '</svg>\n',
  ].join('\n')
}
