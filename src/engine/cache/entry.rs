//! What is kept of a flight's outcome, and for how long.

use crate::engine::time::{Span, Time};
use crate::engine::value::Value;

#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub ttl: Span,
    /// How long past its `ttl` some caller would still take it.
    pub stale: Span,
    pub cooldown: Span,
}

impl Retention {
    pub(super) fn extend(&mut self, other: Self) {
        self.ttl = self.ttl.max(other.ttl);
        self.stale = self.stale.max(other.stale);
        self.cooldown = self.cooldown.max(other.cooldown);
    }

    pub(super) fn keeps_successes(&self) -> bool {
        self.ttl + self.stale > Span::ZERO
    }
}

pub struct Entry {
    pub value: Value,
    pub(super) stored_at: Time,
    pub(super) retention: Retention,
}

impl Entry {
    /// Whether it is less than `grace` past the shorter of its own `ttl` and the asking call's.
    pub fn is_within(&self, now: Time, ttl: Span, grace: Span) -> bool {
        now - self.stored_at < self.retention.ttl.min(ttl) + grace
    }
}

#[derive(Clone)]
pub struct Cooldown {
    pub error: Value,
    pub is_retryable: bool,
}
