/** Runs in the page: the time axis, the zoom and the details under the pointer. */
export const SCRIPT = `
const [chart, axis, zoom, details] = ['chart', 'axis', 'zoom', 'details'].map((id) => document.getElementById(id))
const view = chart.parentElement
const millis = Number(axis.dataset.millis)

function drawAxis() {
  const perPixel = millis / Math.max(axis.getBoundingClientRect().width, 1)
  const power = 10 ** Math.floor(Math.log10(perPixel * 70))
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= perPixel * 70)
  chart.style.setProperty('--step', step / perPixel + 'px')
  const last = Math.min(millis - 45 * perPixel, (view.scrollLeft + view.clientWidth) * perPixel)
  const marks = []
  for (let index = Math.floor((view.scrollLeft * perPixel) / step); index * step <= last; index++) {
    const mark = document.createElement('span')
    const [value, unit] = millis < 1000 ? [index * step, ' ms'] : [(index * step) / 1000, ' s']
    mark.textContent = Number(value.toPrecision(10)) + unit
    mark.style.left = (index * step) / perPixel + 'px'
    marks.push(mark)
  }
  axis.replaceChildren(...marks)
}

zoom.addEventListener('input', () => {
  const half = (view.clientWidth - axis.previousElementSibling.offsetWidth) / 2
  const centre = (view.scrollLeft + half) / axis.offsetWidth
  chart.style.width = 100 * 2 ** zoom.value + '%'
  view.scrollLeft = centre * axis.offsetWidth - half
  drawAxis()
})
view.addEventListener('scroll', drawAxis)
addEventListener('resize', drawAxis)
drawAxis()

addEventListener('pointermove', ({ target, clientX, clientY }) => {
  const text = target.closest?.('[data-details]')?.dataset.details
  details.hidden = text === undefined
  if (details.hidden) return
  details.textContent = text
  const beside = (at, size, room) => Math.max(0, at + size + 20 < room ? at + 14 : at - size - 14) + 'px'
  details.style.left = beside(clientX, details.offsetWidth, innerWidth)
  details.style.top = beside(clientY, details.offsetHeight, innerHeight)
})
`
