//! Ties claims and entries to the readings of composites.

use std::rc::Rc;

use super::{Cache, Claim, Entry, IdentityBytes, Reader, Reading, Version};
use crate::engine::table::{RecordId, ScopeId};
use crate::engine::watches::Run;

impl Cache {
    /// For an entry that comes from the disk.
    pub fn new_reading(&mut self, id: RecordId) -> Reading {
        self.readings.begin(Reader::Composite(id))
    }

    /// Begins it if need be.
    pub fn reading_of(&mut self, claim: &mut Claim) -> Reading {
        claim
            .extras
            .get_or_insert_default()
            .reading
            .get_or_insert_with(|| self.readings.begin(Reader::Composite(claim.record)))
            .clone()
    }

    pub fn reading_of_run(&mut self, run: Run) -> Reading {
        self.readings.begin(Reader::Watch(run))
    }

    pub fn sweep_readings(&mut self) {
        self.readings.sweep();
    }

    /// A composite's own last value does not count, as it is always older than the composite.
    pub fn note_version(&mut self, reading: &Reading, identity: &IdentityBytes, version: Version) {
        if let Reader::Composite(own) = self.readings.reader(reading)
            && self.records.get(own).is_some_and(|own| own.identity != *identity)
        {
            self.readings.add_version(reading, identity, version);
        }
    }

    pub fn note_part(&mut self, reading: &Reading, scope: ScopeId, key: &[u8]) {
        self.readings.add_part(reading, scope, key);
    }

    /// The composite waits for another, which is still reading.
    pub fn note_awaited(&mut self, reading: &Reading, inner: &Reading) {
        self.readings.add_awaited(reading, inner);
    }

    /// The composite has the outcome of another, and so is made of all that that one read.
    pub fn note_inner(&mut self, reading: &Reading, inner: &Reading) {
        self.readings.add_inner(reading, inner);
    }

    pub fn parts_of(&self, entry: &Entry) -> impl Iterator<Item = (ScopeId, Rc<[u8]>)> {
        entry.reading.iter().flat_map(|reading| self.readings.all_parts(reading))
    }
}
