//! Finds the highest rate that a silent server accepts, and spaces starts to it.
//!
//! Cutting the rate at each refusal and growing it back, as TCP does, suits refusals that cost nothing. Here each one
//! may cost a pause of seconds, so this works the limit out from as few as it can. Servers keep a bucket that drains or
//! a window of whole seconds, and either one takes a burst when it has rested. So:
//!
//! 1. The starts before the first two throttles measure that burst.
//! 2. The rate climbs from low until the server refuses. What was accepted beyond the burst gives a bucket's rate, and
//!    the time that the last burst's worth took gives a window's. A server that keeps a window drains too slowly as
//!    a bucket, which tells the two apart.
//! 3. The rate holds just under that guess. A refusal corrects the guess, or shows that the burst must be measured again.
//!    A server that changes its limit keeps its window, so a window that has held is kept too.
//! 4. After twenty pauses' worth of holding, a probe tries a higher rate. When the limit has been cut, probes come
//!    sooner and aim at the old rate, since a cut is often another program that will leave again.
//! 5. If refusals go on and slowing down does not make them rarer, they come by [`chance`], and pacing stops.
//!
//! The plan moves on only with starts that had to wait, so a host that is idle or slow teaches it nothing.

mod chance;
mod guess;
mod history;
mod lesson;
mod plan;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use crate::engine::time::{Span, Time};
use chance::Respite;
use history::Mark;
use lesson::Lesson;

/// A throttle teaches only when this many starts came within [`BUSY_WITHIN`] before it.
const BUSY_STARTS: usize = 5;
const BUSY_WITHIN: Span = Span::millis(10_000);
/// No window that is worth pacing for takes longer to fill.
const LONGEST_BURST: Span = Span::millis(60_000);
/// A gap this long lets a server rest, so what follows is a new burst.
const LULL: Span = Span::millis(1_000);

/// One for each service or route. Every start that is not reported as throttled counts as accepted.
#[derive(Debug, Default)]
pub struct Pacer {
    /// Until when each of the last starts counts as recent, oldest first.
    recent_until: [Time; BUSY_STARTS],
    burst_began: Time,
    burst_starts: u32,
    /// Nothing is allocated until the server throttles.
    memory: Option<Box<Memory>>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
enum Memory {
    Lesson(Lesson),
    Respite(Respite),
}

impl Memory {
    fn has_ended(&self, now: Time) -> bool {
        match self {
            Self::Lesson(lesson) => now >= lesson.forget_at(),
            Self::Respite(respite) => now >= respite.until || respite.watch.sees_bunch(),
        }
    }
}

impl Pacer {
    pub fn note_start(&mut self, now: Time) {
        if now + BUSY_WITHIN >= self.last_recent_until() + LULL {
            (self.burst_began, self.burst_starts) = (now, 0);
        } else if now - self.burst_began > LONGEST_BURST {
            // Under steady use, the older half is dropped.
            self.burst_began = self.burst_began + Span((now - self.burst_began).0 / 2);
            self.burst_starts /= 2;
        }
        self.burst_starts = self.burst_starts.saturating_add(1);
        self.recent_until.copy_within(1.., 0);
        self.recent_until[BUSY_STARTS - 1] = now + BUSY_WITHIN;

        self.memory.take_if(|memory| memory.has_ended(now));
        match self.memory.as_deref_mut() {
            Some(Memory::Lesson(lesson)) => {
                if let Some(respite) = lesson.note_start(now) {
                    self.memory = Some(Box::new(Memory::Respite(respite)));
                }
            }
            Some(Memory::Respite(respite)) => respite.watch.note_start(),
            None => {}
        }
    }

    /// A 429 or a verdict with a pause (never a 503 or 529) to the attempt that started at `started_at`. Report every
    /// refused attempt. The caller applies `pause`, which may be zero.
    pub fn note_throttle(&mut self, now: Time, started_at: Time, pause: Span) {
        let is_busy = now < self.recent_until[0];
        self.memory.take_if(|memory| memory.has_ended(now));
        match self.memory.as_deref_mut() {
            Some(Memory::Lesson(lesson)) => lesson.note_throttle(now, started_at, pause, is_busy),
            Some(Memory::Respite(respite)) => respite.watch.note_refusal(now, started_at),
            None if is_busy => {
                let at = Time(self.last_recent_until().0 - BUSY_WITHIN.0);
                let last = Mark { at, accepted: self.burst_starts.into() };
                self.memory = Some(Box::new(Memory::Lesson(Lesson::new(now, started_at, self.burst_began, last))));
            }
            None => {}
        }
    }

    /// `None` when a start may happen now, else the first moment when it may.
    pub fn wait(&self, now: Time) -> Option<Time> {
        self.lesson(now).map(|lesson| lesson.next_start().min(lesson.forget_at())).filter(|ready| now < *ready)
    }

    /// Starts a second; `None` when not pacing.
    pub fn rate(&self, now: Time) -> Option<f64> {
        self.lesson(now)?.rate()
    }

    /// It has learned nothing, so it may be forgotten.
    pub fn is_idle(&self, now: Time) -> bool {
        self.memory.as_ref().is_none_or(|memory| memory.has_ended(now))
    }

    fn lesson(&self, now: Time) -> Option<&Lesson> {
        match self.memory.as_deref().filter(|memory| !memory.has_ended(now))? {
            Memory::Lesson(lesson) => Some(lesson),
            Memory::Respite(_) => None,
        }
    }

    fn last_recent_until(&self) -> Time {
        self.recent_until[BUSY_STARTS - 1]
    }
}
