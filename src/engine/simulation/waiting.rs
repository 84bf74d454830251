//! How a flight takes and leaves its slots, comes back for another attempt, and gets its priority.

use super::limits::Limit;
use super::model::{Model, Phase};
use crate::engine::{FlightId, Id, Priority, Time};

impl Model {
    pub fn hold_slot(&mut self, id: FlightId, holds: bool) {
        let flight = self.flights.get_mut(&id).unwrap();
        let holds = holds && !flight.needs.is_empty();
        let held = std::mem::replace(&mut flight.holds_slot, holds);
        for limit in flight.needs.iter().map(|need| need.0).chain(flight.demand.lane.map(Limit::Lane)) {
            if let Some(budget) = self.ledger.budget_mut(limit) {
                budget.running = budget.running + usize::from(holds) - usize::from(held);
            }
        }
    }

    pub fn back_off(&mut self, id: FlightId) {
        let (now, is_paused, flight) = (self.now, self.is_paused(&self.flights[&id]), self.flight(id));
        (flight.phase, flight.due, flight.idle_until) = (Phase::BackingOff, flight.backoff_until, Time::NEVER);
        let is_due = flight.backoff_until <= now;
        if is_paused {
            self.hold_slot(id, false);
        }
        if is_due || is_paused {
            self.come_back(id);
        }
    }

    pub fn come_back(&mut self, id: FlightId) {
        let flight = self.flight(id);
        (flight.phase, flight.due) = (Phase::Returning, Time::NEVER);
        if !flight.holds_slot {
            flight.demand.lane = flight.promotion.take().or(flight.demand.lane);
        }
    }

    /// Passes priorities from calls to flights, and on to inner calls and loads, until nothing changes.
    pub fn spread_priorities(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let slots = self.flights.last_key_value().map_or(0, |(id, _)| id.index() + 1);
            let mut best: Vec<Option<Priority>> = vec![None; slots];
            let mut want = |id: FlightId, priority: Priority| {
                let best = &mut best[id.index()];
                *best = Some(best.unwrap_or(priority).min(priority));
            };
            for call in self.calls.values_mut() {
                if let Some(outer) = call.outer.filter(|_| call.follows_outer) {
                    call.priority = self.flights[&outer].priority;
                }
                want(call.flight, call.priority);
            }
            for (id, flight) in &self.flights {
                flight.pin.into_iter().for_each(|priority| want(*id, priority));
                if let Phase::Loading(load) = flight.phase {
                    want(load, flight.priority);
                }
            }
            for (id, flight) in &mut self.flights {
                let best = best[id.index()];
                assert_eq!(best.is_none(), flight.phase == Phase::Settled, "wanted exactly until settled: {flight:?}");
                let best = best.unwrap_or(flight.priority);
                has_changed |= std::mem::replace(&mut flight.priority, best) != best;
            }
        }
    }
}
