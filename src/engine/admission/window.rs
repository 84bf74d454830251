//! Amounts that each count for one span of time, from a moment of their own.

use std::collections::BTreeMap;

use super::blocker::{Blocked, Blocker};
use crate::engine::time::{Span, Time};

/// Past this many moments, starts are lumped together, each a thousandth of the span later at most.
const MOMENTS_KEPT: usize = 4_096;

/// What lanes that yield leave of a quota for clicks.
pub fn reserve_of(limit: u64) -> u64 {
    limit / 10
}

#[derive(Clone)]
pub struct Window {
    span: Span,
    /// By the moment from which it counts.
    spent: BTreeMap<Time, u64>,
    total: u64,
}

impl Window {
    pub fn new(span: Span) -> Self {
        Self { span, spent: BTreeMap::new(), total: 0 }
    }

    pub fn span(&self) -> Span {
        self.span
    }

    pub fn set_span(&mut self, span: Span) {
        self.span = span;
    }

    /// The first moment at which no more than `most` is spent, unless that is past.
    pub fn falls_to(&self, now: Time, most: u64) -> Option<Time> {
        let mut excess = self.total.checked_sub(most).filter(|excess| *excess > 0)?;
        let (last, _) = self.spent.iter().find(|(_, cost)| {
            excess = excess.saturating_sub(**cost);
            excess == 0
        })?;
        Some(*last + self.span).filter(|at| *at > now)
    }

    pub fn blocked(&self, now: Time, limit: u64, cost: u64, yields: bool) -> Option<Blocked> {
        // A limit may have been lowered since the call came.
        let room = limit.saturating_sub(cost);
        let short_of = |most, by: Blocker| self.falls_to(now, most).map(|until| by.until(until));
        // With nothing spent a start is never short, so the reserve is waived then.
        short_of(room, Blocker::Quota)
            .or_else(|| yields.then(|| short_of(room.saturating_sub(reserve_of(limit)), Blocker::Reserve))?)
    }

    /// The moment under which something that counts from `from` is kept.
    pub fn moment_for(&self, from: Time) -> Time {
        let grain = if self.spent.len() < MOMENTS_KEPT { 1 } else { (self.span.0 / 1_000).max(1_000) };
        Time(from.0.checked_next_multiple_of(grain).unwrap_or(from.0))
    }

    pub fn add(&mut self, from: Time, cost: u64) {
        if cost > 0 {
            *self.spent.entry(from).or_default() += cost;
            self.total += cost;
        }
    }

    /// Says whether it was there.
    pub fn remove(&mut self, from: Time, cost: u64) -> bool {
        let Some(spent) = self.spent.get_mut(&from).filter(|spent| **spent >= cost) else { return false };
        *spent -= cost;
        self.total -= cost;
        if *spent == 0 {
            self.spent.remove(&from);
        }
        true
    }

    pub fn forget_aged(&mut self, now: Time) {
        while let Some(oldest) = self.spent.first_entry().filter(|oldest| *oldest.key() + self.span <= now) {
            self.total -= oldest.remove();
        }
    }

    /// Takes out what still counts, from moments up to `until`.
    pub fn take_until(&mut self, now: Time, until: Time) -> Vec<(Time, u64)> {
        self.forget_aged(now);
        let taken = Vec::from_iter(self.spent.extract_if(..=until, |_, _| true));
        self.total -= taken.iter().map(|(_, cost)| cost).sum::<u64>();
        taken
    }

    pub fn counted(&self, now: Time) -> u64 {
        let aged = self.spent.iter().take_while(|(from, _)| **from + self.span <= now);
        self.total - aged.map(|(_, cost)| cost).sum::<u64>()
    }

    /// How long until something stops counting.
    pub fn next_release(&self, now: Time) -> Span {
        self.spent.keys().map(|from| *from + self.span).find(|end| *end > now).map_or(Span::ZERO, |end| end - now)
    }
}
