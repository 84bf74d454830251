//! An operation that waits for a flight lends it its slots. Otherwise operations could fill a lane, and then each wait
//! for a call in that same lane.
//!
//! The offer follows the waiting: to a flight that the operation joins, and on to all that this flight waits for.

use crate::engine::admission::Lender;
use crate::engine::flights::State;
use crate::engine::{Engine, FlightId};

impl Engine {
    /// What a call can borrow from the flights that it is made inside.
    #[inline]
    pub(super) fn lenders_around(&mut self, outer: Option<FlightId>, encloser: Option<FlightId>) -> Vec<Lender> {
        let mut lenders = outer.map_or_else(Vec::new, |id| self.lenders_inside(id));
        encloser.filter(|id| Some(*id) != outer).inspect(|id| lenders.extend(self.lenders_inside(*id)));
        lenders
    }

    pub(super) fn lenders_inside(&mut self, id: FlightId) -> Vec<Lender> {
        let outer = self.flights[id].lenders().filter(|lender| self.admission.has_offers(lender)).cloned().collect();
        self.with_own_slots(id, outer)
    }

    /// After a change of limits, an operation may hold a slot that is new, or that could not run short before.
    pub(in crate::engine) fn lend_again(&mut self) {
        for id in Vec::from_iter(self.admission.lenders()) {
            let awaited = Vec::from_iter(self.flights[id].inner_calls().map(|call| self.flights.calls()[call].flight));
            if !awaited.is_empty() {
                let lenders = self.lenders_inside(id);
                awaited.into_iter().for_each(|inner| self.add_lenders(inner, lenders.clone()));
            }
        }
    }

    /// A flight lends its own slots, and passes on the others' only for budgets in which it has none.
    fn with_own_slots(&mut self, id: FlightId, outer: Vec<Lender>) -> Vec<Lender> {
        let Some(permit) = &self.flights[id].permit else { return outer };
        let own = self.admission.lend(permit);
        if outer.is_empty() { vec![own] } else { outer.iter().map(|lender| own.or(lender)).collect() }
    }

    #[inline]
    pub(super) fn add_lenders(&mut self, id: FlightId, lenders: Vec<Lender>) {
        if lenders.is_empty() {
            return;
        }
        let mut unvisited = vec![(id, lenders)];
        while let Some((id, lenders)) = unvisited.pop() {
            let new = self.flights.add_lenders(id, lenders, |lender| self.admission.has_offers(lender));
            if new.is_empty() {
                continue;
            }
            let flight = &self.flights[id];
            let mut awaited = Vec::from_iter(flight.inner_calls().map(|call| self.flights.calls()[call].flight));
            match &flight.state {
                State::Queued(place) => new.iter().for_each(|lender| self.admission.queue_for_loan(id, place, lender)),
                State::AwaitingRefresh(refresh) => awaited.push(*refresh),
                _ => {}
            }
            if !awaited.is_empty() {
                let passed_on = self.with_own_slots(id, new);
                unvisited.extend(awaited.into_iter().map(|inner| (inner, passed_on.clone())));
            }
        }
    }
}
