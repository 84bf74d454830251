//! The model's account of one lane, service or route, or of the total.

use crate::engine::config::{Limits, LimitsPatch};
use crate::engine::{Span, Time};

/// Every rate drawn is a multiple of a half, so a microsecond is worth a whole number of these.
const UNITS_PER_TOKEN: f64 = 2e6;

pub struct Budget {
    pub limits: Limits,
    pub running: usize,
    pub paused_until: Time,
    units: f64,
    counted_at: Time,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, running: 0, paused_until: Time::ZERO, units: f64::INFINITY, counted_at: Time::ZERO }
    }

    fn units(&self, now: Time) -> f64 {
        if self.limits.starts_per_second.is_infinite() {
            return f64::INFINITY;
        }
        let gained = (now - self.counted_at).0 as f64 * (self.limits.starts_per_second * UNITS_PER_TOKEN / 1e6);
        (self.units + gained).min(self.limits.burst() * UNITS_PER_TOKEN)
    }

    /// Whether a start can be paid for and leave `reserve` behind, which is never all that there is.
    pub fn admits(&self, now: Time, needs_slot: bool, reserve: usize) -> bool {
        let slots = (reserve + 1).min(self.limits.concurrency);
        let tokens = (reserve as f64 + 1.0).min(self.limits.burst().floor());
        now >= self.paused_until
            && (!needs_slot || self.running + slots <= self.limits.concurrency)
            && self.units(now) >= tokens * UNITS_PER_TOKEN
    }

    pub fn spend_token(&mut self, now: Time) {
        (self.units, self.counted_at) = (self.units(now) - UNITS_PER_TOKEN, now);
    }

    pub fn configure(&mut self, now: Time, patch: LimitsPatch) {
        let mut limits = self.limits;
        limits.patch(patch);
        self.set_limits(now, limits);
    }

    pub fn set_limits(&mut self, now: Time, limits: Limits) {
        (self.units, self.counted_at, self.limits) = (self.units(now), now, limits);
        // Two changes at one moment must not bring back the tokens that the first cut off.
        self.units = self.units(now);
    }

    pub fn pause(&mut self, now: Time, duration: Span) {
        self.paused_until = self.paused_until.max(now + duration);
    }
}
