//! One limit that a start must keep to: a lane's, a service's, a route's, the total, a quota or a learned count.

use super::blocker::{Blocked, Blocker};
use super::breaker::Breaker;
use super::bucket::Bucket;
use super::count::Count;
use super::lease::Lease;
use super::pacer::Pacer;
use super::quota::Quota;
use crate::engine::config::Limits;
use crate::engine::table::{BudgetId, FlightId, LaneId, ServiceId, Table};
use crate::engine::time::{Span, Time};

pub type Budgets = Table<BudgetId, Budget>;

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Lane(LaneId),
    /// All calls that have a lane.
    Total,
    Service(ServiceId),
    /// A route of that service.
    Route(ServiceId),
    /// One that has no queue of its own: a quota, a count, a loan, or the stand-in for no lane.
    Other,
}

/// What one start takes from one budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub budget: BudgetId,
    pub cost: u64,
    pub needs_slot: bool,
    /// For a count that the call's path has not shown.
    pub is_guess: bool,
}

impl Charge {
    pub fn for_slot(budget: BudgetId) -> Self {
        Self { budget, cost: 1, needs_slot: true, is_guess: false }
    }

    /// Whether calls with these two charges wait in one line.
    pub fn is_like(self, other: Self) -> bool {
        Self { cost: other.cost, ..self } == other
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortage {
    Slot,
    Token,
    Pause,
}

impl Shortage {
    pub const ALL: [Self; 3] = [Self::Slot, Self::Token, Self::Pause];
}

/// What a budget counts beside its slots.
enum Meter {
    Tokens(Bucket),
    Quota(Box<Quota>),
    Count(Box<Count>),
}

pub struct Budget {
    owner: Owner,
    limits: Limits,
    /// Slots and tokens that lanes which yield must leave free.
    reserve: usize,
    meter: Meter,
    /// What was learned from throttles, apart from what was configured.
    pacer: Option<Box<Pacer>>,
    breaker: Option<Box<Breaker>>,
    /// With other processes, this one's part of the limits.
    lease: Option<Box<Lease>>,
    running: usize,
    queued: usize,
    paused_until: Time,
    /// The machine's sleep is a pause apart, so that waking ends no other.
    is_asleep: bool,
    /// Until when a count that was learned for it may hold calls.
    kept_until: Time,
}

impl Budget {
    pub fn new(owner: Owner, limits: Limits, reserve: usize) -> Self {
        let (meter, pacer, breaker, lease) = (Meter::Tokens(Bucket::full(&limits)), None, None, None);
        let (paused_until, is_asleep, kept_until) = (Time::ZERO, false, Time::ZERO);
        Self {
            owner,
            limits,
            reserve,
            meter,
            pacer,
            breaker,
            lease,
            running: 0,
            queued: 0,
            paused_until,
            is_asleep,
            kept_until,
        }
    }

    pub fn for_quota(quota: Quota) -> Self {
        Self { meter: Meter::Quota(Box::new(quota)), ..Self::new(Owner::Other, Limits::NONE, 0) }
    }

    pub fn for_count(count: Count) -> Self {
        Self { meter: Meter::Count(Box::new(count)), ..Self::new(Owner::Other, Limits::NONE, 0) }
    }

    pub fn learning(self, learns: bool) -> Self {
        Self { pacer: learns.then(Box::default), ..self }
    }

    pub fn with_breaker(self, breaker: Option<Breaker>) -> Self {
        Self { breaker: breaker.map(Box::new), ..self }
    }

    pub fn with_lease(self, lease: Option<Lease>) -> Self {
        Self { lease: lease.map(Box::new), ..self }
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_deref()
    }

    pub(super) fn lease_mut(&mut self) -> Option<&mut Lease> {
        self.lease.as_deref_mut()
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn queued(&self) -> usize {
        self.queued
    }

    pub fn paused_until(&self) -> Time {
        if self.is_asleep { Time::NEVER } else { self.paused_until }
    }

    pub(super) fn paused_until_if_awake(&self) -> Time {
        self.paused_until
    }

    pub fn learned_rate(&self, now: Time) -> Option<f64> {
        self.pacer.as_ref()?.rate(now)
    }

    pub fn breaker(&self) -> Option<&Breaker> {
        self.breaker.as_deref()
    }

    pub fn quota(&self) -> Option<&Quota> {
        if let Meter::Quota(quota) = &self.meter { Some(quota) } else { None }
    }

    pub fn count(&self) -> Option<&Count> {
        if let Meter::Count(count) = &self.meter { Some(count) } else { None }
    }

    /// Whether starts cost it different amounts.
    pub fn is_weighted(&self) -> bool {
        !matches!(self.meter, Meter::Tokens(_))
    }

    pub fn has_queue_room(&self) -> bool {
        self.queued < self.limits.max_queued
    }

    /// Whether nothing would be lost by forgetting it, when a new one would be paused until then.
    pub fn is_as_new(&self, now: Time, paused_until: Time) -> bool {
        let is_full = match &self.meter {
            Meter::Tokens(bucket) => bucket.is_full(now),
            Meter::Quota(quota) => quota.state(now).0 == quota.limit(),
            Meter::Count(count) => count.has_reset(now),
        };
        is_full
            && self.running == 0
            && self.kept_until <= now
            && self.paused_until.max(now) == paused_until.max(now)
            && self.pacer.as_ref().is_none_or(|pacer| pacer.is_idle(now))
            && self.breaker().is_none_or(|breaker| breaker.wait(now).is_none())
    }

    /// A lane that is starving may use the reserve of slots and tokens, but not that of a quota.
    #[inline]
    pub fn blocked(&self, now: Time, charge: Charge, yields: bool, is_starving: bool) -> Option<Blocked> {
        let bucket = match &self.meter {
            Meter::Tokens(bucket) => bucket,
            Meter::Quota(quota) => return quota.blocked(now, charge.cost, yields),
            Meter::Count(count) => return count.blocked(now, charge, yields),
        };
        let keeps_reserve = yields && !is_starving && self.reserve > 0;
        // Asked first, since that is how a lease learns that a call is waiting.
        let unleased = self.lease().and_then(|lease| {
            let reserve = if keeps_reserve { self.reserve } else { 0 };
            lease.blocked(now, charge.needs_slot.then_some(self.running), reserve, yields && self.reserve > 0)
        });
        if now < self.paused_until() {
            return Some(Blocker::Pause.until(self.paused_until()));
        }
        if let Some(until) = self.breaker().and_then(|breaker| breaker.wait(now)) {
            return Some(Blocker::Breaker.until(until));
        }
        let short_of = |reserve: usize, slot: Blocker, token: Blocker| {
            // The reserve is never all the slots.
            if charge.needs_slot && self.running >= self.limits.concurrency.saturating_sub(reserve).max(1) {
                return Some(slot.until(Time::NEVER));
            }
            bucket.wait(now, reserve).map(|until| token.until(until))
        };
        let (slot, token) = match self.owner {
            Owner::Lane(_) | Owner::Other => (Blocker::LaneSlot, Blocker::LaneRate),
            Owner::Total => (Blocker::TotalSlot, Blocker::TotalRate),
            Owner::Service(_) => (Blocker::ServiceSlot, Blocker::ServiceRate),
            Owner::Route(_) => (Blocker::RouteSlot, Blocker::RouteRate),
        };
        short_of(0, slot, token)
            .or(unleased)
            .or_else(|| self.pacer.as_ref()?.wait(now).map(|until| Blocker::Learned.until(until)))
            .or_else(|| keeps_reserve.then(|| short_of(self.reserve, Blocker::Reserve, Blocker::Reserve))?)
    }

    /// Whether that stands in a start's way, whatever else does.
    pub fn is_short_of(&self, now: Time, shortage: Shortage) -> bool {
        match shortage {
            Shortage::Slot => self.running >= self.limits.concurrency,
            Shortage::Token => matches!(&self.meter, Meter::Tokens(bucket) if bucket.wait(now, 0).is_some()),
            Shortage::Pause => now < self.paused_until(),
        }
    }

    pub(super) fn set_limits(&mut self, now: Time, limits: Limits) {
        self.limits = limits;
        if let Meter::Tokens(bucket) = &mut self.meter {
            bucket.reconfigure(now, &limits);
        }
    }

    pub(super) fn keep_until(&mut self, until: Time) {
        self.kept_until = self.kept_until.max(until);
    }

    pub(super) fn set_pause(&mut self, until: Time) {
        self.paused_until = until;
    }

    pub(super) fn set_asleep(&mut self, is_asleep: bool) {
        self.is_asleep = is_asleep;
    }

    /// Gives the moment from which a quota counts it for now.
    #[inline]
    pub(super) fn spend(&mut self, now: Time, flight: FlightId, cost: u64) -> Time {
        self.pacer.iter_mut().for_each(|pacer| pacer.note_start(now));
        self.breaker.iter_mut().for_each(|breaker| breaker.note_start(flight));
        self.lease.iter_mut().for_each(|lease| lease.spend(now, self.running));
        match &mut self.meter {
            Meter::Tokens(bucket) => bucket.take(now),
            Meter::Quota(quota) => return quota.spend(now, cost),
            Meter::Count(count) => count.note_start(now, cost),
        }
        now
    }

    pub(super) fn note_throttle(&mut self, now: Time, started_at: Time, pause: Span) {
        self.pacer.iter_mut().for_each(|pacer| pacer.note_throttle(now, started_at, pause));
    }

    pub(super) fn breaker_mut(&mut self) -> Option<&mut Breaker> {
        self.breaker.as_deref_mut()
    }

    pub(super) fn quota_mut(&mut self) -> Option<&mut Quota> {
        if let Meter::Quota(quota) = &mut self.meter { Some(quota) } else { None }
    }

    pub(super) fn count_mut(&mut self) -> Option<&mut Count> {
        if let Meter::Count(count) = &mut self.meter { Some(count) } else { None }
    }

    pub(super) fn count_running(&mut self, change: isize) {
        self.running = self.running.strict_add_signed(change);
        self.lease.iter().for_each(|lease| lease.note_running());
    }

    pub(super) fn count_queued(&mut self, change: isize) {
        self.queued = self.queued.strict_add_signed(change);
    }
}
