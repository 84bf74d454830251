//! The pause that all processes are under, and what this one has yet to tell them.

use super::message::{Grant, millis};
use crate::engine::time::{Span, Time};

/// A `resume` that could not be told by then stays local, or it might end a pause that began after it.
const RESUME_LASTS: Span = Span::millis(2_000);
/// What rounding can add to a pause on its way to Redis and back.
const ROUNDING: Span = Span::millis(5);

/// What a reply means for the pause here.
#[derive(Clone, Copy, Default)]
pub struct PauseNews {
    pub is_lifted: bool,
    pub lasts: Option<Span>,
}

#[derive(Default)]
pub struct Pauses {
    until: Time,
    /// Later than `until` for a pause without end, to which the others keep for a while only.
    own_until: Time,
    /// The part of `until` that this process's host asked for, and the part that a server or another process did.
    held_until: Time,
    imposed_until: Time,
    resumes_until: Time,
    /// How many changes were made here, were in the last request, and are known to Redis.
    made: u64,
    sent: u64,
    told: u64,
    resumes_seen: Option<u64>,
}

impl Pauses {
    pub fn is_untold(&self) -> bool {
        self.made > self.told
    }

    pub fn is_on(&self, now: Time) -> bool {
        now < self.until
    }

    pub fn throttle(&mut self, until: Time) {
        self.imposed_until = self.imposed_until.max(until);
        self.extend(until);
    }

    pub fn hold(&mut self, until: Time, own_until: Time) {
        (self.held_until, self.own_until) = (self.held_until.max(until), self.own_until.max(own_until));
        self.extend(until);
    }

    fn extend(&mut self, until: Time) {
        if until > self.until {
            self.until = until;
            self.made += 1;
        }
    }

    pub fn resume(&mut self, now: Time) {
        self.lift();
        self.resumes_until = now + RESUME_LASTS;
        self.made += 1;
    }

    /// Ends only what this process's host began. Gives how long the rest lasts.
    pub fn end_hold(&mut self, now: Time) -> Span {
        let imposed_until = self.imposed_until;
        if self.held_until > now.max(imposed_until) {
            self.resume(now);
            self.throttle(imposed_until);
        }
        (self.held_until, self.own_until) = (Time::ZERO, Time::ZERO);
        self.until - now
    }

    fn lift(&mut self) {
        [self.until, self.own_until, self.held_until, self.imposed_until] = [Time::ZERO; 4];
    }

    /// Whether to end the pause that Redis has, and how long a one to begin.
    pub fn request(&mut self, now: Time) -> (bool, u64) {
        self.sent = self.made;
        if self.is_untold() { (now < self.resumes_until, millis(self.until - now)) } else { (false, 0) }
    }

    /// `paused_until` is of the pause here, whatever its cause.
    pub fn accept(&mut self, now: Time, grant: &Grant, round_trip: Span, paused_until: Time) -> PauseNews {
        let was_resumed = self.resumes_seen.replace(grant.resumes).is_some_and(|seen| seen < grant.resumes);
        let is_shared = paused_until <= self.until.max(self.own_until);
        let is_lifted = was_resumed && !self.is_untold() && now < paused_until && is_shared;
        if is_lifted {
            self.lift();
        }
        self.told = self.sent;
        if self.is_untold() && now < self.resumes_until {
            return PauseNews::default();
        }
        self.resumes_until = Time::ZERO;
        // A pause that was begun here comes back longer by the time that it travelled.
        let lasts = Span(grant.pause.saturating_mul(1_000));
        let is_new = lasts > Span::ZERO && now + lasts > self.until + round_trip + round_trip + ROUNDING;
        if is_new {
            (self.until, self.imposed_until) = (now + lasts, now + lasts);
        }
        PauseNews { is_lifted, lasts: is_new.then_some(lasts) }
    }

    /// Redis has forgotten.
    pub fn tell_again(&mut self, now: Time) {
        self.made += u64::from(self.is_on(now));
    }
}
