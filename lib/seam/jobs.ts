export type Job = { deliver(): void } | (() => void)

const settled = Promise.resolve()

/** Code of the host's that must wait until the driver has taken in all the engine's actions. None of it may throw. */
export class Jobs {
  readonly #jobs: (Job | undefined)[] = []
  #count = 0
  #holds = 0
  #later: { begin(): void }[] = []
  #isLaterScheduled = false

  add(job: Job): void {
    this.#jobs[this.#count++] = job
  }

  /** For work that must also wait for the caller's stack to unwind. */
  addLater(task: { begin(): void }): void {
    this.#later.push(task)
  }

  /** The same, from outside an input. */
  schedule(task: { begin(): void }): void {
    this.addLater(task)
    this.#scheduleLater()
  }

  /** Nothing runs until each hold has had its {@link release}. */
  hold(): void {
    this.#holds++
  }

  release(): void {
    this.#holds--
    this.run()
  }

  /** Holds for as long as the steps take. It needs no call to end the hold, since the stack may have no room for one. */
  holdDuring<T>(steps: () => T): T {
    this.#holds++
    try {
      return steps()
    } finally {
      this.#holds--
      this.run()
    }
  }

  run(): void {
    if (this.#later.length > 0) this.#scheduleLater()
    if (this.#count === 0 || this.#holds > 0) return
    this.#holds++
    try {
      for (let index = 0; index < this.#count; index++) {
        const job = this.#jobs[index]
        this.#jobs[index] = undefined
        if (typeof job === 'function') job()
        else job?.deliver()
      }
      this.#count = 0
    } finally {
      this.#holds--
    }
  }

  #scheduleLater(): void {
    if (this.#isLaterScheduled) return
    this.#isLaterScheduled = true
    void settled.then(this.#runLater)
  }

  readonly #runLater = (): void => {
    const tasks = this.#later
    this.#later = []
    this.#isLaterScheduled = false
    for (const task of tasks) task.begin()
  }
}
