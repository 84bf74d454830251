//! All work in hand, the calls that wait for it, and its deadlines.

mod call;
mod cycle;
mod flight;
mod gatherings;
mod policy;
mod recovery;
mod waiters;

use std::collections::BTreeSet;
use std::ops::Index;

use smallvec::SmallVec;

pub use self::call::{Call, Caller, EndTerms};
use self::flight::Extras;
pub use self::flight::{Flight, Lookup, Overrun, Plan, State};
pub use self::gatherings::{Batch, Gathering, Gatherings};
pub use self::policy::{Policy, Work};
use self::recovery::Recovery;
pub use self::recovery::Throttle;
use super::admission::{Allowance, Cost, Lender, Permit, Place};
use super::cache::{Claim, IdentityBytes, Prefix};
use super::queue::Queue;
use super::table::{BudgetId, CallId, FlightId, LaneId, Position, ServiceId, Table};
use super::time::Time;
use super::value::Value;
use super::watches::{Role, Run};

/// A flight has one at most, and its state says what it means.
#[derive(Default)]
struct Deadlines(Queue<Time, FlightId>);

impl Deadlines {
    #[inline]
    fn set(&mut self, id: FlightId, own: &mut Time, deadline: Time) {
        let listed = |at| Some(at).filter(|at| *at != Time::NEVER);
        self.0.relist(id, listed(std::mem::replace(own, deadline)), listed(deadline));
    }
}

#[derive(Default)]
pub struct Flights {
    flights: Table<FlightId, Flight>,
    calls: Table<CallId, Call>,
    deadlines: Deadlines,
    /// Waiting calls that have an old value to fall back on.
    content_with_stale: BTreeSet<(ServiceId, Option<BudgetId>, CallId)>,
    arrivals: u64,
}

impl Index<FlightId> for Flights {
    type Output = Flight;

    #[inline]
    fn index(&self, id: FlightId) -> &Flight {
        &self.flights[id]
    }
}

impl Flights {
    pub fn table(&self) -> &Table<FlightId, Flight> {
        &self.flights
    }

    pub fn calls(&self) -> &Table<CallId, Call> {
        &self.calls
    }

    pub fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    #[inline]
    pub fn add(&mut self, plan: &Plan, position_in_scope: Position, claim: Option<Claim>) -> FlightId {
        let (Plan { work, policy, lane, service, route, address, scope, priority, refresh }, arrival) =
            (*plan, self.next_arrival());
        self.flights.insert(Flight {
            work,
            policy,
            lane,
            service,
            route,
            address,
            scope,
            position_in_scope,
            arrival,
            state: State::Moving,
            permit: None,
            claim,
            deadline: Time::NEVER,
            waiters: SmallVec::new(),
            wanted_at: [0; 3],
            priority,
            is_pinned: false,
            attempts: 0,
            sends: 0,
            is_busy: false,
            credentials_version: 0,
            started_at: Time::ZERO,
            is_unanswered: false,
            extras: refresh.map(|_| Box::new(Extras { refresh, ..Extras::default() })),
        })
    }

    /// Gives what its callers left to be invalidated.
    #[inline]
    pub fn remove(&mut self, id: FlightId) -> Vec<Prefix> {
        let flight = &mut self.flights[id];
        self.deadlines.set(id, &mut flight.deadline, Time::NEVER);
        let extras = flight.extras.take();
        self.flights.remove(id);
        extras.map(|extras| extras.invalidates).unwrap_or_default()
    }

    /// Gives the state that it leaves, with whatever that held.
    #[must_use]
    #[inline]
    pub fn leave_state(&mut self, id: FlightId) -> State {
        let flight = &mut self.flights[id];
        self.deadlines.set(id, &mut flight.deadline, Time::NEVER);
        std::mem::replace(&mut flight.state, State::Moving)
    }

    /// From a state that holds nothing.
    #[inline]
    pub fn enter_state(&mut self, id: FlightId, state: State, deadline: Time) {
        let flight = &mut self.flights[id];
        let is_in_line = matches!(flight.state, State::Queued(_) | State::AwaitingRefresh(_));
        assert!(!is_in_line, "a flight did not leave its line");
        flight.state = state;
        self.deadlines.set(id, &mut flight.deadline, deadline);
    }

    #[inline]
    pub fn set_deadline(&mut self, id: FlightId, deadline: Time) {
        self.deadlines.set(id, &mut self.flights[id].deadline, deadline);
    }

    pub fn next_deadline(&self) -> Time {
        self.deadlines.0.first().map_or(Time::NEVER, |(at, _)| at)
    }

    /// A flight whose deadline has come, and which now has none.
    pub fn pop_due(&mut self, now: Time) -> Option<FlightId> {
        let (_, id) = self.deadlines.0.first().filter(|(at, _)| *at <= now)?;
        self.set_deadline(id, Time::NEVER);
        Some(id)
    }

    /// Counts an attempt, which a member's load makes for it. Gives its number, from 1.
    #[inline]
    pub fn begin_attempt(&mut self, now: Time, id: FlightId, credentials_version: u32, offered: Option<Value>) -> u32 {
        let flight = &mut self.flights[id];
        (flight.attempts, flight.sends) = (flight.attempts + 1, flight.sends + 1);
        (flight.is_busy, flight.credentials_version) = (flight.work != Work::Member, credentials_version);
        (flight.started_at, flight.is_unanswered) = (now, flight.is_busy);
        if offered.is_some() || flight.extras.is_some() {
            flight.extras().offered = offered;
            flight.extras().recovery.forget_reply();
        }
        flight.attempts
    }

    /// The host is no longer at work on it.
    #[inline]
    pub fn end_attempt(&mut self, id: FlightId) {
        self.flights[id].is_busy = false;
    }

    /// Says whether this is the first word of how the running attempt went.
    #[inline]
    pub fn note_answer(&mut self, id: FlightId) -> bool {
        std::mem::take(&mut self.flights[id].is_unanswered)
    }

    #[inline]
    pub fn set_costs(&mut self, id: FlightId, costs: &[Cost]) {
        if !costs.is_empty() {
            self.flights[id].extras().costs = costs.to_vec();
        }
    }

    /// The keyed operation or the watch whose value is made of what this flight's context reads.
    #[inline]
    pub fn composite_of(&self, id: FlightId) -> Option<FlightId> {
        let flight = &self.flights[id];
        if flight.claim.is_some() || flight.work == Work::Watch { Some(id) } else { flight.extras.as_ref()?.composite }
    }

    pub fn read_for(&mut self, id: FlightId, composite: FlightId) {
        self.flights[id].extras().composite = Some(composite);
    }

    pub fn work_for(&mut self, id: FlightId, run: Run, role: Role) {
        self.flights[id].extras().run = Some((run, role));
    }

    pub fn wait_in(&mut self, call: CallId, run: Run, identity: IdentityBytes) {
        self.calls[call].caller.on_end.get_or_insert_default().watched = Some((run, identity));
    }

    /// The running attempt certainly never left the machine.
    pub fn uncount_send(&mut self, id: FlightId) {
        self.flights[id].sends -= 1;
    }

    #[inline]
    pub fn hold(&mut self, id: FlightId, permit: Permit) {
        assert!(self.flights[id].permit.replace(permit).is_none(), "a flight took its slots twice");
    }

    #[inline]
    pub fn take_permit(&mut self, id: FlightId) -> Option<Permit> {
        self.flights[id].permit.take()
    }

    pub fn place_mut(&mut self, id: FlightId) -> Option<&mut Place> {
        if let State::Queued(place) = &mut self.flights[id].state { Some(place) } else { None }
    }

    #[inline]
    pub fn claim_mut(&mut self, id: FlightId) -> Option<&mut Claim> {
        self.flights[id].claim.as_mut()
    }

    #[inline]
    pub fn take_claim(&mut self, id: FlightId) -> Option<Claim> {
        self.flights[id].claim.take()
    }

    pub fn recovery(&mut self, id: FlightId) -> &mut Recovery {
        &mut self.flights[id].extras().recovery
    }

    #[inline]
    pub fn take_allowances(&mut self, id: FlightId) -> Option<Vec<Allowance>> {
        self.flights[id].extras.as_mut()?.recovery.take_allowances()
    }

    #[inline]
    pub fn take_throttle(&mut self, id: FlightId) -> Option<Throttle> {
        self.flights[id].extras.as_mut()?.recovery.take_throttle()
    }

    /// The flight is to be in that lane from when it next queues.
    pub fn promote(&mut self, id: FlightId, lane: LaneId) {
        self.flights[id].extras().promotion = Some(lane);
    }

    /// For a flight that holds no slot, and is in no line or about to take a new place.
    pub fn move_to_next_lane(&mut self, id: FlightId) {
        self.flights[id].lane = self.flights[id].next_lane();
    }

    pub fn invalidate_at_end(&mut self, id: FlightId, prefixes: Vec<Prefix>) {
        if !prefixes.is_empty() {
            self.flights[id].extras().invalidates.extend(prefixes);
        }
    }

    /// Gives those that are new to it. Now and then it drops those that have nothing left to offer.
    pub fn add_lenders(
        &mut self,
        id: FlightId,
        mut lenders: Vec<Lender>,
        has_offers: impl Fn(&Lender) -> bool,
    ) -> Vec<Lender> {
        let known = &mut self.flights[id].extras().lenders;
        let before = known.len();
        lenders.retain(|lender| known.insert(lender.clone()));
        if known.len().leading_zeros() < before.leading_zeros() {
            known.retain(has_offers);
        }
        lenders
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.flights.len() + self.calls.len() == 0 && self.deadlines.0.is_empty() && self.content_with_stale.is_empty()
    }
}
