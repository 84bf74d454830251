// Checks of what is passed in. Those of `lib/options` would take a seventh of what this entry point may weigh.

export function ensure(isSo: unknown, problem: string): asserts isSo {
  if (!isSo) throw new TypeError(problem)
}

export function ensureFunction(name: string, value: unknown): void {
  ensure(typeof value === 'function', `${name} must be a function`)
}

export function ensureOptions(options: any, allowed: string[]): void {
  ensure(options && typeof options === 'object', 'options must be an object')
  for (const name in options) {
    ensure(options[name] === undefined || allowed.includes(name), `unknown option '${name}'; allowed: ${allowed}`)
  }
}
