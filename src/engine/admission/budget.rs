//! The slots, tokens and queue room of one lane or service.

use super::blocker::{Blocked, Blocker};
use super::bucket::Bucket;
use crate::engine::config::{Limits, LimitsPatch};
use crate::engine::table::{BudgetId, LaneId, ServiceId, Table};
use crate::engine::time::Time;

pub type Budgets = Table<BudgetId, Budget>;

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Lane(LaneId),
    Service(ServiceId),
    /// The one slot that an operation lends to the calls inside it.
    Loan,
}

/// What one start takes from one budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub budget: BudgetId,
    /// In tokens.
    pub cost: u32,
    pub needs_slot: bool,
}

pub struct Budget {
    owner: Owner,
    limits: Limits,
    /// Slots and tokens that lanes which yield must leave free.
    reserve: usize,
    bucket: Bucket,
    running: usize,
    queued: usize,
    paused_until: Time,
}

impl Budget {
    pub fn new(owner: Owner, limits: Limits, reserve: usize) -> Self {
        Self { owner, limits, reserve, bucket: Bucket::full(&limits), running: 0, queued: 0, paused_until: Time::ZERO }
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
        self.paused_until
    }

    pub fn has_queue_room(&self) -> bool {
        self.queued < self.limits.max_queued
    }

    pub fn has_all_tokens(&self, now: Time) -> bool {
        self.bucket.is_full(now)
    }

    #[inline]
    pub fn blocked(&self, now: Time, charge: Charge, keeps_reserve: bool) -> Option<Blocked> {
        if now < self.paused_until {
            return Some(Blocker::Pause.until(self.paused_until));
        }
        let short_of = |reserve: usize, slot: Blocker, token: Blocker| {
            // The reserve is never all the slots.
            if charge.needs_slot && self.running >= self.limits.concurrency.saturating_sub(reserve).max(1) {
                return Some(slot.until(Time::NEVER));
            }
            self.bucket.wait(now, charge.cost, reserve).map(|until| token.until(until))
        };
        let (slot, token) = match self.owner {
            Owner::Lane(_) | Owner::Loan => (Blocker::LaneSlot, Blocker::LaneRate),
            Owner::Service(_) => (Blocker::ServiceSlot, Blocker::ServiceRate),
        };
        short_of(0, slot, token).or_else(|| {
            (keeps_reserve && self.reserve > 0).then(|| short_of(self.reserve, Blocker::Reserve, Blocker::Reserve))?
        })
    }

    pub(super) fn configure(&mut self, now: Time, patch: LimitsPatch) {
        self.limits.patch(patch);
        self.bucket.reconfigure(now, &self.limits);
    }

    pub(super) fn set_pause(&mut self, until: Time) {
        self.paused_until = until;
    }

    pub(super) fn spend(&mut self, now: Time, cost: u32) {
        self.bucket.take(now, cost);
    }

    pub(super) fn count_running(&mut self, change: isize) {
        self.running = self.running.strict_add_signed(change);
    }

    pub(super) fn count_queued(&mut self, change: isize) {
        self.queued = self.queued.strict_add_signed(change);
    }
}
