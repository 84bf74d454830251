//! Checks the bounds of the queues, and the statistics against the model's own figures.

use super::draw::SERVICES;
use super::limits::Limit;
use super::model::Model;
use super::schedule::Waiter;
use crate::engine::Full;
use crate::engine::admission::BreakerState;
use crate::engine::report::Stats;

impl Model {
    pub fn queued(&self, limit: Limit) -> usize {
        self.waiters().filter(|waiter| waiter.needs_slot && waiter.limits().any(|own| own == limit)).count()
    }

    /// How long each queue is that has a bound.
    pub fn queue_lengths(&self) -> Vec<(Limit, usize)> {
        let mut limits = Vec::from_iter(self.waiters().filter(|it| it.needs_slot).flat_map(|it| it.limits()));
        limits.retain(|limit| self.ledger.budget(*limit).is_some_and(|it| it.limits.max_queued < usize::MAX));
        limits.sort_unstable();
        limits.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect()
    }

    pub fn check_refusal(&self, waiter: &Waiter, full: Full) {
        assert_ne!(self.admits_newcomer(waiter), Some(true), "a call that could start was refused");
        let is_named = |limit: &Limit| {
            matches!(
                (limit, full),
                (Limit::Lane(_), Full::Lane(_))
                    | (Limit::Total, Full::Total)
                    | (Limit::Service(_), Full::Service(_))
                    | (Limit::Route(_), Full::Route(_))
            )
        };
        let limit = waiter.limits().find(is_named).expect("a call was refused by a queue that it does not need");
        assert!(self.queued(limit) >= self.ledger.budget(limit).unwrap().limits.max_queued, "{limit:?} had room");
    }

    /// A queue that is over its bound, after a retry or a lower limit, may stay so but not grow.
    pub fn check_queue_bounds(&self, before: &[(Limit, usize)]) {
        for (limit, length) in self.queue_lengths() {
            let before = before.iter().find(|queue| queue.0 == limit).map_or(0, |queue| queue.1);
            let bound = self.ledger.budget(limit).unwrap().limits.max_queued;
            assert!(length <= bound.max(before), "the queue of {limit:?} grew past its bound");
        }
    }

    pub fn check_stats(&self, stats: &Stats) {
        let load = |limit| self.ledger.budget(limit).map(|budget| (budget.running, self.queued(limit)));
        assert_eq!(stats.total.as_ref().map(|told| (told.running, told.queued)), load(Limit::Total));
        for (index, lane) in self.config.lanes.iter().enumerate() {
            let told = &stats.lanes[&*lane.name];
            assert_eq!(Some((told.running, told.queued)), load(Limit::Lane(index)));
        }
        for (number, name) in (1..).zip(SERVICES) {
            let (Some(told), service) = (stats.services.get(name), &self.ledger.services[number]) else { continue };
            assert_eq!(Some((told.running, told.queued)), load(Limit::Service(number)));
            assert_eq!(told.paused_for, (service.budget.paused_until - self.now).as_millis());
            assert_eq!(told.breaker.is_none_or(|state| state == BreakerState::Closed), service.breaker.is_closed());
            assert_eq!(told.breaker == Some(BreakerState::Open), service.breaker.is_open(self.now));
            for (name, quota) in service.quotas.iter().filter(|(name, _)| !told.quotas[&**name].learned) {
                assert_eq!(told.quotas[&**name].remaining, quota.limit.limit.saturating_sub(quota.spent(self.now)));
            }
        }
        assert!(
            stats.cache.entries <= self.config.cache.max_entries && stats.cache.bytes <= self.config.cache.max_bytes
        );
    }
}
