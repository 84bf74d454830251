//! What a composite is made of: each key that is read through its context, and all that those were made of.

use crate::engine::cache::Reading;
use crate::engine::table::{RecordId, ScopeId};
use crate::engine::{CallId, Engine, FlightId, Time, Work};

impl Engine {
    /// Before the call is placed, since that may displace another call, which then invalidates this very key.
    pub(super) fn note_read(&mut self, outer: FlightId, scope: ScopeId, key: &[u8]) {
        self.reading_for(outer).into_iter().for_each(|reading| self.cache.note_part(&reading, scope, key));
    }

    /// A call through the context of `outer` now waits for that flight.
    pub(super) fn note_awaited(&mut self, outer: FlightId, id: FlightId) {
        let composite = self.flights.composite_of(outer).filter(|_| self.flights[id].work == Work::Operation);
        let Some(composite) = composite else { return };
        if self.flights[id].claim.is_none() {
            self.flights.read_for(id, composite);
        } else if let Some((reading, inner)) = self.reading_for(outer).zip(self.reading_for(id)) {
            self.cache.note_awaited(&reading, &inner);
        }
    }

    /// The flight is ending, and the call gets its outcome.
    #[inline]
    pub(super) fn note_outcome_taken(&mut self, call: CallId, id: FlightId) {
        if let Some(inner) = self.flights[id].claim.as_ref().and_then(|claim| claim.reading())
            && let Some(reading) = self.flights.calls()[call].caller.outer.and_then(|outer| self.reading_for(outer))
        {
            self.cache.note_inner(&reading, &inner);
        }
    }

    /// The waiting call gets its key's entry, which may be made of other keys than its flight has read.
    pub(super) fn note_entry_taken(&mut self, now: Time, call: CallId) {
        let call = &self.flights.calls()[call];
        let outer = call.caller.outer;
        self.flights[call.flight].record().into_iter().for_each(|record| self.note_hit(now, outer, record));
    }

    /// A call gets that record's entry.
    #[inline]
    pub(super) fn note_hit(&mut self, now: Time, outer: Option<FlightId>, record: RecordId) {
        if let Some(reading) = outer.and_then(|outer| self.reading_for(outer))
            && let Some(inner) = self.cache.entry(now, record).and_then(|entry| entry.reading.clone())
        {
            self.cache.note_inner(&reading, &inner);
        }
    }

    /// That of the composite for which the flight reads, unless either has ended.
    fn reading_for(&mut self, id: FlightId) -> Option<Reading> {
        self.flights.table().get(id)?;
        let composite = self.flights.composite_of(id).filter(|id| self.flights.table().get(*id).is_some())?;
        self.flights.claim_mut(composite).map(|claim| self.cache.reading_of(claim))
    }
}
