//! Who starts next.
//!
//! A start [`needs`] a slot and tokens from each of a list of [`budget`]s, and takes them all at one instant. Until
//! then its flight has a [`Place`] in the [`lines`]. Afterwards it has a [`Permit`] for its slots. Neither can be
//! copied, so each has one owner, who gives it back once.

mod blocker;
mod bucket;
mod budget;
mod lane;
mod line;
mod lines;
mod needs;
mod overflow;
mod permits;
mod services;
mod ticket;

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::smallvec;

pub use self::blocker::{Blocker, Totals};
pub use self::budget::{Budget, Owner};
use self::budget::{Budgets, Charge};
use self::lane::{Lane, Standing};
use self::lines::Lines;
pub use self::needs::Needs;
use self::needs::Slots;
use self::overflow::Overflow;
pub use self::overflow::{Displaced, Full};
use self::permits::Permits;
pub use self::permits::{Lender, Permit};
use self::services::Services;
pub use self::ticket::{Priority, Ticket};
use super::config::{Config, ConfigError, LaneConfig, LimitsPatch};
use super::table::{BudgetId, FlightId, LaneId, LineId, ServiceId};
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
    services: Services,
    budgets: Budgets,
    lines: Lines,
    permits: Permits,
    /// The slots that flights keep between attempts. They are kept here, since a pause takes them away.
    resting: HashMap<ServiceId, BTreeMap<FlightId, Permit>>,
    /// The lines in which queued flights also wait for loans.
    borrowers: HashMap<FlightId, Vec<LineId>>,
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
                }
            });
        let lanes = lanes.collect();
        let services = Services::new(config, &mut budgets);
        let (lines, permits, resting, borrowers) = Default::default();
        Ok(Self { lanes, services, budgets, lines, permits, resting, borrowers })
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

    /// A service with flights is never forgotten.
    pub fn count_flights(&mut self, service: ServiceId, change: isize) {
        self.services.count_flights(service, change);
    }

    #[inline]
    pub fn needs(&self, lane: LaneId, service: ServiceId) -> Needs {
        let lane = self.lane(lane);
        let [in_lane, at_service] =
            [lane.budget, self.services[service].budget].map(|budget| Charge { budget, cost: 1, needs_slot: true });
        Needs { standing: lane.standing, slots: Slots::Free, charges: smallvec![in_lane, at_service] }
    }

    /// What stops a new flight from starting. When nothing does, no queued flight can be ahead of it, provided that
    /// [`Admission::next`] has run dry at this `now`.
    #[inline]
    pub fn blocker(&self, now: Time, needs: &Needs) -> Option<Blocker> {
        needs.blocker(now, &self.budgets)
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
        let line = self.lines.add(kept.as_ref().unwrap_or(needs), ticket, flight).expect("a flight has one place");
        self.count_queued(line, 1);
        Place { line, ticket }
    }

    pub fn dequeue(&mut self, flight: FlightId, Place { line, ticket }: Place) {
        self.count_queued(line, -1);
        self.lines.remove(line, ticket);
        if !self.borrowers.is_empty() {
            self.borrowers.remove(&flight).into_iter().flatten().for_each(|line| self.lines.remove(line, ticket));
        }
    }

    pub fn change_ticket(&mut self, flight: FlightId, place: &mut Place, ticket: Ticket) {
        let old = std::mem::replace(&mut place.ticket, ticket);
        for line in self.borrowers.get(&flight).into_iter().flatten().chain([&place.line]) {
            self.lines.change_ticket(*line, old, ticket);
        }
    }

    fn count_queued(&mut self, line: LineId, change: isize) {
        if self.lines.takes_room(line) {
            self.lines.path(line).for_each(|line| self.budgets[line.charge.budget].count_queued(change));
        }
    }

    /// The queued flight that should start now, and what it is to take.
    #[inline]
    pub fn next(&mut self, now: Time) -> Option<(FlightId, Needs)> {
        self.lines.next(now, &self.budgets).map(|(flight, line)| (flight, self.lines.needs(line)))
    }

    /// When time alone may next allow a start. True once [`Admission::next`] has run dry.
    pub fn next_deadline(&self) -> Time {
        self.lines.next_opening()
    }

    /// How long each blocker has held back the line of this place.
    pub fn blocked_totals(&self, now: Time, place: &Place) -> Totals {
        self.lines.blocked_totals(now, place.line)
    }

    /// Takes the slots whether or not they are free, or hands back those that the flight kept.
    #[inline]
    pub fn take_slots(&mut self, flight: FlightId, service: ServiceId, needs: &Needs) -> Permit {
        let kept = self.stop_resting(flight, service);
        kept.unwrap_or_else(|| self.permits.take(needs, &mut self.budgets, &mut self.lines))
    }

    #[inline]
    pub fn spend_tokens(&mut self, now: Time, needs: &Needs) {
        for charge in &needs.charges {
            self.budgets[charge.budget].spend(now, charge.cost);
            self.lines.note_change(charge.budget);
        }
        if !self.lines.is_empty() {
            self.lines.pass_over_others(now, needs, &self.budgets);
        }
    }

    #[inline]
    pub fn release(&mut self, permit: Permit) {
        self.permits.release(permit, &mut self.budgets, &mut self.lines);
    }

    /// Keeps the slots for the flight's next attempt.
    pub fn rest(&mut self, flight: FlightId, service: ServiceId, permit: Permit) {
        self.resting.entry(service).or_default().insert(flight, permit);
    }

    pub fn is_resting(&self, flight: FlightId, service: ServiceId) -> bool {
        !self.resting.is_empty() && self.resting.get(&service).is_some_and(|flights| flights.contains_key(&flight))
    }

    #[inline]
    pub fn stop_resting(&mut self, flight: FlightId, service: ServiceId) -> Option<Permit> {
        let flights = (!self.resting.is_empty()).then(|| self.resting.get_mut(&service))??;
        let permit = flights.remove(&flight);
        if flights.is_empty() {
            self.resting.remove(&service);
        }
        permit
    }

    /// Offers the permit's slots to the flights that its holder waits for.
    pub fn lend(&mut self, permit: &Permit) -> Lender {
        self.permits.lend(permit, &mut self.budgets)
    }

    pub fn has_offers(&self, lender: &Lender) -> bool {
        self.permits.has_offers(lender)
    }

    /// The same start on the lender's slots, if that can happen now.
    pub fn borrow_now(&self, now: Time, needs: &Needs, lender: &Lender) -> Option<Needs> {
        self.permits.borrowing(needs, lender, &self.budgets).filter(|needs| self.blocker(now, needs).is_none())
    }

    /// Lets a queued flight wait for the lender's slots as well as for free ones.
    pub fn queue_for_loan(&mut self, flight: FlightId, place: &Place, lender: &Lender) {
        if self.lines.takes_room(place.line)
            && let Some(needs) = self.permits.borrowing(&self.lines.needs(place.line), lender, &self.budgets)
            && let Some(line) = self.lines.add(&needs, place.ticket, flight)
        {
            self.borrowers.entry(flight).or_default().push(line);
        }
    }

    pub fn is_paused(&self, now: Time, service: ServiceId) -> bool {
        now < self.budgets[self.services[service].budget].paused_until()
    }

    /// A shorter pause never cuts a longer one, and gives `None`. Otherwise flights between attempts lose their
    /// slots, so that a paused service holds up no other, and this gives those flights.
    pub fn pause(&mut self, now: Time, service: ServiceId, until: Time) -> Option<Vec<FlightId>> {
        let budget = self.services[service].budget;
        (until > now.max(self.budgets[budget].paused_until())).then(|| self.change(budget).set_pause(until))?;
        let resting = self.resting.remove(&service).into_iter().flatten();
        Some(resting.map(|(flight, permit)| (flight, self.release(permit)).0).collect())
    }

    /// Pauses the services not met yet, and gives those that have been.
    pub fn pause_new_services(&mut self, until: Time) -> Vec<ServiceId> {
        self.services.change_pause_of_new(|old| old.max(until))
    }

    /// With no service, all of them.
    pub fn resume(&mut self, service: Option<ServiceId>) {
        for service in service.map_or_else(|| self.services.change_pause_of_new(|_| Time::ZERO), |id| vec![id]) {
            self.change(self.services[service].budget).set_pause(Time::ZERO);
        }
    }

    pub fn configure_lane(&mut self, now: Time, lane: LaneId, patch: LimitsPatch) {
        self.change(self.lane(lane).budget).configure(now, patch);
    }

    pub fn configure_service(&mut self, now: Time, name: &[u8], patch: LimitsPatch) {
        let id = self.service_named(now, name);
        self.services.pin(id);
        self.change(self.services[id].budget).configure(now, patch);
    }

    fn change(&mut self, budget: BudgetId) -> &mut Budget {
        self.lines.note_change(budget);
        &mut self.budgets[budget]
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.lines.is_empty()
            && self.permits.is_empty()
            && self.resting.is_empty()
            && self.borrowers.is_empty()
            && self.services.iter().all(|(_, service)| service.flights == 0)
            && self.budgets.iter().all(|(_, budget)| budget.running() + budget.queued() == 0)
    }
}
