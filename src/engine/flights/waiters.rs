//! Calls joining and leaving flights. The most urgent waiter sets a flight's priority.

use smallvec::{SmallVec, smallvec};

use super::Flights;
use super::call::{Call, Caller};
use super::policy::Work;
use crate::engine::admission::Priority;
use crate::engine::table::{BudgetId, CallId, FlightId, Id, ServiceId};

impl Flights {
    #[inline]
    pub fn add_call(&mut self, flight_id: FlightId, caller: Caller) -> CallId {
        let (id, arrival) = (self.calls.next_id(), self.next_arrival());
        // A member knows its one call by its state.
        for outer in caller.outer_flights() {
            if self.flights[outer].work == Work::Member {
                continue;
            }
            self.flights[outer].extras().inner_calls.insert(id);
        }
        let flight = &mut self.flights[flight_id];
        flight.wanted_at[caller.priority as usize] += 1;
        flight.waiters.push(id);
        self.calls.insert(Call { flight: flight_id, caller, arrival, position: flight.waiters.len() as u32 - 1 })
    }

    /// The one way out for a call.
    #[inline]
    pub fn remove_call(&mut self, id: CallId) -> Call {
        let call = self.calls.remove(id);
        let flight = &mut self.flights[call.flight];
        flight.wanted_at[call.caller.priority as usize] -= 1;
        flight.waiters.swap_remove(call.position as usize);
        if let Some(moved) = flight.waiters.get(call.position as usize) {
            self.calls[*moved].position = call.position;
        }
        if call.caller.on_end.is_some() {
            self.content_with_stale.remove(&(flight.service, flight.route, id));
        }
        for outer in call.caller.outer_flights() {
            self.flights.get_mut(outer).and_then(|outer| outer.extras.as_mut()).map(|it| it.inner_calls.remove(&id));
        }
        call
    }

    #[inline]
    pub fn waiters_by_arrival(&self, id: FlightId) -> SmallVec<[CallId; 2]> {
        let mut waiters = match self.flights[id].waiters[..] {
            [only] => return SmallVec::from_buf_and_len([only; 2], 1),
            ref several => SmallVec::from_slice(several),
        };
        waiters.sort_unstable_by_key(|call| self.calls[*call].arrival);
        waiters
    }

    /// The calls that are cancelled with the flight.
    pub fn parts_of(&self, id: FlightId) -> impl Iterator<Item = CallId> {
        self.flights[id].inner_calls().filter(move |call| self.calls[*call].caller.outer == Some(id))
    }

    /// From now on its parts are cancelled with `heir`.
    pub fn hand_parts_over(&mut self, id: FlightId, heir: FlightId) {
        for call in Vec::from_iter(self.parts_of(id)) {
            self.calls[call].caller.outer = Some(heir);
            self.flights[heir].extras().inner_calls.insert(call);
        }
    }

    /// Makes it wanted even with no waiter.
    pub fn pin(&mut self, id: FlightId, priority: Priority) {
        let flight = &mut self.flights[id];
        if !std::mem::replace(&mut flight.is_pinned, true) {
            flight.wanted_at[priority as usize] += 1;
        }
    }

    /// Brings the flight's priority, and that of the flights it waits for, up to date with its waiters. Gives those
    /// whose priority changed.
    pub fn update_priority(&mut self, id: FlightId) -> SmallVec<[FlightId; 4]> {
        let (mut unvisited, mut changed): (SmallVec<[FlightId; 4]>, _) = (smallvec![id], SmallVec::new());
        while let Some(id) = unvisited.pop() {
            let flight = &mut self.flights[id];
            let best = Priority::ALL.into_iter().find(|priority| flight.wanted_at[*priority as usize] > 0);
            let Some(priority) = best.filter(|best| *best != flight.priority) else { continue };
            flight.priority = priority;
            changed.push(id);
            for call in self.parts_of(id).collect::<SmallVec<[CallId; 4]>>() {
                let call = &mut self.calls[call];
                if call.caller.follows_outer {
                    let wanted_at = &mut self.flights[call.flight].wanted_at;
                    wanted_at[std::mem::replace(&mut call.caller.priority, priority) as usize] -= 1;
                    wanted_at[priority as usize] += 1;
                    unvisited.push(call.flight);
                }
            }
        }
        changed
    }

    /// Notes a call that would take the old value that there is, should its service pause.
    pub fn note_content_with_stale(&mut self, id: CallId) {
        let flight = &self.flights[self.calls[id].flight];
        self.content_with_stale.insert((flight.service, flight.route, id));
    }

    /// Gives each such call once, when its flight is not running. With no route, those of the whole service.
    pub fn take_content_with_stale(&mut self, service: ServiceId, route: Option<BudgetId>) -> Vec<CallId> {
        let range = (service, route, CallId::FIRST)..=(service, route.or(Some(BudgetId::LAST)), CallId::LAST);
        let is_waiting = |(.., call): &(_, _, CallId)| !self.flights[self.calls[*call].flight].is_running();
        self.content_with_stale.extract_if(range, is_waiting).map(|(.., call)| call).collect()
    }
}
