//! What a flight has tried since its first failure, and so what it may still try.

use crate::engine::time::{Span, Time};

const FIRST_BACKOFF: Span = Span::millis(250);
const LONGEST_BACKOFF: Span = Span::millis(10_000);
/// A server that refuses one request this often in a row is failing.
const MOST_RESENDS: u8 = 3;

#[derive(Default)]
pub struct Recovery {
    retries_spent: u32,
    /// Retries since it last gained ground, each of which doubles the backoff.
    doublings: u32,
    resends: u8,
    has_reauthorized: bool,
    /// Its caller is reading the reply, so there can be no other attempt.
    is_committed: bool,
    backoff_until: Time,
    /// The pause that the running attempt's reply asked for.
    throttle: Option<Span>,
}

impl Recovery {
    pub fn commit(&mut self) {
        self.is_committed = true;
    }

    pub fn backoff_until(&self) -> Time {
        self.backoff_until
    }

    pub fn set_throttle(&mut self, pause: Span) {
        self.throttle = Some(pause);
    }

    pub fn take_throttle(&mut self) -> Option<Span> {
        self.throttle.take()
    }

    /// Spends the flight's one chance to go again with new credentials.
    pub fn try_reauthorize(&mut self) -> bool {
        !self.is_committed && !std::mem::replace(&mut self.has_reauthorized, true)
    }

    /// For a request that the server certainly did not act on.
    pub fn try_resend(&mut self) -> bool {
        let may_resend = !self.is_committed && self.resends < MOST_RESENDS;
        self.resends += u8::from(may_resend);
        may_resend
    }

    /// Gives the backoff, if there is a retry to be had. An attempt that gained ground spends none.
    pub fn try_retry(
        &mut self,
        now: Time,
        allowed: u32,
        has_gained_ground: bool,
        random: &mut fastrand::Rng,
    ) -> Option<Span> {
        if self.is_committed || allowed <= if has_gained_ground { 0 } else { self.retries_spent } {
            return None;
        }
        if has_gained_ground {
            self.doublings = 0;
        } else {
            self.retries_spent += 1;
        }
        let nominal = (FIRST_BACKOFF.0 << self.doublings.min(16)).min(LONGEST_BACKOFF.0);
        let delay = Span(random.u64(nominal * 4 / 5..=(nominal * 6 / 5).min(LONGEST_BACKOFF.0)));
        (self.doublings, self.resends, self.backoff_until) = (self.doublings + 1, 0, now + delay);
        Some(delay)
    }
}
