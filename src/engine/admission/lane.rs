//! A class of traffic, with indexes over its queues so that no decision scans the services.

use std::collections::BTreeMap;

use super::blocker::{Blocked, Blocker, Stopwatch};
use super::budget::Budget;
use super::queue::{Need, Queue, Ticket};
use crate::engine::config::LaneConfig;
use crate::engine::table::{LaneId, ServiceId};
use crate::engine::time::Time;

type QueueIndex = BTreeMap<Ticket, ServiceId>;

pub struct Lane {
    pub name: String,
    pub rank: f64,
    pub yields: bool,
    pub mutations: bool,
    /// The lanes that its flights can move up to, nearest first.
    pub promotions: Vec<LaneId>,
    pub budget: Budget,
    /// Flights in its queues, those that hold a slot too.
    pub waiting: usize,
    /// By [`Need`], how long the lane's own limits have held flights back.
    pub stopwatches: [Stopwatch; 2],
    /// By [`Need`], the first ticket of each queue whose service would admit it now.
    ready: [QueueIndex; 2],
    /// The last ticket of each queue that takes up queue room.
    tails: QueueIndex,
}

impl Lane {
    pub fn new(config: LaneConfig, promotions: Vec<LaneId>) -> Self {
        let LaneConfig { name, limits, rank, yields, mutations, promotes_to: _ } = config;
        let (stopwatches, ready, tails) = Default::default();
        Self {
            name,
            rank,
            yields,
            mutations,
            promotions,
            budget: Budget::new(limits),
            waiting: 0,
            stopwatches,
            ready,
            tails,
        }
    }

    pub fn blocked(&self, now: Time, need: Need) -> Option<Blocked> {
        if need == Need::SlotAndTokens && !self.budget.has_slot(0) {
            return Some(Blocker::LaneSlot.until(Time::NEVER));
        }
        self.budget.bucket.wait(now, 0).map(|until| Blocker::LaneRate.until(until))
    }

    /// The best ticket with that need whose service would admit it.
    pub fn first_ready(&self, need: Need) -> Option<(Ticket, ServiceId)> {
        self.ready[need as usize].first_key_value().map(|(ticket, service)| (*ticket, *service))
    }

    /// The service whose queue ends with the lane's newest, least urgent flight.
    pub fn last_service(&self) -> Option<ServiceId> {
        self.tails.values().next_back().copied()
    }

    pub fn relist(&mut self, service: ServiceId, queue: &mut Queue, is_admitted: bool) {
        let first = if is_admitted { queue.flights.keys().next().copied() } else { None };
        move_listing(&mut self.ready[queue.need as usize], &mut queue.listed_first, first, service);
        if queue.need == Need::SlotAndTokens {
            move_listing(&mut self.tails, &mut queue.listed_last, queue.flights.keys().next_back().copied(), service);
        }
    }
}

fn move_listing(index: &mut QueueIndex, listed: &mut Option<Ticket>, ticket: Option<Ticket>, service: ServiceId) {
    if *listed == ticket {
        return;
    }
    if let Some(old) = std::mem::replace(listed, ticket) {
        index.remove(&old);
    }
    if let Some(ticket) = ticket {
        index.insert(ticket, service);
    }
}
