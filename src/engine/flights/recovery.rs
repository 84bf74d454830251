//! What a flight has tried since its first failure, and so what it may still try.

use crate::engine::admission::Allowance;
use crate::engine::time::{Span, Time};

const FIRST_BACKOFF: Span = Span::millis(250);
const LONGEST_BACKOFF: Span = Span::millis(10_000);
/// A server that refuses one request this often in a row is failing.
const MOST_RESENDS: u8 = 3;

/// A reply's or a hook's demand for a pause.
#[derive(Clone, Copy, Debug)]
pub struct Throttle {
    pub pause: Span,
    /// Whether it is only the flight's route that pauses, if it has one.
    pub is_for_route: bool,
    /// Whether it says something of the rate that the server accepts.
    pub teaches: bool,
}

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
    /// What the running attempt's reply asked for, and whether that has yet to be done.
    throttle: Option<(Throttle, bool)>,
    /// The counts in that reply, while a hook has yet to have its say.
    allowances: Option<Vec<Allowance>>,
}

impl Recovery {
    pub fn is_committed(&self) -> bool {
        self.is_committed
    }

    pub fn commit(&mut self) {
        self.is_committed = true;
    }

    pub fn backoff_until(&self) -> Time {
        self.backoff_until
    }

    pub fn throttle(&self) -> Option<Throttle> {
        self.throttle.map(|(throttle, _)| throttle)
    }

    pub fn set_throttle(&mut self, throttle: Option<Throttle>) {
        self.throttle = throttle.map(|throttle| (throttle, true));
    }

    /// Gives it once.
    pub fn take_throttle(&mut self) -> Option<Throttle> {
        let (throttle, is_due) = self.throttle.as_mut()?;
        std::mem::take(is_due).then_some(*throttle)
    }

    pub fn keep_allowances(&mut self, allowances: Vec<Allowance>) {
        self.allowances = Some(allowances);
    }

    pub fn take_allowances(&mut self) -> Option<Vec<Allowance>> {
        self.allowances.take()
    }

    pub(super) fn forget_reply(&mut self) {
        (self.throttle, self.allowances) = (None, None);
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

    /// Gives the backoff, or else `delay`, if there is a retry to be had. An attempt that gained ground spends none.
    pub fn try_retry(
        &mut self,
        now: Time,
        allowed: u32,
        has_gained_ground: bool,
        delay: Option<Span>,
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
        let delay =
            delay.unwrap_or_else(|| Span(random.u64(nominal * 4 / 5..=(nominal * 6 / 5).min(LONGEST_BACKOFF.0))));
        (self.doublings, self.resends, self.backoff_until) = (self.doublings + 1, 0, now + delay);
        Some(delay)
    }
}
