// The soak's accounts. The server echoes the `owner` that a call's credentials name, so data shows whose it is.

const ADDED = 3

export class Accounts {
  #coord
  /** The first is the `login` account. */
  #seats = []
  signIns = 0

  constructor(coord) {
    this.#coord = coord
    for (let seat = 0; seat <= ADDED; seat++) this.replace(seat)
  }

  /** Half of all calls name no scope. The others name an added account, by its id or its object. */
  pick(below) {
    const { account, owner } = this.#seats[below(2) * (1 + below(ADDED))]
    return { account, owner, scope: account === this.#coord.account ? undefined : below(2) ? account : account.id }
  }

  /** An added account keeps its id and gets a new owner, so that data which outlived its end would show. */
  replace(number) {
    const seat = number % (ADDED + 1)
    const owner = `owner:${this.signIns}`
    if (seat > 0) this.#seats[seat]?.account.end()
    this.#signIn(seat, seat === 0 ? owner : `added:${seat}`, owner)
  }

  /** A new generation, which may read what the last one left on disk. */
  renew(number) {
    const seat = number % (ADDED + 1)
    this.#signIn(seat, this.#seats[seat].account.id, this.#seats[seat].owner)
  }

  expire(number) {
    const { account, owner } = this.#seats[number % (ADDED + 1)]
    account.update({ authorization: `${owner} expired` })
  }

  endAll() {
    for (const { account } of this.#seats) account.end()
  }

  #signIn(seat, id, owner) {
    const headers = { authorization: owner }
    const credentials = { services: ['api'], headers, refresh: () => headers }
    this.#seats[seat] = { owner, account: this.#coord[seat === 0 ? 'login' : 'addAccount'](id, credentials) }
    this.signIns++
  }
}
