// The same library, started when its server cannot be reached. Arguments: the server's URL and the cache's folder.

import { PhotoLibrary } from './library.mjs'

const [baseUrl, path] = process.argv.slice(2)
const began = performance.now()
const library = new PhotoLibrary(baseUrl, { path, key: Buffer.from(process.env.PHOTOS_KEY, 'hex') })

const photos = await library.sync()
const screen = await library.scrollTo(photos.slice(0, 30), [])
const took = Math.round(performance.now() - began)
console.log(`  ${photos.length} photos listed and the first ${screen.length} on screen after ${took} ms`)
const rest = await library.prefetch(photos.slice(30))
console.log(`  ${[...screen, ...rest].filter(({ source }) => source === 'disk').length} thumbnails came from disk`)
library.close()
