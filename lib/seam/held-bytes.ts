import { addon } from './native.js'

/** A body that stays in Rust's memory. Each caller's copy is then the only one that V8 gets. */
export class HeldBytes {
  readonly #held: object
  #owners = 1

  /** Takes the body of the event that has just been posted. */
  constructor(handle: number) {
    this.#held = addon.holdBody(handle)
  }

  addOwner(): void {
    this.#owners++
  }

  /** Frees it with its last owner, which is much sooner than the collector would. */
  release(): void {
    if (--this.#owners === 0) addon.freeHeld(this.#held)
  }

  copy(): Buffer {
    return addon.copyHeld(this.#held)
  }
}
