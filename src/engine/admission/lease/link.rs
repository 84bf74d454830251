//! One service's talk with Redis: one request at a time, when the next may go, and whether Redis is there at all.

use crate::engine::time::{Span, Time};

/// Between two requests, however urgent. So there are 40 a second at most.
pub const GAP: Span = Span::millis(25);
/// With the last chance, a call waits for less than a second.
pub const PATIENCE: Span = Span::millis(920);
const LAST_CHANCE: Span = Span::millis(50);
/// A process that was too busy to look at the clock may not even have written its request yet.
const LAST_CHANCE_AFTER_STALL: Span = Span::millis(250);
/// A request with no answer after this and two round trips goes once more, so that one lost reply is no outage.
const LOST_AFTER: Span = Span::millis(250);
/// In an outage, requests get further apart, since the client may be keeping them all.
const FIRST_PROBE: Span = Span::millis(250);
pub const LAST_PROBE: Span = Span::millis(2_000);
/// A request that takes this long to land has been given up on.
const LIFETIME: Span = Span::millis(1_500);

#[derive(Default)]
pub struct Link {
    /// The number of the request that awaits its answer.
    pending: Option<u64>,
    sent_at: Option<Time>,
    /// When silence becomes an outage. It outlasts a request that has to be repeated.
    gives_up_at: Option<Time>,
    resends_at: Option<Time>,
    round_trip: Option<Span>,
    has_had_last_chance: bool,
    needs_script: bool,
    outage_since: Option<Time>,
    /// A moment here, and a moment of Redis's, in milliseconds, that was no earlier.
    clocks: Option<(Time, u64)>,
}

impl Link {
    pub fn pending(&self) -> Option<u64> {
        self.pending
    }

    pub fn sent_at(&self) -> Time {
        self.sent_at.unwrap_or(Time::ZERO)
    }

    pub fn is_out(&self) -> bool {
        self.outage_since.is_some()
    }

    pub fn needs_script(&self) -> bool {
        self.needs_script
    }

    pub fn gives_up_at(&self) -> Time {
        self.gives_up_at.unwrap_or(Time::NEVER)
    }

    /// When to send a request that should follow the last by `interval`.
    pub fn due(&self, now: Time, interval: Span) -> Time {
        let Some(sent_at) = self.sent_at else { return Time::ZERO };
        match (self.gives_up_at, self.outage_since) {
            // After a stall here, the answer is more likely unread than lost.
            (Some(_), _) if self.pending.is_some() => {
                self.resends_at.filter(|at| now <= *at + LAST_CHANCE).unwrap_or(Time::NEVER)
            }
            (Some(_), _) => sent_at + if self.needs_script { Span::ZERO } else { GAP },
            (None, Some(since)) => sent_at + (FIRST_PROBE + Span((sent_at - since).0 / 10)).min(LAST_PROBE),
            (None, None) => sent_at + interval.max(GAP),
        }
    }

    /// Whether a request is under way or must be repeated.
    pub fn is_waiting(&self) -> bool {
        self.gives_up_at.is_some()
    }

    /// Gives the moment of Redis's after which the request is void, or 0 if that cannot be told.
    pub fn send(&mut self, now: Time, number: u64) -> u64 {
        (self.pending, self.sent_at) = (Some(number), Some(now));
        let round_trip = self.round_trip.filter(|_| !self.is_waiting() && !self.is_out());
        self.resends_at = round_trip.map(|it| now + LOST_AFTER + it + it).filter(|at| *at + GAP < now + PATIENCE);
        self.gives_up_at.get_or_insert(now + PATIENCE);
        self.clocks.map_or(0, |(here, there)| there.saturating_add(((now - here) + LIFETIME).0 / 1_000))
    }

    /// Timers run before sockets are read, so an answer that has come gets one more turn to be seen.
    pub fn is_overdue(&mut self, now: Time) -> bool {
        let Some(gives_up_at) = self.gives_up_at.filter(|at| *at <= now) else { return false };
        let has_stalled = now - gives_up_at > LAST_CHANCE;
        self.gives_up_at = Some(now + if has_stalled { LAST_CHANCE_AFTER_STALL } else { LAST_CHANCE });
        std::mem::replace(&mut self.has_had_last_chance, true)
    }

    /// `there` is Redis's time in the reply.
    pub fn note_reply(&mut self, now: Time, there: u64) {
        // One long one may come from a stall here, so it counts only by and by.
        let taken = now - self.sent_at();
        self.round_trip = Some(self.round_trip.map_or(taken, |old| taken.min(old + old + GAP)));
        self.clocks = Some((self.sent_at(), there));
    }

    /// The request had no effect, and goes again.
    pub fn repeat(&mut self, needs_script: bool) {
        (self.pending, self.needs_script) = (None, needs_script);
    }

    pub fn succeed(&mut self) {
        self.end_wait(None);
    }

    pub fn fail(&mut self, now: Time) {
        self.end_wait(self.outage_since.or(Some(now)));
    }

    fn end_wait(&mut self, outage_since: Option<Time>) {
        let Self { sent_at, round_trip, clocks, .. } = *self;
        *self = Self { sent_at, round_trip, clocks, outage_since, ..Self::default() };
    }
}
