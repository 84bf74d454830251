//! All that is known about each key: its entry, its cooldown and the flight that can be joined.
//!
//! The three live under one record so that one look-up answers a call, and one number, the record's floor,
//! keeps out both an answer from before an invalidation and one that a later flight has overtaken.

mod identity;
mod shelf;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use foldhash::HashMap;

pub use self::identity::Identity;
use self::shelf::Shelf;
use super::config::Bounds;
use super::table::{FlightId, Id, Position, RecordId, ScopeId, Table};
use super::time::{Span, Time};
use super::value::Value;

const COOLDOWN_BOUNDS: Bounds = Bounds { max_entries: 10_000, max_bytes: 64 << 20 };
/// How long past its `ttl` an entry with an `ETag` is kept for revalidation.
const REVALIDATION_WINDOW: Span = Span::millis(600_000);
/// An idle host is woken to free expired entries no more often than this.
const SWEEP_INTERVAL: Span = Span::millis(1_000);
/// Bounds the ordering that one invalidation may have to catch up on.
const MAX_UNORDERED: usize = 25_000;

/// How long an outcome is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub ttl: Span,
    /// How long past its `ttl` some caller would still take it.
    pub stale: Span,
    pub cooldown: Span,
}

impl Retention {
    pub fn extend(&mut self, other: Self) {
        self.ttl = self.ttl.max(other.ttl);
        self.stale = self.stale.max(other.stale);
        self.cooldown = self.cooldown.max(other.cooldown);
    }

    pub fn keeps_successes(&self) -> bool {
        self.ttl + self.stale > Span::ZERO
    }
}

pub struct Entry {
    pub value: Value,
    stored_at: Time,
    pub retention: Retention,
}

impl Entry {
    /// Whether it is less than `grace` past the shorter of its own `ttl` and the asking call's.
    pub fn is_within(&self, now: Time, ttl: Span, grace: Span) -> bool {
        now - self.stored_at < self.retention.ttl.min(ttl) + grace
    }
}

#[derive(Clone)]
pub struct Cooldown {
    pub error: Value,
    pub is_retryable: bool,
}

struct Record {
    identity: Rc<[u8]>,
    scope: ScopeId,
    position_in_scope: Position,
    /// Until it is in the ordered index.
    position_in_unordered: Option<Position>,
    joinable: Option<FlightId>,
    flights: u32,
    /// A flight whose first start has this number or a lower one leaves nothing behind.
    floor: u64,
}

pub struct Cache {
    records: Table<RecordId, Record>,
    by_identity: HashMap<Rc<[u8]>, RecordId>,
    in_order: BTreeMap<Rc<[u8]>, RecordId>,
    /// Only invalidation needs the order, so a record waits here until one comes. Many are gone by then.
    unordered: Table<Position, RecordId>,
    by_scope: Vec<Table<Position, RecordId>>,
    pub entries: Shelf<Entry>,
    pub cooldowns: Shelf<Cooldown>,
}

impl Cache {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            records: Table::default(),
            by_identity: HashMap::default(),
            in_order: BTreeMap::new(),
            unordered: Table::default(),
            by_scope: Vec::new(),
            entries: Shelf::new(bounds),
            cooldowns: Shelf::new(COOLDOWN_BOUNDS),
        }
    }

    pub fn find(&self, identity: &[u8]) -> Option<RecordId> {
        self.by_identity.get(identity).copied()
    }

    /// Follow with [`Cache::attach`]: a record lasts only while it has a flight, an entry or a cooldown.
    pub fn add(&mut self, identity: &[u8], scope: ScopeId) -> RecordId {
        if self.by_scope.len() <= scope.index() {
            self.by_scope.resize_with(scope.index() + 1, Table::default);
        }
        let (id, identity) = (self.records.next_id(), Rc::<[u8]>::from(identity));
        let position_in_scope = self.by_scope[scope.index()].insert(id);
        self.by_identity.insert(identity.clone(), id);
        let position_in_unordered = (self.unordered.len() < MAX_UNORDERED).then(|| self.unordered.insert(id));
        if position_in_unordered.is_none() {
            self.in_order.insert(identity.clone(), id);
        }
        self.records.insert(Record {
            identity,
            scope,
            position_in_scope,
            position_in_unordered,
            joinable: None,
            flights: 0,
            floor: 0,
        })
    }

    pub fn identity(&self, id: RecordId) -> &[u8] {
        &self.records[id].identity
    }

    pub fn joinable(&self, id: RecordId) -> Option<FlightId> {
        self.records[id].joinable
    }

    pub fn attach(&mut self, id: RecordId, flight: FlightId) {
        let record = &mut self.records[id];
        record.joinable = Some(flight);
        record.flights += 1;
    }

    pub fn detach(&mut self, id: RecordId, flight: FlightId) {
        let record = &mut self.records[id];
        record.joinable.take_if(|joinable| *joinable == flight);
        record.flights -= 1;
        self.forget_if_unused(id);
    }

    /// Records a success of the flight whose first start had that number, and which is still attached.
    pub fn store(&mut self, now: Time, id: RecordId, start: u64, value: &Value, retention: Retention) {
        let record = &mut self.records[id];
        if start <= record.floor {
            return;
        }
        record.floor = start;
        self.cooldowns.remove(id);
        if retention.keeps_successes() {
            let revalidation = if value.etag.is_some() { REVALIDATION_WINDOW } else { Span::ZERO };
            let expires_at = now + retention.ttl + retention.stale.max(revalidation);
            let entry = Entry { value: value.clone(), stored_at: now, retention };
            self.entries.put(id, entry, value.bytes.saturating_add(record.identity.len()), expires_at);
            self.evict(now);
        }
    }

    /// Records a failure, on the same terms as [`Cache::store`].
    pub fn cool_down(&mut self, now: Time, id: RecordId, start: u64, cooldown: Cooldown, duration: Span) {
        let record = &self.records[id];
        if start > record.floor {
            let bytes = cooldown.error.bytes.saturating_add(record.identity.len());
            self.cooldowns.put(id, cooldown, bytes, now + duration);
            self.evict(now);
        }
    }

    pub fn evict(&mut self, now: Time) {
        while let Some(id) = self.entries.evict(now).or_else(|| self.cooldowns.evict(now)) {
            self.forget_if_unused(id);
        }
    }

    pub fn next_sweep(&self) -> Time {
        let expiry = self.entries.next_expiry().min(self.cooldowns.next_expiry());
        expiry.0.checked_next_multiple_of(SWEEP_INTERVAL.0).map_or(Time::NEVER, Time)
    }

    pub fn with_prefix(&mut self, prefix: &[u8], scope: Option<ScopeId>) -> Vec<RecordId> {
        for (_, id) in std::mem::take(&mut self.unordered).iter() {
            self.records[*id].position_in_unordered = None;
            self.in_order.insert(self.records[*id].identity.clone(), *id);
        }
        (self.in_order.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded)))
            .take_while(|(identity, _)| identity.starts_with(prefix))
            .map(|(_, id)| *id)
            .filter(|id| scope.is_none_or(|scope| self.records[*id].scope == scope))
            .collect()
    }

    pub fn in_scope(&self, scope: ScopeId) -> impl Iterator<Item = RecordId> {
        self.by_scope.get(scope.index()).into_iter().flat_map(Table::iter).map(|(_, id)| *id)
    }

    pub fn has_records_in(&self, scope: ScopeId) -> bool {
        self.by_scope.get(scope.index()).is_some_and(|records| !records.is_empty())
    }

    /// Drops the entry and the cooldown, and fences the flights started so far. One that has not started
    /// will see the world as it is after this, so it stays open to joins.
    pub fn invalidate(&mut self, id: RecordId, latest_start: u64, has_started: impl Fn(FlightId) -> bool) {
        let record = &mut self.records[id];
        record.floor = latest_start;
        record.joinable.take_if(|flight| has_started(*flight));
        self.entries.remove(id);
        self.cooldowns.remove(id);
        self.forget_if_unused(id);
    }

    fn forget_if_unused(&mut self, id: RecordId) {
        if self.records[id].flights > 0 || self.entries.holds(id) || self.cooldowns.holds(id) {
            return;
        }
        let record = self.records.remove(id);
        self.by_identity.remove(&record.identity);
        match record.position_in_unordered {
            Some(position) => Some(self.unordered.remove(position)),
            None => self.in_order.remove(&record.identity),
        };
        self.by_scope[record.scope.index()].remove(record.position_in_scope);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.by_identity.is_empty()
            && self.in_order.is_empty()
            && self.unordered.is_empty()
            && self.by_scope.iter().all(Table::is_empty)
    }
}
