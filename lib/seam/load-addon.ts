import type * as Addon from './addon.js'

/** The folders of `npm/`. */
const PREBUILT = [
  'darwin-arm64',
  'darwin-x64',
  'linux-arm64-gnu',
  'linux-x64-gnu',
  'linux-x64-musl',
  'win32-arm64-msvc',
  'win32-x64-msvc',
]

/** The suffix of the binary and of the platform package, as napi-rs names them, most likely first. */
function platformNames(platform: string): string[] {
  if (process.platform === 'win32') return [`${platform}-msvc`]
  // Asking Node which C library it has takes longer than loading the addon; npm installs only the right one.
  return process.platform === 'linux' ? [`${platform}-gnu`, `${platform}-musl`] : [platform]
}

export function loadAddon(): typeof Addon {
  const platform = `${process.platform}-${process.arch}`
  const names = platformNames(platform)
  const packages = names.filter((name) => PREBUILT.includes(name)).map((name) => `arkme-coordinator-${name}`)
  const files = names.map((name) => `arkme-coordinator.${name}.node`)
  const causes: unknown[] = []
  // A build from source, a published binary, then a copy beside the host's bundle.
  for (const path of [...files.map((file) => `../${file}`), ...packages, ...files.map((file) => `./${file}`)]) {
    try {
      return require(path)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') causes.push(error)
    }
  }
  const problem = causes.length > 0 ? `could not load its binary (${causes.join('; ')})` : 'found no binary'
  const remedy =
    packages.length > 0
      ? `It comes in the optional dependency ${packages.join(' or ')}: reinstall on this platform without ` +
        "--omit=optional. If you bundle, mark 'arkme-coordinator' as external."
      : 'None is published for this platform.'
  throw new Error(
    `arkme-coordinator ${problem} for ${platform}. ${remedy} ` +
      'To build it yourself, install Rust and run `npm run build` in a checkout.',
    { cause: causes[0] },
  )
}
