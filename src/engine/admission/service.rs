//! One upstream: the ceiling that all lanes share there, and its pause.

use super::blocker::{Blocked, Blocker};
use super::budget::Budget;
use super::queue::{Need, Queue};
use crate::engine::config::ServiceConfig;
use crate::engine::stats::Traffic;
use crate::engine::table::LaneId;
use crate::engine::time::Time;

pub struct Service {
    /// `None` for the stand-in, without limits or pauses, that calls with no service go through.
    pub name: Option<Box<str>>,
    /// Declared or configured by the host, so never forgotten.
    pub is_pinned: bool,
    pub budget: Budget,
    pub reserve: usize,
    pub paused_until: Time,
    pub queues: Vec<Queue>,
    /// When time alone next changes what this service admits.
    pub wake_at: Time,
    /// Flights that name this service, whatever they are doing.
    pub flights: usize,
    pub traffic: Vec<(Option<LaneId>, Traffic)>,
}

impl Service {
    pub fn new(name: Option<Box<str>>, config: ServiceConfig) -> Self {
        Self {
            name,
            is_pinned: false,
            budget: Budget::new(config.limits),
            reserve: config.reserve,
            paused_until: Time::ZERO,
            queues: Vec::new(),
            wake_at: Time::NEVER,
            flights: 0,
            traffic: Vec::new(),
        }
    }

    pub fn blocked(&self, now: Time, need: Need, keeps_reserve: bool) -> Option<Blocked> {
        if now < self.paused_until {
            return Some(Blocker::Pause.until(self.paused_until));
        }
        let short_of = |reserve, slot: Blocker, token: Blocker| {
            if need == Need::SlotAndTokens && !self.budget.has_slot(reserve) {
                return Some(slot.until(Time::NEVER));
            }
            self.budget.bucket.wait(now, reserve).map(|until| token.until(until))
        };
        short_of(0, Blocker::ServiceSlot, Blocker::ServiceRate)
            .or_else(|| keeps_reserve.then(|| short_of(self.reserve, Blocker::Reserve, Blocker::Reserve))?)
    }

    pub fn queue(&self, lane: LaneId, need: Need) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.lane == lane && queue.need == need)
    }

    pub fn queue_mut(&mut self, lane: LaneId, need: Need) -> &mut Queue {
        find_or_add(&mut self.queues, |queue| queue.lane == lane && queue.need == need, || Queue::new(lane, need))
    }

    pub fn traffic(&mut self, lane: Option<LaneId>) -> &mut Traffic {
        &mut find_or_add(&mut self.traffic, |row| row.0 == lane, || (lane, Traffic::default())).1
    }

    /// Whether it differs from a service met for the first time, which would be paused until `all_paused_until`.
    pub fn is_needed(&self, now: Time, all_paused_until: Time) -> bool {
        self.is_pinned
            || self.flights > 0
            || self.paused_until.max(now) != all_paused_until.max(now)
            || !self.budget.bucket.is_full(now)
    }
}

fn find_or_add<T>(rows: &mut Vec<T>, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> &mut T {
    let index = rows.iter().position(matches).unwrap_or_else(|| {
        rows.reserve_exact(1);
        rows.push(make());
        rows.len() - 1
    });
    &mut rows[index]
}
