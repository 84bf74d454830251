import { addon } from './native.js'

/** A body that stays in Rust's memory until this is collected. Each caller's copy is then the only one that V8 gets. */
export class HeldBytes {
  readonly #held: object

  /** Takes the body of the event that has just been posted. */
  constructor(handle: number) {
    this.#held = addon.holdBody(handle)
  }

  copy(): Buffer {
    return addon.copyHeld(this.#held)
  }
}
