//! All that is known about each key: its entry, its cooldown and the flight that can be joined.
//!
//! The three live under one record so that one look-up answers a call. One number, the record's floor, keeps out both
//! an answer from before an invalidation and one that a later flight has overtaken.

mod claim;
mod composites;
mod editions;
mod entry;
mod identity;
mod index;
mod keeping;
mod readings;
mod shelf;

use std::rc::Rc;

use foldhash::HashMap;

pub use self::claim::Claim;
pub use self::editions::{Edition, Version};
pub use self::entry::{Cooldown, Entry, Retention, Taking};
pub use self::identity::{Identity, IdentityBytes};
use self::index::{Index, Listing};
use self::readings::{Reader, Readings};
pub use self::readings::{Reading, Survey};
use self::shelf::{Shelf, Spot};
use super::config::{Bounds, Config};
use super::table::{FlightId, RecordId, ScopeId, Table};
use super::time::{Span, Time};
use super::value::Value;
use super::watches::Run;

const COOLDOWN_BOUNDS: Bounds = Bounds { max_entries: 10_000, max_bytes: 64 << 20 };
/// An idle host is woken to free expired entries no more often than this.
const SWEEP_INTERVAL: Span = Span::millis(1_000);

/// The first bytes of the keys to forget.
pub type Prefix = Box<[u8]>;

struct Record {
    identity: IdentityBytes,
    scope: ScopeId,
    listing: Option<Listing>,
    entry: Option<Spot>,
    cooldown: Option<Spot>,
    joinable: Option<FlightId>,
    has_joinable_started: bool,
    claims: u32,
    /// A flight whose first start has this number or a lower one leaves nothing behind.
    floor: u64,
    /// Whether what the disk says to the look under way is still the newest that there is.
    awaits_disk: bool,
    /// What the disk had, kept while there are claims, since the entry may be pushed out before they need it.
    held: Option<Box<Entry>>,
}

pub struct Cache {
    records: Table<RecordId, Record>,
    by_identity: HashMap<IdentityBytes, RecordId>,
    /// By the value's id, where it was last stored.
    by_value: Vec<Option<RecordId>>,
    index: Index,
    /// In a group for calls with no lane, and then one for each lane.
    entries: Shelf<Entry>,
    cooldowns: Shelf<Cooldown>,
    readings: Readings,
    starts: u64,
    /// The identity last looked for; kept to save an allocation on each call.
    sought: Vec<u8>,
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        let (records, by_identity, by_value, index, readings, sought) = Default::default();
        let (entries, cooldowns) = (Shelf::new(config.cache, config.lanes.len() + 1), Shelf::new(COOLDOWN_BOUNDS, 1));
        Self { records, by_identity, by_value, index, entries, cooldowns, readings, starts: 0, sought }
    }

    /// The number of entries, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.entries.len(), self.entries.bytes())
    }

    #[inline]
    pub fn find(&mut self, identity: &Identity) -> Option<RecordId> {
        identity.write(&mut self.sought);
        self.by_identity.get(&self.sought[..]).copied()
    }

    pub fn identity(&self, id: RecordId) -> &IdentityBytes {
        &self.records[id].identity
    }

    pub fn joinable(&self, id: RecordId) -> Option<FlightId> {
        self.records[id].joinable
    }

    /// Counts as a use.
    #[inline]
    pub fn entry(&mut self, now: Time, record: RecordId) -> Option<&Entry> {
        let Record { entry, held, .. } = &self.records[record];
        let shelved = entry.and_then(|spot| self.entries.get(now, spot)).map(|entry| &*entry);
        shelved.or_else(|| held.as_deref().filter(|entry| now < entry.expires_at()))
    }

    /// The entry, for a call that takes one up to `grace` past its `ttl` in place of an error.
    pub fn fallback(&mut self, now: Time, record: RecordId, ttl: Span, grace: Span) -> Option<Value> {
        let entry = (grace > Span::ZERO).then(|| self.entry(now, record))??;
        entry.is_within(now, ttl, grace).then(|| entry.value.clone())
    }

    pub fn cooldown(&mut self, now: Time, record: RecordId) -> Option<&Cooldown> {
        self.cooldowns.get(now, self.records[record].cooldown?).map(|cooldown| &*cooldown)
    }

    /// Gives it with its group.
    fn take_entry(&mut self, id: RecordId) -> Option<(Entry, u32)> {
        self.records[id].entry.take().map(|spot| self.entries.remove(spot))
    }

    fn drop_cooldown(&mut self, id: RecordId) {
        self.records[id].cooldown.take().map(|spot| self.cooldowns.remove(spot));
    }

    /// `found` is what [`Cache::find`] gave for the identity. Later calls join the flight, if there is one.
    pub fn claim(&mut self, identity: &Identity, found: Option<RecordId>, flight: Option<FlightId>) -> Claim {
        let id = found.unwrap_or_else(|| self.add(identity));
        let record = &mut self.records[id];
        record.claims += 1;
        if flight.is_some() {
            (record.joinable, record.has_joinable_started) = (flight, false);
        }
        Claim { record: id, retention: Retention::default(), replaces_entry: false, start: 0, extras: None }
    }

    fn add(&mut self, identity: &Identity) -> RecordId {
        identity.write(&mut self.sought);
        let (scope, identity) = (identity.scope, Rc::<[u8]>::from(&self.sought[..]));
        self.by_identity.insert(identity.clone(), self.records.next_id());
        let (listing, joinable) = (None, None);
        self.records.insert(Record {
            identity,
            scope,
            listing,
            entry: None,
            cooldown: None,
            joinable,
            has_joinable_started: false,
            claims: 0,
            floor: 0,
            awaits_disk: false,
            held: None,
        })
    }

    /// From now on an invalidation makes the claim worthless.
    pub fn note_start(&mut self, claim: &mut Claim, flight: Option<FlightId>) {
        if claim.start == 0 {
            self.starts += 1;
            claim.start = self.starts;
            let record = &mut self.records[claim.record];
            record.has_joinable_started |= record.joinable == flight;
            self.index.add(claim.record, record);
        }
    }

    /// The flight may still store its outcome.
    #[inline]
    pub fn close_to_joins(&mut self, claim: &Claim, flight: FlightId) {
        self.records[claim.record].joinable.take_if(|joinable| *joinable == flight);
    }

    pub fn give_up(&mut self, claim: Claim, flight: Option<FlightId>) {
        flight.into_iter().for_each(|flight| self.close_to_joins(&claim, flight));
        let record = &mut self.records[claim.record];
        record.claims -= 1;
        record.held.take_if(|_| record.claims == 0);
        self.forget_if_unused(claim.record);
        drop(claim);
        self.readings.sweep();
    }

    pub fn evict(&mut self, now: Time) {
        while let Some(id) = self.entries.next_to_go(now) {
            self.take_entry(id);
            self.forget_if_unused(id);
        }
        while let Some(id) = self.cooldowns.next_to_go(now) {
            self.drop_cooldown(id);
            self.forget_if_unused(id);
        }
        self.readings.sweep();
    }

    pub fn next_sweep(&self) -> Time {
        let expiry = self.entries.next_expiry().min(self.cooldowns.next_expiry());
        expiry.0.checked_next_multiple_of(SWEEP_INTERVAL.0).map_or(Time::NEVER, Time)
    }

    /// In every scope, unless one is named. Gives the runs of watches that read any such key.
    #[must_use]
    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<ScopeId>) -> Vec<Run> {
        self.index.with_prefix(prefix, scope, &mut self.records).into_iter().for_each(|id| self.invalidate_record(id));
        self.invalidate_readers(prefix, scope)
    }

    fn invalidate_readers(&mut self, prefix: &[u8], scope: Option<ScopeId>) -> Vec<Run> {
        let mut runs = Vec::new();
        for reader in self.readings.void(prefix, scope) {
            match reader {
                Reader::Composite(id) if self.records.get(id).is_some() => self.invalidate_record(id),
                Reader::Composite(_) => {}
                Reader::Watch(run) => runs.push(run),
            }
        }
        self.readings.sweep();
        runs
    }

    #[must_use]
    pub fn empty_scope(&mut self, scope: ScopeId) -> Vec<Run> {
        Vec::from_iter(self.index.in_scope(scope)).into_iter().for_each(|id| self.invalidate_record(id));
        self.invalidate_readers(&[], Some(scope))
    }

    pub fn has_any_in(&self, scope: ScopeId) -> bool {
        self.index.has_any_in(scope) || self.readings.has_any_in(scope)
    }

    /// Drops the entry and the cooldown, and shuts out the flights started so far. One that has not started will see
    /// the world as it is after this, so it stays open to joins.
    pub fn invalidate_record(&mut self, id: RecordId) {
        self.take_entry(id);
        self.drop_cooldown(id);
        let record = &mut self.records[id];
        (record.floor, record.awaits_disk, record.held) = (self.starts, false, None);
        record.joinable.take_if(|_| record.has_joinable_started);
        self.index.remove(record);
        self.forget_if_unused(id);
    }

    #[inline]
    fn forget_if_unused(&mut self, id: RecordId) {
        if matches!(self.records[id], Record { claims: 0, entry: None, cooldown: None, .. }) {
            let mut record = self.records.remove(id);
            self.by_identity.remove(&record.identity);
            self.index.remove(&mut record);
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.records.len() == 0 && self.by_identity.is_empty() && self.index.is_empty() && self.readings() == 0
    }

    #[cfg(test)]
    pub fn readings(&self) -> usize {
        self.readings.count()
    }
}
