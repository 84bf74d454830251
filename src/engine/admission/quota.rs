//! At most so much in any span of time.
//!
//! A server counts a request at some moment between our start and its reply, in a window whose edges we cannot see.
//! Counting each start from the latest such moment, over a sliding window, is safe for every kind.

use super::blocker::Blocked;
use super::lease::Portion;
use super::window::Window;
pub use super::window::reserve_of;
use crate::engine::config::QuotaLimit;
use crate::engine::time::{Span, Time};

/// A request that has no reply yet is taken to have reached the server by then.
const LONGEST_WAY: Span = Span::millis(1_000);

pub struct Quota {
    pub name: Box<str>,
    limit: u64,
    spent: Window,
    /// With other processes, this one's part of it.
    portion: Option<Box<Portion>>,
}

impl Quota {
    pub fn new(name: &str, QuotaLimit { limit, per }: QuotaLimit) -> Self {
        Self { name: name.into(), limit, spent: Window::new(per), portion: None }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn set_limit(&mut self, QuotaLimit { limit, per }: QuotaLimit) {
        self.limit = limit;
        self.spent.set_span(per);
    }

    pub fn blocked(&self, now: Time, cost: u64, yields: bool) -> Option<Blocked> {
        (cost > 0).then(|| {
            let own = self.spent.blocked(now, self.limit, cost, yields);
            own.or_else(|| self.portion.as_ref()?.blocked(now, cost, yields, &self.spent))
        })?
    }

    /// Gives the moment from which it counts for now.
    pub fn spend(&mut self, now: Time, cost: u64) -> Time {
        self.spent.forget_aged(now);
        let from = self.spent.moment_for(now + LONGEST_WAY);
        self.spent.add(from, cost);
        self.portion.iter_mut().for_each(|portion| portion.spend(now, from, cost));
        from
    }

    /// The reply has begun, so the server has counted the request by now.
    pub fn note_reply(&mut self, now: Time, counts_from: Time, cost: u64) {
        if now < counts_from && self.spent.remove(counts_from, cost) {
            let from = self.spent.moment_for(now);
            self.spent.add(from, cost);
            self.portion.iter_mut().for_each(|portion| portion.redate(counts_from, from, cost));
        }
    }

    /// What remains for this process's own spending, and when more will.
    pub fn state(&self, now: Time) -> (u64, Span) {
        (self.limit.saturating_sub(self.spent.counted(now)), self.spent.next_release(now))
    }

    pub fn portion(&self) -> Option<&Portion> {
        self.portion.as_deref()
    }

    /// With all that this process has spent.
    pub(super) fn portion_mut(&mut self) -> Option<(&mut Portion, &Window)> {
        Some((self.portion.as_deref_mut()?, &self.spent))
    }

    /// Does nothing if it has a portion already.
    pub(super) fn lease(&mut self, make: impl FnOnce(QuotaLimit, &Window) -> Portion) {
        let limit = QuotaLimit { limit: self.limit, per: self.spent.span() };
        self.portion.get_or_insert_with(|| Box::new(make(limit, &self.spent)));
    }

    pub(super) fn end_lease(&mut self) {
        self.portion = None;
    }

    pub(super) fn ration(&mut self, now: Time, processes: u64) {
        let limit = QuotaLimit { limit: self.limit, per: self.spent.span() };
        self.portion.iter_mut().for_each(|portion| portion.ration(now, processes, limit, &self.spent));
    }
}
