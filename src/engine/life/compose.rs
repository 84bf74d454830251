//! What a composite is made of: each key that is read through its context, and all that those were made of.

use crate::engine::cache::Reading;
use crate::engine::flights::{Call, Caller};
use crate::engine::table::{RecordId, ScopeId};
use crate::engine::value::Value;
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
    pub(super) fn note_outcome_taken(&mut self, now: Time, call: CallId, value: Option<&Value>) {
        let &Call { flight: id, caller: Caller { outer: Some(outer), .. }, .. } = &self.flights.calls()[call] else {
            return;
        };
        if let Some((reading, claim)) = self.reading_for(outer).zip(self.flights[id].claim.as_ref()) {
            claim.reading().inspect(|inner| self.cache.note_inner(&reading, inner));
            value.inspect(|_| self.cache.note_version(&reading, claim.record(), claim.version()));
        }
        value.inspect(|value| self.note_watched_value(now, call, Some(value)));
    }

    /// The waiting call gets its key's entry, which may be made of other keys than its flight has read.
    pub(super) fn note_entry_taken(&mut self, now: Time, call: CallId) {
        let &Call { flight, caller: Caller { outer, .. }, .. } = &self.flights.calls()[call];
        self.flights[flight].record().into_iter().for_each(|record| self.note_hit(now, outer, record));
        self.note_watched_value(now, call, None);
    }

    /// A call gets that record's entry.
    #[inline]
    pub(super) fn note_hit(&mut self, now: Time, outer: Option<FlightId>, record: RecordId) {
        if let Some(reading) = outer.and_then(|outer| self.reading_for(outer))
            && let Some((inner, version)) = self.cache.entry(now, record).map(|it| (it.reading.clone(), it.version))
        {
            inner.inspect(|inner| self.cache.note_inner(&reading, inner));
            self.cache.note_version(&reading, record, version);
        }
    }

    /// That of the composite or watch for which the flight reads, unless either has ended.
    pub(super) fn reading_for(&mut self, id: FlightId) -> Option<Reading> {
        self.flights.table().get(id)?;
        let composite = self.flights.composite_of(id).filter(|id| self.flights.table().get(*id).is_some())?;
        self.flights
            .claim_mut(composite)
            .map(|claim| self.cache.reading_of(claim))
            .or_else(|| self.watches.reading_of(composite))
    }
}
