//! At most so much in any span of time.
//!
//! A server counts a request at some moment between our start and its reply, in a window whose edges we cannot see.
//! Counting each start from the latest such moment, over a sliding window, is safe for every kind.

use std::collections::BTreeMap;

use super::blocker::{Blocked, Blocker};
use crate::engine::config::QuotaLimit;
use crate::engine::time::{Span, Time};

/// A request that has no reply yet is taken to have reached the server by then.
const LONGEST_WAY: Span = Span::millis(1_000);
/// Past this many moments, starts are lumped together, each a thousandth of the span later at most.
const MOMENTS_KEPT: usize = 4_096;

/// What lanes that yield leave of a quota for clicks.
pub fn reserve_of(limit: u64) -> u64 {
    limit / 10
}

pub struct Quota {
    pub name: Box<str>,
    limit: QuotaLimit,
    /// What was spent, by the moment from which it counts.
    spent: BTreeMap<Time, u64>,
    total: u64,
}

impl Quota {
    pub fn new(name: &str, limit: QuotaLimit) -> Self {
        Self { name: name.into(), limit, spent: BTreeMap::new(), total: 0 }
    }

    pub fn limit(&self) -> u64 {
        self.limit.limit
    }

    pub fn set_limit(&mut self, limit: QuotaLimit) {
        self.limit = limit;
    }

    /// The first moment at which no more than `most` is spent, unless that is past.
    fn falls_to(&self, now: Time, most: u64) -> Option<Time> {
        let mut excess = self.total.checked_sub(most).filter(|excess| *excess > 0)?;
        let (last, _) = self.spent.iter().find(|(_, cost)| {
            excess = excess.saturating_sub(**cost);
            excess == 0
        })?;
        Some(*last + self.limit.per).filter(|at| *at > now)
    }

    pub fn blocked(&self, now: Time, cost: u64, yields: bool) -> Option<Blocked> {
        // A limit may have been lowered since the call came.
        let room = self.limit().saturating_sub(cost);
        let short_of = |most, by: Blocker| self.falls_to(now, most).map(|until| by.until(until));
        // With nothing spent a start is never short, so the reserve is waived then.
        (cost > 0).then(|| {
            short_of(room, Blocker::Quota).or_else(|| {
                yields.then(|| short_of(room.saturating_sub(reserve_of(self.limit())), Blocker::Reserve))?
            })
        })?
    }

    /// Gives the moment from which it counts for now.
    pub fn spend(&mut self, now: Time, cost: u64) -> Time {
        while let Some(oldest) = self.spent.first_entry().filter(|oldest| *oldest.key() + self.limit.per <= now) {
            self.total -= oldest.remove();
        }
        self.add(now + LONGEST_WAY, cost)
    }

    fn add(&mut self, from: Time, cost: u64) -> Time {
        let grain = if self.spent.len() < MOMENTS_KEPT { 1 } else { (self.limit.per.0 / 1_000).max(1_000) };
        let from = Time(from.0.checked_next_multiple_of(grain).unwrap_or(from.0));
        if cost > 0 {
            *self.spent.entry(from).or_default() += cost;
            self.total += cost;
        }
        from
    }

    /// The reply has begun, so the server has counted the request by now.
    pub fn note_reply(&mut self, now: Time, counts_from: Time, cost: u64) {
        let Some(spent) = self.spent.get_mut(&counts_from).filter(|_| now < counts_from && cost > 0) else { return };
        *spent -= cost;
        self.total -= cost;
        if *spent == 0 {
            self.spent.remove(&counts_from);
        }
        self.add(now, cost);
    }

    /// What remains, and when more will.
    pub fn state(&self, now: Time) -> (u64, Span) {
        let counted = || self.spent.iter().skip_while(|(from, _)| **from + self.limit.per <= now);
        let next = counted().next().map_or(now, |(from, _)| *from + self.limit.per);
        (self.limit().saturating_sub(counted().map(|(_, cost)| cost).sum()), next - now)
    }
}
