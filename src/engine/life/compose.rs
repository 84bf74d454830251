//! What a composite is made of: each key that is read through its context, and all that those were made of.

use crate::engine::cache::{IdentityBytes, Reading, Version};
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

    /// The call gets its flight's outcome: that value, or with none an error.
    #[inline]
    pub(super) fn note_outcome_taken(&mut self, now: Time, call: CallId, value: Option<&Value>) {
        let Call { flight, caller: caller @ Caller { outer: Some(outer), .. }, .. } = &self.flights.calls()[call]
        else {
            return;
        };
        let Some(claim) = &self.flights[*flight].claim else { return };
        // A flight that a watch keeps apart has an identity of its own, which nobody else would ever renew.
        let identity = caller.watched().map_or(self.cache.identity(claim.record()), |(_, identity)| identity).clone();
        self.note_taken_by(*outer, &identity, claim.version(), claim.reading().as_ref());
        self.note_watched_outcome(now, call, value);
    }

    /// The waiting call falls back on its key's old entry.
    pub(super) fn note_entry_taken(&mut self, now: Time, call: CallId) {
        self.note_entry_served(now, call, true);
    }

    /// The waiting call gets its key's entry, which may be made of other keys than its flight has read.
    pub(super) fn note_entry_served(&mut self, now: Time, call: CallId, is_stale: bool) {
        let &Call { flight, caller: Caller { outer, .. }, .. } = &self.flights.calls()[call];
        self.flights[flight].record().into_iter().for_each(|record| self.note_hit(now, outer, record));
        self.note_watched_entry(now, call, is_stale);
    }

    /// A call gets that record's entry.
    #[inline]
    pub(super) fn note_hit(&mut self, now: Time, outer: Option<FlightId>, record: RecordId) {
        if let Some(outer) = outer
            && let Some((inner, version)) = self.cache.entry(now, record).map(|it| (it.reading.clone(), it.version))
        {
            self.note_taken_by(outer, &self.cache.identity(record).clone(), version, inner.as_ref());
        }
    }

    /// A call gets the error of a composite that is cooling down.
    pub(super) fn note_cooldown_taken(&mut self, outer: Option<FlightId>, inner: Option<&Reading>) {
        outer
            .and_then(|outer| self.reading_for(outer))
            .zip(inner)
            .inspect(|(it, inner)| self.cache.note_inner(it, inner));
    }

    /// A call through the context of `outer` has that version. `inner` is what that was made of.
    pub(super) fn note_taken_by(
        &mut self,
        outer: FlightId,
        identity: &IdentityBytes,
        version: Version,
        inner: Option<&Reading>,
    ) {
        let Some(reading) = self.reading_for(outer) else { return };
        inner.inspect(|inner| self.cache.note_inner(&reading, inner));
        self.cache.note_version(&reading, identity, version);
    }

    /// That of the composite or watch for which the flight reads, unless either has ended.
    fn reading_for(&mut self, id: FlightId) -> Option<Reading> {
        self.flights.table().get(id)?;
        let composite = self.flights.composite_of(id).filter(|id| self.flights.table().get(*id).is_some())?;
        self.flights
            .claim_mut(composite)
            .map(|claim| self.cache.reading_of(claim))
            .or_else(|| self.watches.reading_of(composite))
    }
}
