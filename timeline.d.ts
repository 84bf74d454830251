/// <reference types="node" />

/** Records the events of every coordinator in this thread, from now until `stop`. It does not keep Node alive. */
export declare function recordTimeline(options?: TimelineOptions): Timeline

export interface TimelineOptions {
  /**
   * How many events to keep; a whole number from 1, or `Infinity`. Past it the oldest are dropped, and the page says
   * how many. A flight makes two or three.
   * @default 50_000
   */
  maxEvents?: number | undefined
}

export interface Timeline {
  /** How many of the oldest events have made way for newer ones. */
  readonly dropped: number
  /** A waterfall of what has been recorded so far, as one HTML page that loads nothing else. */
  html(): string
  /** Writes {@link Timeline.html} to a file, replacing one that is there. */
  write(path: string | URL): Promise<void>
  /** Stops listening, and keeps what has been recorded. */
  stop(): void
}
