//! Every reason that has held a queued flight, for a host that asked with `onQueue`.
//!
//! Only a start or a pause makes a budget short. So each budget lists the flights that have yet to see each of its
//! shortages, and no start has to look through the queue.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

use crate::engine::admission::{Admission, Owner, Shortage};
use crate::engine::table::{BudgetId, FlightId, Id};
use crate::engine::time::Time;

/// In the order in which reasons that are seen together are told, and for each budget in that of [`Shortage`].
const REASONS: [&str; 10] = [
    "pool-concurrency",
    "lane-concurrency",
    "lane-rate",
    "lane-cooldown",
    "service-concurrency",
    "service-rate",
    "service-cooldown",
    "route-concurrency",
    "route-rate",
    "route-cooldown",
];

#[derive(Debug, Serialize)]
pub struct QueueNotice {
    #[serde(flatten)]
    pub event: QueueEvent,
    pub lane: String,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum QueueEvent {
    Enter { queue_length: usize, lane_queued: usize, service_queued: usize, lane_active: usize, service_active: usize },
    Start { queue_wait_ms: f64, queue_length: usize, blocked_by: String },
    Cancel { queue_wait_ms: f64, blocked_by: String },
}

struct Wait {
    since: Time,
    budgets: SmallVec<[BudgetId; 4]>,
    /// For each of the [`REASONS`], the round in which it was first seen.
    seen_in: [Option<u64>; REASONS.len()],
}

#[derive(Default)]
pub struct Waits {
    waits: HashMap<FlightId, Wait>,
    unseen: BTreeSet<(BudgetId, Shortage, FlightId)>,
    round: u64,
}

impl Waits {
    pub fn begin(&mut self, now: Time, id: FlightId) {
        self.waits.insert(id, Wait { since: now, budgets: SmallVec::new(), seen_in: Default::default() });
    }

    /// Says which budgets the flight waits for from now on. Does nothing unless its wait has begun.
    pub fn watch(&mut self, id: FlightId, budgets: impl Iterator<Item = BudgetId>) {
        let Some(wait) = self.waits.get_mut(&id) else { return };
        let entries = |budget| Shortage::ALL.map(|shortage| (budget, shortage, id));
        wait.budgets.drain(..).flat_map(entries).for_each(|entry| _ = self.unseen.remove(&entry));
        wait.budgets.extend(budgets);
        self.unseen.extend(wait.budgets.iter().copied().flat_map(entries));
    }

    /// Notes what the budgets are short of, for all who wait for them.
    pub fn look(&mut self, now: Time, budgets: impl Iterator<Item = BudgetId>, admission: &Admission) {
        if self.unseen.is_empty() {
            return;
        }
        for id in budgets {
            let budget = admission.budget(id);
            for shortage in Shortage::ALL.into_iter().filter(|shortage| budget.is_short_of(now, *shortage)) {
                let reason = match budget.owner() {
                    Owner::Total | Owner::Other => 0,
                    Owner::Lane(_) => 1 + shortage as usize,
                    Owner::Service(_) => 4 + shortage as usize,
                    Owner::Route(_) => 7 + shortage as usize,
                };
                let all = (id, shortage, FlightId::FIRST)..=(id, shortage, FlightId::LAST);
                for (.., flight) in self.unseen.extract_if(all, |_| true) {
                    self.waits.entry(flight).and_modify(|wait| _ = wait.seen_in[reason].get_or_insert(self.round));
                }
            }
        }
    }

    /// What is seen from now on was not seen together with what came before.
    #[inline]
    pub fn end_round(&mut self) {
        self.round += 1;
    }

    /// Gives how many milliseconds the flight waited, and for what.
    pub fn end(&mut self, now: Time, id: FlightId) -> Option<(f64, String)> {
        (!self.waits.is_empty()).then(|| self.watch(id, std::iter::empty()))?;
        let Wait { since, seen_in, .. } = self.waits.remove(&id)?;
        let mut seen = Vec::from_iter(seen_in.into_iter().zip(REASONS).filter(|(round, _)| round.is_some()));
        seen.sort_by_key(|(round, _)| *round);
        Some(((now - since).as_millis(), Vec::from_iter(seen.into_iter().map(|(_, reason)| reason)).join(",")))
    }
}
