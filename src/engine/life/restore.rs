//! Before it queues, a flight that persists looks on disk. That takes no slot, and all its callers share the look.

use smallvec::SmallVec;

use super::settle::Ending;
use crate::engine::admission::Priority;
use crate::engine::cache::Entry;
use crate::engine::flights::{Flight, Lookup, State};
use crate::engine::report::Event;
use crate::engine::{Action, DiskOrder, Engine, FlightId, Reason, Restored, Source, Span, Time, Work};

/// A disk that takes longer than this has nothing.
const DISK_PATIENCE: Span = Span::millis(10_000);

impl Engine {
    pub(super) fn look_on_disk(&mut self, now: Time, id: FlightId) {
        self.flights[id].record().into_iter().for_each(|record| self.cache.note_look(record));
        self.order_read(id, now + DISK_PATIENCE);
    }

    fn order_read(&mut self, id: FlightId, gives_up_at: Time) {
        let name = self.flights[id].claim.as_ref().and_then(|claim| claim.stored_name()).cloned();
        let lookup = Lookup { gives_up_at, removals: self.removals.count() };
        self.flights.enter_state(id, State::Looking(Box::new(lookup)), gives_up_at);
        self.actions.extend(name.map(|name| Action::Disk(Box::new(DiskOrder::Read { flight: id, name }))));
    }

    /// An answer for a flight that is no longer looking changes nothing.
    pub(super) fn see_restored(&mut self, now: Time, id: Option<FlightId>, found: Option<Restored>) {
        let found = found.map(|Restored { success, lifetime, parts }| {
            (self.values.hold(success.value, success.bytes, success.etag), lifetime, parts)
        });
        let Some((id, State::Looking(lookup))) = id.map(|id| (id, &self.flights[id].state)) else { return };
        let Some((value, lifetime, parts)) = found else { return self.stop_looking(now, id) };
        if self.removals.may_cover(lookup.removals, &parts) {
            return self.order_read(id, lookup.gives_up_at);
        }
        let Some(record) = self.flights[id].record() else { return self.stop_looking(now, id) };
        // The entry's own, since a flight that goes on to replace it may read other keys.
        let reading = (!parts.is_empty()).then(|| self.cache.new_reading(record));
        for (reading, (scope, key)) in reading.iter().cycle().zip(parts) {
            let scope = self.scope_named(&scope);
            self.cache.note_part(reading, scope, &key);
        }
        self.cache.restore(now, record, self.flights[id].lane, Entry::restored(now, value, lifetime, reading));
        self.stop_looking(now, id);
    }

    /// Answers each caller that the entry is good for, as a hit would. The flight goes on for the others.
    pub(super) fn stop_looking(&mut self, now: Time, id: FlightId) {
        let entry = self.flights[id].record().and_then(|record| self.cache.entry(now, record)).cloned();
        if let Some(entry) = entry {
            self.answer_waiters(now, id, &entry);
            if !self.flights[id].is_wanted() {
                return self.end_flight(now, id, Ending::Success(entry.value));
            }
        }
        self.leave_state(now, id);
        self.update_priority(id);
        if self.flights[id].work == Work::Member {
            return self.flights.enter_state(id, State::Gathering, Time::NEVER);
        }
        self.flights.move_to_next_lane(id);
        self.dispatch(now);
        let &Flight { lane, service, .. } = &self.flights[id];
        if self.is_down(now, lane, service) && !self.take_over_probe(now, service, std::iter::once(id)) {
            // A renewal that nobody waits for may queue.
            for call in self.flights.waiters_by_arrival(id) {
                self.announce(lane, service, Event::Refused);
                self.settle_call(call, Err(Reason::ServiceDown));
            }
            if !self.flights[id].is_wanted() {
                return self.end_flight(now, id, Ending::Cancelled(Reason::ServiceDown));
            }
            self.update_priority(id);
        }
        let flight = &self.flights[id];
        let lenders = Vec::from_iter(flight.lenders().cloned());
        match self.entrance_for(now, &flight.demand(), flight.priority, &lenders) {
            Ok(entrance) => self.enter(now, id, entrance),
            Err(full) => self.end_flight(now, id, Ending::Cancelled(Reason::QueueFull(full))),
        }
    }

    fn answer_waiters(&mut self, now: Time, id: FlightId, entry: &Entry) {
        let flight = &self.flights[id];
        let service = flight.service;
        let is_held = self.is_held(now, flight.lane, service, flight.route);
        let mut answered = SmallVec::<[_; 2]>::new();
        for call in self.flights.waiters_by_arrival(id) {
            let caller = &self.flights.calls()[call].caller;
            let lane = caller.lane;
            let Some(stale) = caller.on_end.as_ref().and_then(|terms| entry.serves(now, &terms.taking, is_held)) else {
                self.note_fallback(now, call);
                continue;
            };
            self.count_hit(lane, service, stale);
            if stale {
                self.flights.pin(id, Priority::Background);
            }
            self.note_entry_served(now, call, stale);
            answered.push((call, if stale { Source::Stale } else { Source::Disk }));
        }
        // Last, since a call may invalidate the entry as it settles.
        answered.into_iter().for_each(|(call, source)| self.settle_call(call, Ok((entry.value.id, source))));
    }
}
