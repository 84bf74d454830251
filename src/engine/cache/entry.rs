//! What is kept of a flight's outcome, and for how long.

use super::editions::Version;
use super::readings::Reading;
use crate::engine::stored::Lifetime;
use crate::engine::time::{Span, Time};
use crate::engine::value::Value;

/// How long past its `ttl` an entry with an `ETag` is kept in memory for revalidation.
const REVALIDATION_WINDOW: Span = Span::millis(600_000);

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

/// How old a value one call takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taking {
    pub ttl: Span,
    pub stale_while_revalidate: Span,
    pub stale_if_error: Span,
    pub is_fresh: bool,
}

#[derive(Clone)]
pub struct Entry {
    pub value: Value,
    /// For a composite.
    pub reading: Option<Reading>,
    pub is_on_disk: bool,
    pub version: Version,
    pub(super) arrived_at: Time,
    /// With the age that it had then.
    pub(super) lifetime: Lifetime,
}

impl Entry {
    pub fn restored(now: Time, value: Value, lifetime: Lifetime, reading: Option<Reading>) -> Self {
        Self { value, reading, is_on_disk: true, version: 0, arrived_at: now, lifetime }
    }

    pub fn lifetime(&self, now: Time) -> Lifetime {
        Lifetime { age: self.lifetime.age + (now - self.arrived_at), ..self.lifetime }
    }

    /// Whether it is less than `grace` past the shorter of its own `ttl` and the asking call's.
    #[inline]
    pub fn is_within(&self, now: Time, ttl: Span, grace: Span) -> bool {
        self.lifetime(now).age < self.lifetime.ttl.min(ttl) + grace
    }

    /// If it answers the call at once, whether it is stale. `is_held` when no start could be made now.
    #[inline]
    pub fn serves(&self, now: Time, taking: &Taking, is_held: bool) -> Option<bool> {
        let Taking { ttl, stale_while_revalidate, stale_if_error, is_fresh } = *taking;
        let takes_fallback = is_held && stale_if_error > Span::ZERO;
        let stale = is_fresh || !self.is_within(now, ttl, Span::ZERO);
        let grace = stale_while_revalidate.max(if takes_fallback { stale_if_error } else { Span::ZERO });
        (!stale || ((takes_fallback || !is_fresh) && self.is_within(now, ttl, grace))).then_some(stale)
    }

    pub(super) fn expires_at(&self) -> Time {
        let Lifetime { age, ttl, stale } = self.lifetime;
        let revalidation = if self.value.etag.is_some() { REVALIDATION_WINDOW } else { Span::ZERO };
        let left = |life: Span| if life == Span::FOREVER { life } else { Span(life.0.saturating_sub(age.0)) };
        self.arrived_at + left(ttl + stale).max(left(ttl) + revalidation)
    }
}

#[derive(Clone)]
pub struct Cooldown {
    pub error: Value,
    pub is_retryable: bool,
    /// For a composite, which is tried again when a part is invalidated.
    pub reading: Option<Reading>,
}
