import type * as Addon from './addon.js'

/** The suffix of the binary and of the platform package, as napi-rs names them, most likely first. */
function platformNames(): string[] {
  const platform = `${process.platform}-${process.arch}`
  if (process.platform === 'win32') return [`${platform}-msvc`]
  // Asking Node which C library it has takes longer than loading the addon; npm installs only the right one.
  return process.platform === 'linux' ? [`${platform}-gnu`, `${platform}-musl`] : [platform]
}

export function loadAddon(): typeof Addon {
  const names = platformNames()
  const causes: unknown[] = []
  for (const path of names.flatMap((name) => [`../arkme-coordinator.${name}.node`, `arkme-coordinator-${name}`])) {
    try {
      return require(path)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') causes.push(error)
    }
  }
  const problem = causes.length > 0 ? `could not load its binary (${causes.join('; ')})` : 'found no binary'
  throw new Error(
    `arkme-coordinator ${problem} for ${process.platform}-${process.arch}. It comes in the optional dependency ` +
      `arkme-coordinator-${names.join(' or -')}: reinstall on this platform without --omit=optional. ` +
      "If you bundle, mark 'arkme-coordinator' as external. To build it yourself, install Rust and run " +
      '`npm run build` in a checkout.',
    { cause: causes[0] },
  )
}
