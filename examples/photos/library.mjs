// A photo library on `mediaPools()`: three pools, none of which can hold up another. What it has seen stays on disk.

import { Coordinator, mediaPools } from 'arkme-coordinator'

const PHOTOS = { service: 'photos', retry: 2 }
const MONTH = 30 * 86_400_000

export class PhotoLibrary {
  #coord
  #window

  constructor(baseUrl, disk) {
    this.#coord = new Coordinator({ ...mediaPools(), disk, services: { photos: { baseUrl } } })
  }

  async sync() {
    // The server is always asked, and the last answer stands in when it cannot be reached.
    const call = { service: 'photos', lane: 'metadata', key: 'metadata', ttl: 0, staleIfError: MONTH, persist: true }
    const page = async (index) => (await this.#coord.request({ ...call, url: `/metadata/${index}` })).data
    const first = await page(0)
    const rest = await Promise.all(Array.from({ length: first.pages - 1 }, (_, index) => page(index + 1)))
    return [first, ...rest].flatMap(({ photos }) => photos)
  }

  /** Queues every thumbnail, behind whatever is on screen. */
  prefetch(photos) {
    return this.#thumbnails(photos, 'background')
  }

  /**
   * Joining a queued thumbnail raises it to this priority. Leaving it, at the next scroll, lets it fall back to the
   * prefetch's, so there is no queue here to reorder.
   */
  scrollTo(visible, ahead) {
    this.#window?.abort()
    const { signal } = (this.#window = new AbortController())
    const shown = this.#thumbnails(visible, 'visible', signal)
    // One that fails now is asked for again when it comes into view.
    this.#thumbnails(ahead, 'ahead', signal).catch(() => {})
    return shown
  }

  saveOriginal({ id }, to, onProgress) {
    return this.#coord.download({ ...PHOTOS, lane: 'content', key: [id], url: `/originals/${id}`, to, onProgress })
  }

  get queuedThumbnails() {
    return this.#coord.stats().lanes.thumbnails.queued
  }

  close() {
    this.#coord.close()
  }

  #thumbnails(photos, priority, signal) {
    const call = { ...PHOTOS, lane: 'thumbnails', ttl: MONTH, persist: true, copy: false, priority, signal }
    return Promise.all(photos.map(({ id }) => this.#coord.request({ ...call, key: [id], url: `/thumbnails/${id}` })))
  }
}
