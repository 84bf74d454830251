//! Who starts next.
//!
//! A start [`needs`] a slot and tokens from each of a list of [`budget`]s, and takes them all at one instant. Until
//! then its flight has a [`Place`] in the [`lines`]. Afterwards it has a [`Permit`] for its slots. Neither can be
//! copied, so each has one owner, who gives it back once.

mod blocker;
mod breaker;
mod bucket;
mod budget;
mod controls;
mod count;
mod lane;
mod learning;
pub mod lease;
mod line;
mod lines;
mod needs;
mod overflow;
mod pacer;
mod permits;
mod quota;
mod routes;
mod services;
mod spending;
mod ticket;
mod window;

use std::collections::BTreeMap;

use foldhash::HashMap;

pub use self::blocker::{Blocker, Totals};
pub use self::breaker::BreakerState;
use self::budget::Budgets;
pub use self::budget::{Budget, Owner, Shortage};
pub use self::controls::Health;
pub use self::count::Allowance;
use self::lane::{Lane, Standing};
pub use self::learning::Address;
use self::learning::Learning;
use self::lines::Lines;
use self::needs::Slots;
pub use self::needs::{Cost, Demand, Needs};
use self::overflow::Overflow;
pub use self::overflow::{Displaced, Full};
use self::permits::Permits;
pub use self::permits::{Lender, Permit};
use self::routes::Routes;
use self::services::Services;
use self::spending::Spending;
pub use self::ticket::{Priority, Ticket};
use super::config::{ALL_SERVICES, Config, ConfigError, LaneConfig, Limits, Rules, ServicePatch, TOTAL_RESERVE};
use super::table::{BudgetId, FlightId, LaneId, LineId, ScopeId, ServiceId};
use super::time::Time;

/// A flight's place in line, until it goes to [`Admission::dequeue`].
#[must_use]
#[derive(Debug)]
pub struct Place {
    line: LineId,
    ticket: Ticket,
}

impl Place {
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }
}

pub struct Admission {
    lanes: Vec<Lane>,
    /// The budget, with no limits, that stands in for a lane when a flight has only a route.
    no_lane: BudgetId,
    total: Option<BudgetId>,
    services: Services,
    routes: Routes,
    learning: Learning,
    budgets: Budgets,
    lines: Lines,
    permits: Permits,
    /// The slots that flights keep between attempts. They are kept here, since a pause takes them away.
    /// Each has its flight's route.
    resting: HashMap<ServiceId, BTreeMap<FlightId, (Permit, Option<BudgetId>)>>,
    /// The lines in which queued flights also wait for loans.
    borrowers: HashMap<FlightId, Vec<LineId>>,
    spending: HashMap<FlightId, Spending>,
}

impl Admission {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let mut budgets = Budgets::default();
        let lanes =
            (0..).map(LaneId).zip(&config.lanes).zip(config.promotions()?).map(|((lane, given), promotions)| {
                let LaneConfig { rank, yields, mutations, limits, .. } = *given;
                let budget = budgets.insert(Budget::new(Owner::Lane(lane), limits, 0));
                Lane {
                    name: given.name.clone(),
                    standing: Standing { lane, rank, yields, mutations },
                    promotions,
                    budget,
                    stand_in: budgets.insert(Budget::new(Owner::Other, Limits::NONE, 0)),
                }
            });
        let lanes = lanes.collect();
        let services = Services::new(config, &mut budgets);
        let no_lane = budgets.insert(Budget::new(Owner::Other, Limits::NONE, 0));
        let total = config.total.map(|limits| budgets.insert(Budget::new(Owner::Total, limits, TOTAL_RESERVE)));
        let (routes, learning, lines, permits, resting, borrowers, spending) = Default::default();
        let mut admission = Self {
            lanes,
            no_lane,
            total,
            services,
            routes,
            learning,
            budgets,
            lines,
            permits,
            resting,
            borrowers,
            spending,
        };
        if config.rules == Rules::DropIn {
            // So that it is never forgotten.
            admission.configure_service(Time::ZERO, ALL_SERVICES, &ServicePatch::default());
        }
        Ok(admission)
    }

    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    pub fn lane(&self, lane: LaneId) -> &Lane {
        &self.lanes[lane.index()]
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn budget(&self, id: BudgetId) -> &Budget {
        &self.budgets[id]
    }

    /// The service of that name, made from the defaults if it is new.
    pub fn service_named(&mut self, now: Time, name: &[u8]) -> ServiceId {
        self.services.named(now, name, &mut self.budgets)
    }

    pub fn service_of_account(&mut self, now: Time, service: ServiceId, account: &[u8]) -> ServiceId {
        self.services.of_account(now, service, account, &mut self.budgets)
    }

    /// The route of that name, made if it is new.
    pub fn route_named(&mut self, now: Time, service: ServiceId, scope: ScopeId, name: &[u8]) -> BudgetId {
        self.routes.find(service, scope, name).unwrap_or_else(|| {
            let config = &self.services[service].config;
            let budget = Budget::new(Owner::Route(service), config.route(name), 0).learning(config.learns);
            let (route, forgotten) = self.routes.add(now, service, name, budget, &mut self.budgets);
            self.services.count_users(service, 1);
            forgotten.into_iter().for_each(|service| self.services.count_users(service, -1));
            route
        })
    }

    /// A service or a route with flights is never forgotten.
    #[inline]
    pub fn count_flights(&mut self, service: ServiceId, route: Option<BudgetId>, change: isize) {
        self.services.count_users(service, change);
        route.into_iter().for_each(|route| self.routes.count_flights(route, change));
    }

    pub fn total(&self) -> Option<BudgetId> {
        self.total
    }

    /// Each with its service, which may have been forgotten.
    pub fn learned_counts(&self) -> impl Iterator<Item = (ServiceId, BudgetId)> {
        self.learning.all()
    }

    /// The flights that hold slots.
    pub fn holders(&self) -> impl Iterator<Item = FlightId> {
        self.permits.holders()
    }

    /// The holders that have been asked to lend their slots.
    pub fn lenders(&self) -> impl Iterator<Item = FlightId> {
        self.permits.lenders()
    }

    /// With no service, at all of them.
    pub fn queued_at(&self, service: Option<ServiceId>) -> Vec<FlightId> {
        let mut flights = self.lines.flights_at(service.map(|service| self.services[service].budget));
        flights.sort_unstable();
        flights.dedup();
        flights
    }

    pub fn resting_at(&self, service: ServiceId) -> impl Iterator<Item = FlightId> {
        self.resting.get(&service).into_iter().flat_map(BTreeMap::keys).copied()
    }

    pub fn find_room(&self, needs: &Needs, ticket: Ticket) -> Result<Displaced, Full> {
        Overflow { lines: &self.lines, budgets: &self.budgets, needs, ticket }.find_room(needs.charges.len())
    }

    /// For a flight that comes from another lane, and so has its place in all other queues already.
    pub fn find_room_in_lane(&self, needs: &Needs, ticket: Ticket) -> Result<Displaced, Full> {
        Overflow { lines: &self.lines, budgets: &self.budgets, needs, ticket }.find_room(1)
    }

    pub fn enqueue(&mut self, flight: FlightId, service: ServiceId, needs: &Needs, ticket: Ticket) -> Place {
        let kept = self.is_resting(flight, service).then(|| needs.with_slots_kept());
        let line = self
            .lines
            .add(kept.as_ref().unwrap_or(needs), ticket, flight, &self.budgets)
            .expect("a flight has one place");
        self.count_queued(line, 1);
        Place { line, ticket }
    }

    pub fn dequeue(&mut self, flight: FlightId, Place { line, ticket }: Place) {
        self.count_queued(line, -1);
        self.lines.remove(line, ticket, flight);
        if !self.borrowers.is_empty() {
            self.borrowers
                .remove(&flight)
                .into_iter()
                .flatten()
                .for_each(|line| self.lines.remove(line, ticket, flight));
        }
    }

    pub fn change_ticket(&mut self, flight: FlightId, place: &mut Place, ticket: Ticket) {
        let old = std::mem::replace(&mut place.ticket, ticket);
        for line in self.borrowers.get(&flight).into_iter().flatten().chain([&place.line]) {
            self.lines.change_ticket(*line, flight, old, ticket);
        }
    }

    #[inline]
    fn count_queued(&mut self, line: LineId, change: isize) {
        for line in self.lines.path(line).filter(|line| line.slots == Slots::Free && line.weighing.is_none()) {
            self.budgets[line.charge.budget].count_queued(change);
        }
    }

    /// A quick check, since most inputs change nothing for the queued.
    #[inline]
    pub fn may_start_any(&self, now: Time) -> bool {
        self.lines.may_start_any(now)
    }

    /// The queued flight that should start now, and what it is to take.
    #[inline]
    pub fn next(&mut self, now: Time) -> Option<(FlightId, Needs)> {
        self.lines.next(now, &self.budgets).map(|(flight, line)| (flight, self.lines.needs(line, flight)))
    }

    /// When time alone may next allow a start. True once [`Admission::next`] has run dry.
    pub fn next_deadline(&self) -> Time {
        self.lines.next_opening().min(self.next_lease_due())
    }

    /// How long each blocker has held back the line of this place.
    pub fn blocked_totals(&self, now: Time, place: &Place) -> Totals {
        self.lines.blocked_totals(now, place.line)
    }

    /// Takes the slots whether or not they are free, or hands back those that the flight kept.
    #[inline]
    pub fn take_slots(&mut self, flight: FlightId, service: ServiceId, needs: &Needs) -> Permit {
        let kept = self.stop_resting(flight, service);
        kept.unwrap_or_else(|| self.permits.take(flight, needs, &mut self.budgets, &mut self.lines))
    }

    #[inline]
    pub fn release(&mut self, permit: Permit) {
        self.permits.release(permit, &mut self.budgets, &mut self.lines);
    }

    /// Keeps the slots for the flight's next attempt.
    pub fn rest(&mut self, flight: FlightId, service: ServiceId, route: Option<BudgetId>, permit: Permit) {
        self.resting.entry(service).or_default().insert(flight, (permit, route));
        route.inspect(|route| self.routes.note_rest(*route, flight, true));
    }

    pub fn is_resting(&self, flight: FlightId, service: ServiceId) -> bool {
        !self.resting.is_empty() && self.resting.get(&service).is_some_and(|flights| flights.contains_key(&flight))
    }

    #[inline]
    pub fn stop_resting(&mut self, flight: FlightId, service: ServiceId) -> Option<Permit> {
        let flights = (!self.resting.is_empty()).then(|| self.resting.get_mut(&service))??;
        let (permit, route) = flights.remove(&flight)?;
        route.inspect(|route| self.routes.note_rest(*route, flight, false));
        if flights.is_empty() {
            self.resting.remove(&service);
        }
        Some(permit)
    }

    /// Offers the permit's slots to the flights that its holder waits for.
    pub fn lend(&mut self, permit: &Permit) -> Lender {
        self.permits.lend(permit, &mut self.budgets)
    }

    pub fn has_offers(&self, lender: &Lender) -> bool {
        self.permits.has_offers(lender)
    }

    /// Lets a queued flight wait for the lender's slots as well as for free ones.
    pub fn queue_for_loan(&mut self, flight: FlightId, place: &Place, lender: &Lender) {
        if self.lines.takes_room(place.line)
            && let Some(needs) = self.permits.borrowing(&self.lines.needs(place.line, flight), lender, &self.budgets)
            && let Some(line) = self.lines.add(&needs, place.ticket, flight, &self.budgets)
        {
            self.borrowers.entry(flight).or_default().push(line);
        }
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.lines.is_empty()
            && self.permits.is_empty()
            && self.resting.is_empty()
            && self.borrowers.is_empty()
            && self.spending.is_empty()
            && self.routes.is_idle()
            && self.services.iter().all(|(id, service)| service.users == self.routes.of(Some(id)).len())
            && self.budgets.iter().all(|(_, budget)| budget.running() + budget.queued() == 0)
    }
}
