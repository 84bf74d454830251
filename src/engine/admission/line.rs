//! The flights that wait for the same budgets.

use super::blocker::{Blocked, Blocker, Stopwatch};
use super::budget::{Budgets, Charge};
use super::lane::Standing;
use super::needs::Slots;
use super::ticket::Ticket;
use crate::engine::queue::Queue;
use crate::engine::table::{FlightId, LineId};
use crate::engine::time::{Span, Time};

/// How long a lane may be passed over at a budget before it gets the next start there.
const STARVATION: Span = Span::millis(2_000);

/// Branches of a line, each under one ticket.
pub type Branches = Queue<Ticket, LineId>;

/// Such a line goes by what its first flight costs.
#[derive(Default)]
pub struct Weighing {
    /// Whose cost is in the line's charge.
    pub ticket: Option<Ticket>,
    /// What that flight is short of.
    pub shortage: Option<Blocker>,
}

/// A line waits for one budget, and feeds into the line for the budget before that one.
pub struct Line {
    pub standing: Standing,
    pub slots: Slots,
    pub charge: Charge,
    pub parent: Option<LineId>,
    /// Those for which this is the last budget.
    pub flights: Queue<Ticket, FlightId>,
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
    /// For a budget that starts cost different amounts.
    pub weighing: Option<Weighing>,
}

impl Line {
    pub fn new(standing: Standing, slots: Slots, charge: Charge, parent: Option<LineId>, is_weighted: bool) -> Self {
        Self {
            standing,
            slots,
            charge,
            parent,
            flights: Queue::default(),
            waiting: 0,
            firsts: Branches::default(),
            lasts: Branches::default(),
            listed_first: None,
            listed_last: None,
            is_parked: true,
            passed_over_at: None,
            stopwatch: Stopwatch::default(),
            weighing: is_weighted.then(Weighing::default),
        }
    }

    /// The best ticket that all the budgets after this one would admit.
    #[inline]
    pub fn front(&self) -> Option<Ticket> {
        let (own, branch) = (self.flights.first().map(|it| it.0), self.firsts.first().map(|it| it.0));
        own.zip(branch).map(|(own, branch)| own.min(branch)).or(own).or(branch)
    }

    /// The same, if this one would too.
    pub fn first(&self) -> Option<Ticket> {
        if self.is_parked { None } else { self.front() }
    }

    /// A weighted line has looked at the cost of its first flight only, and so answers for no other.
    pub fn admits(&self, ticket: Ticket) -> bool {
        !self.is_parked && self.weighing.as_ref().is_none_or(|weighing| weighing.ticket == Some(ticket))
    }

    pub fn last(&self) -> Option<Ticket> {
        self.flights.last().map(|it| it.0).max(self.lasts.last().map(|it| it.0))
    }

    pub fn starves_at(&self) -> Time {
        self.passed_over_at.map_or(Time::NEVER, |at| at + STARVATION)
    }

    pub fn blocked(&self, now: Time, budgets: &Budgets) -> Option<Blocked> {
        // When a loan has ended or a count is forgotten, its flights come to the front and are put in line afresh.
        let budget = budgets.get(self.charge.budget)?;
        let starves_at = self.starves_at();
        let Blocked { by, until } = budget.blocked(now, self.charge, self.standing.yields, starves_at <= now)?;
        Some(by.until(if by == Blocker::Reserve && now < starves_at { until.min(starves_at) } else { until }))
    }

    /// Whether its first flight, while it waits for this budget, keeps back a later one there. Otherwise cheap calls
    /// could starve a dear one. One that is short only of the reserve keeps back only others that yield.
    pub fn holds_back(&self, charge: Charge, standing: Standing, ticket: Ticket) -> Option<Blocker> {
        let Weighing { ticket: Some(own), shortage: Some(shortage) } = *self.weighing.as_ref()? else { return None };
        let is_ahead = (self.standing.rank, own) < (standing.rank, ticket);
        let is_rival =
            self.charge.is_like(charge) && charge.cost > 0 && (standing.yields || shortage != Blocker::Reserve);
        (is_ahead && is_rival).then_some(shortage)
    }
}
