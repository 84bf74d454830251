/** The numbers of one success: its flight, its value, and the bytes that the value holds. */
const WIDTH = 3
const FIRST_ROOM = 64 * WIDTH
const MOST_ROOM_KEPT = 1_024 * WIDTH

/** Successes that the engine has yet to hear of. Many cross together for the price of one. */
export class Successes {
  numbers = new Float64Array(FIRST_ROOM)
  end = 0

  add(flight: number, value: number, bytes: number): void {
    if (this.end === this.numbers.length) {
      const larger = new Float64Array(this.end * 2)
      larger.set(this.numbers)
      this.numbers = larger
    }
    this.numbers[this.end++] = flight
    this.numbers[this.end++] = value
    this.numbers[this.end++] = bytes
  }

  clear(): void {
    this.end = 0
    if (this.numbers.length > MOST_ROOM_KEPT) this.numbers = new Float64Array(FIRST_ROOM)
  }
}
