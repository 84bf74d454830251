//! The flights that wait for the same budgets.

use std::collections::{BTreeMap, BTreeSet};

use super::blocker::{Blocked, Blocker, Stopwatch};
use super::budget::{Budgets, Charge};
use super::lane::Standing;
use super::needs::Slots;
use super::ticket::Ticket;
use crate::engine::table::{FlightId, LineId};
use crate::engine::time::{Span, Time};

/// How long a lane may be passed over at a budget before it gets the next start there.
const STARVATION: Span = Span::millis(2_000);

/// Branches of a line, each under one ticket.
pub type Branches = BTreeSet<(Ticket, LineId)>;

/// A line waits for one budget, and feeds into the line for the budget before that one.
pub struct Line {
    pub standing: Standing,
    pub slots: Slots,
    pub charge: Charge,
    pub parent: Option<LineId>,
    /// Those for which this is the last budget.
    pub flights: BTreeMap<Ticket, FlightId>,
    /// How many flights are here or in a branch.
    pub waiting: usize,
    /// The branches that are not parked, by their first tickets.
    pub firsts: Branches,
    /// All branches, by their last tickets.
    pub lasts: Branches,
    /// The tickets under which its parent lists it.
    pub listed_first: Option<Ticket>,
    pub listed_last: Option<Ticket>,
    /// Whether its budget would refuse it, as of the last review.
    pub is_parked: bool,
    /// When another lane first got a start at its budget that this one could have used.
    pub passed_over_at: Option<Time>,
    pub stopwatch: Stopwatch,
}

impl Line {
    pub fn new(standing: Standing, slots: Slots, charge: Charge, parent: Option<LineId>) -> Self {
        Self {
            standing,
            slots,
            charge,
            parent,
            flights: BTreeMap::new(),
            waiting: 0,
            firsts: Branches::new(),
            lasts: Branches::new(),
            listed_first: None,
            listed_last: None,
            is_parked: true,
            passed_over_at: None,
            stopwatch: Stopwatch::default(),
        }
    }

    /// The best ticket that this line's budget and all after it would admit.
    pub fn first(&self) -> Option<Ticket> {
        let (own, branch) = (self.flights.keys().next(), self.firsts.first().map(|(ticket, _)| ticket));
        own.into_iter().chain(branch).min().copied().filter(|_| !self.is_parked)
    }

    pub fn last(&self) -> Option<Ticket> {
        self.flights.keys().next_back().max(self.lasts.last().map(|(ticket, _)| ticket)).copied()
    }

    pub fn starves_at(&self) -> Time {
        self.passed_over_at.map_or(Time::NEVER, |at| at + STARVATION)
    }

    /// A lane that is starving may use the reserve.
    pub fn blocked(&self, now: Time, budgets: &Budgets) -> Option<Blocked> {
        // A loan that has ended leaves no budget behind.
        let Some(budget) = budgets.get(self.charge.budget) else { return Some(Blocker::LaneSlot.until(Time::NEVER)) };
        let Blocked { by, until } =
            budget.blocked(now, self.charge, self.standing.yields && now < self.starves_at())?;
        Some(by.until(if by == Blocker::Reserve { until.min(self.starves_at()) } else { until }))
    }
}
