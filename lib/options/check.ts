// Checks of options. Each takes `undefined` as absent, and names the option, what is allowed and what was given.

export type Fields = Record<string, unknown>

/** Also from another realm, such as a test runner's sandbox. */
export function isPlainObject(value: unknown): value is Fields {
  if (typeof value !== 'object' || value === null) return false
  const prototype = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null
}

/** Describes a value without showing it, for where it may be a secret. */
export function kindOf(value: unknown): string {
  if (value === undefined || value === null || Number.isNaN(value)) return String(value)
  if (value === '') return 'an empty string'
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array'
  if (isPlainObject(value)) return 'an object'
  return typeof value === 'object' ? `an instance of ${value.constructor?.name}` : `a ${typeof value}`
}

export function show(value: unknown): string {
  if (typeof value === 'string') return `'${value.length > 60 ? `${value.slice(0, 60)}…` : value}'`
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : kindOf(value)
}

export function wrongType(name: string, allowed: string, given: string): TypeError {
  return new TypeError(`${name} must be ${allowed}; got ${given}`)
}

function badNumber(name: string, allowed: string, value: unknown): Error {
  const message = `${name} must be ${allowed}; got ${show(value)}`
  return typeof value === 'number' ? new RangeError(message) : new TypeError(message)
}

export function checkNumber(name: string, value: unknown, least: number): number | undefined {
  if (value === undefined || (typeof value === 'number' && value >= least)) return value
  throw badNumber(name, least === -Infinity ? 'a number' : `a number, ${least} or more`, value)
}

export function checkPositive(name: string, value: unknown): number | undefined {
  if (value === undefined || (typeof value === 'number' && value > 0)) return value
  throw badNumber(name, 'a number above 0, or Infinity', value)
}

export function checkCount(name: string, value: unknown, least: number): number | undefined {
  if (value === undefined || (typeof value === 'number' && value >= least && Math.floor(value) === value)) return value
  throw badNumber(name, `a whole number, ${least} or more, or Infinity`, value)
}

export function checkBoolean(name: string, value: unknown): boolean | undefined {
  if (value === undefined || typeof value === 'boolean') return value
  throw wrongType(name, 'true or false', show(value))
}

export function requireText(name: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value
  throw wrongType(name, 'a string that is not empty', kindOf(value))
}

export function checkText(name: string, value: unknown): string | undefined {
  return value === undefined ? value : requireText(name, value)
}

export function requireFunction<F>(name: string, value: F | undefined): F {
  if (typeof value === 'function') return value
  throw wrongType(name, 'a function', kindOf(value))
}

export function checkFunction<F>(name: string, value: F | undefined): F | undefined {
  return value === undefined ? value : requireFunction(name, value)
}

/** Gives the index of the value among the choices, or -1 when it is absent. */
export function checkChoice(name: string, value: unknown, choices: readonly string[]): number {
  const index = value === undefined ? -1 : choices.indexOf(value as string)
  if (index >= 0 || value === undefined) return index
  throw wrongType(name, `one of ${choices.map(show).join(', ')}`, show(value))
}

export function checkSignal(value: unknown): AbortSignal | undefined {
  if (value === undefined || value === null) return undefined
  const signal = value as AbortSignal
  if (typeof signal.addEventListener === 'function' && typeof signal.aborted === 'boolean') return signal
  throw wrongType('signal', 'an AbortSignal', kindOf(value))
}

/** The entries of an object whose field names the host chooses, less those set to `undefined`. */
export function entriesOf<T>(name: string, value: Record<string, T> | undefined): [string, T][] {
  if (value !== undefined && !isPlainObject(value)) throw wrongType(name, 'a plain object', kindOf(value))
  return Object.entries(value ?? {}).filter(([, field]) => field !== undefined)
}

/** The options that one method or one nested object has. */
export class OptionNames {
  readonly #known: Set<string>
  /** The name last seen at each position. A call site repeats itself, and comparing is faster than looking up. */
  readonly #recent: string[] = []

  readonly #usage: string | undefined

  /** `usage` shows the right form to those who pass a URL or a function, as other libraries take them. */
  constructor(names: readonly string[], usage?: string) {
    this.#usage = usage
    this.#known = new Set(names)
  }

  check(owner: string, options: unknown): void {
    if (typeof options !== 'object' || options === null || Array.isArray(options)) {
      throw this.#wrongForm(owner, options)
    }
    let place = 0
    for (const name in options) {
      if (name === this.#recent[place]) place++
      else if (this.#known.has(name)) this.#recent[place++] = name
      else if ((options as Fields)[name] !== undefined) {
        if (Symbol.toStringTag in options) throw this.#wrongForm(owner, options)
        throw new TypeError(`unknown option ${show(name)} in ${owner}; allowed: ${[...this.#known].join(', ')}`)
      }
    }
  }

  #wrongForm(owner: string, options: unknown): TypeError {
    return wrongType(
      owner,
      this.#usage === undefined ? 'an object' : `one object, as in ${this.#usage}`,
      kindOf(options),
    )
  }
}
