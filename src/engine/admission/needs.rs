//! All that one start takes, at one instant.

use smallvec::SmallVec;

use super::Admission;
use super::blocker::Blocker;
use super::budget::Charge;
use super::lane::Standing;
use super::learning::{Address, Party};
use super::permits::Lender;
use super::ticket::Ticket;
use crate::engine::table::{BudgetId, LaneId, ScopeId, ServiceId};
use crate::engine::time::Time;

/// What a call says that it costs the quota of that name.
pub type Cost = (Box<str>, u64);

/// What a flight is, as far as limits go.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    pub lane: Option<LaneId>,
    pub service: ServiceId,
    pub route: Option<BudgetId>,
    pub scope: ScopeId,
    /// For HTTP.
    pub address: Option<Address>,
    pub costs: &'a [Cost],
    /// Whether its lane only orders it.
    pub is_route_only: bool,
}

impl Demand<'_> {
    pub(super) fn cost_of(&self, quota: &str) -> u64 {
        self.costs.iter().find(|(name, _)| **name == *quota).map_or(1, |(_, cost)| *cost)
    }

    /// With its path.
    pub(super) fn party(&self) -> Option<(Party, u32)> {
        let Address { credentials, path } = self.address?;
        Some((Party { scope: self.scope, service: self.service, route: self.route, credentials }, path))
    }
}

/// Where a flight's slots are to come from. Of two ways that are open to it, it takes the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slots {
    /// It kept them from its last attempt.
    Kept,
    /// It waits for free ones. Only these flights take up room in a queue.
    Free,
    /// From an operation that is waiting for it.
    Borrowed,
}

#[derive(Clone, Debug)]
pub struct Needs {
    pub(super) standing: Standing,
    pub(super) slots: Slots,
    /// From the widest budget to the narrowest, except that the lane's is first.
    pub(super) charges: SmallVec<[Charge; 4]>,
}

impl Needs {
    pub fn budgets(&self) -> impl Iterator<Item = BudgetId> {
        self.charges.iter().map(|charge| charge.budget)
    }

    pub(super) fn with_slots_kept(&self) -> Self {
        let charges = self.charges.iter().map(|charge| Charge { needs_slot: false, ..*charge }).collect();
        Self { standing: self.standing, slots: Slots::Kept, charges }
    }
}

impl Admission {
    /// `None` for a flight that is outside all limits. One with a route and no lane answers to that route alone.
    #[inline]
    pub fn needs(&self, demand: &Demand) -> Option<Needs> {
        let mut charges = SmallVec::new();
        let lane = demand.lane.map(|lane| self.lane(lane));
        let Some(lane) = lane.filter(|_| !demand.is_route_only) else {
            let (stand_in, standing) = lane.map_or((self.no_lane, Standing::NO_LANE), |it| (it.stand_in, it.standing));
            charges.extend([stand_in, demand.route?].map(Charge::for_slot));
            return Some(Needs { standing, slots: Slots::Free, charges });
        };
        charges.push(Charge::for_slot(lane.budget));
        self.total.into_iter().for_each(|total| charges.push(Charge::for_slot(total)));
        if demand.service == self.services.none() {
            return Some(Needs { standing: lane.standing, slots: Slots::Free, charges });
        }
        let service = &self.services[demand.service];
        charges.push(Charge::for_slot(service.budget));
        for &budget in &service.quotas {
            let cost = self.budgets[budget].quota().map_or(1, |quota| demand.cost_of(&quota.name));
            // A call that costs it nothing must not stand in line behind one that waits for it.
            charges.extend((cost > 0).then_some(Charge { budget, cost, needs_slot: false, is_guess: false }));
        }
        demand.route.into_iter().for_each(|route| charges.push(Charge::for_slot(route)));
        if !self.learning.is_empty() {
            charges.extend(self.learned_charges(demand));
        }
        Some(Needs { standing: lane.standing, slots: Slots::Free, charges })
    }

    fn learned_charges(&self, demand: &Demand) -> impl Iterator<Item = Charge> {
        let counts = demand.party().into_iter().flat_map(|(party, path)| self.learning.counts_of(party, path));
        counts.filter_map(|(budget, is_guess)| {
            let count = self.budgets[budget].count().filter(|count| count.is_general || !is_guess)?;
            let cost = Some(demand.cost_of(count.name())).filter(|cost| *cost > 0)?;
            Some(Charge { budget, cost, needs_slot: false, is_guess })
        })
    }

    /// Whether a queued flight with these needs still has the learned counts and loans that it queued for.
    #[inline]
    pub fn is_up_to_date<'a>(&self, needs: &Needs, demand: impl FnOnce() -> Demand<'a>) -> bool {
        // A count takes no slot, and a loan stands in for one.
        if self.learning.is_empty() && needs.charges.iter().all(|charge| charge.needs_slot) {
            return true;
        }
        let is_learned = |charge: &&Charge| self.budgets.get(charge.budget).is_none_or(|it| it.count().is_some());
        let known = needs.charges.iter().filter(is_learned).copied();
        known.eq(self.learned_charges(&demand()))
    }

    /// A quota that could never pay for it.
    pub fn too_dear(&self, demand: &Demand) -> Option<BudgetId> {
        let quotas = self.services[demand.service].quotas.iter().copied();
        quotas
            .filter(|_| demand.lane.is_some())
            .find(|id| self.budgets[*id].quota().is_some_and(|quota| demand.cost_of(&quota.name) > quota.limit()))
    }

    /// The first thing that stops a new flight from starting; but a pause is named before all else. When nothing does,
    /// no queued flight can be ahead of it, provided that [`Admission::next`] has run dry at this `now`.
    #[inline]
    pub fn blocker(&self, now: Time, needs: &Needs, ticket: Ticket) -> Option<Blocker> {
        let mut first = None;
        for &charge in &needs.charges {
            let budget = &self.budgets[charge.budget];
            match budget.blocked(now, charge, needs.standing.yields, false).map(|blocked| blocked.by) {
                Some(Blocker::Pause) => return Some(Blocker::Pause),
                None if budget.is_weighted() => first = first.or(self.lines.held_back(charge, needs.standing, ticket)),
                blocker => first = first.or(blocker),
            }
        }
        first
    }

    /// The same start on the lender's slots, if that can happen now.
    pub fn borrow_now(&self, now: Time, needs: &Needs, ticket: Ticket, lender: &Lender) -> Option<Needs> {
        self.permits.borrowing(needs, lender, &self.budgets).filter(|needs| self.blocker(now, needs, ticket).is_none())
    }
}
