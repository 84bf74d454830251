//! Whether a join would make a flight wait for itself.

use foldhash::HashSet;

use super::Flights;
use super::call::Caller;
use super::policy::Work;
use crate::engine::table::FlightId;

impl Flights {
    /// The flights that certainly wait for this caller. An operation may make a call by other means than its context
    /// and never await it, as a listener does. A load exists only to get its answer, so it is taken to wait.
    pub fn waiting_for(&self, caller: &Caller) -> impl Iterator<Item = FlightId> + use<> {
        let is_load = |id: &FlightId| self.flights.get(*id).is_some_and(|flight| flight.work == Work::Load);
        caller.outer.filter(|id| self.flights.get(*id).is_some()).into_iter().chain(caller.encloser.filter(is_load))
    }

    /// Whether `outer` is `inner`, or waits for it through calls made of calls.
    ///
    /// It searches from both ends in turn, and stops when either runs out. So adding a link to a long chain takes no
    /// longer than adding one to a short chain.
    pub fn waits_for(&self, outer: FlightId, inner: FlightId) -> bool {
        let below = |id: FlightId| {
            let awaited = self.flights[id].inner_calls().map(|call| &self.calls[call]);
            awaited.map(move |call| self.waiting_for(&call.caller).any(|it| it == id).then_some(call.flight))
        };
        let above = |id: FlightId| {
            let callers = self.flights[id].waiters.iter().map(|call| &self.calls[*call].caller);
            callers.flat_map(|caller| self.waiting_for(caller).map(Some).chain([None]))
        };
        search(outer, below).zip(search(inner, above)).any(|(down, up)| down == Some(inner) || up == Some(outer))
    }

    /// Whether one of the flights is `outer`, or was called from it at any depth and by any method.
    pub fn is_inside(&self, mut flights: impl Iterator<Item = FlightId>, outer: FlightId) -> bool {
        let above = |id: FlightId| {
            let waiters = self.flights.get(id).into_iter().flat_map(|flight| &flight.waiters);
            waiters.map(|call| &self.calls[*call].caller).flat_map(|caller| [caller.outer, caller.encloser])
        };
        flights.any(|id| search(id, above).any(|up| up == Some(outer)))
    }
}

/// Gives each flight that can be reached, and `None` for each step that reaches nothing new.
fn search<I: Iterator<Item = Option<FlightId>>>(
    from: FlightId,
    neighbours: impl Fn(FlightId) -> I,
) -> impl Iterator<Item = Option<FlightId>> {
    let (mut unfinished, mut seen) = (vec![neighbours(from)], HashSet::default());
    std::iter::once(Some(from)).chain(std::iter::from_fn(move || {
        let Some(step) = unfinished.last_mut()?.next() else { return unfinished.pop().map(|_| None) };
        let found = step.filter(|id| seen.insert(*id));
        unfinished.extend(found.map(&neighbours));
        Some(found)
    }))
}
