//! Finds the records that an invalidation covers, in time that depends only on how many those are.
//!
//! It lists a record only while there is something to invalidate: an entry, a cooldown, or a flight that has started
//! or looked on disk.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use super::Record;
use crate::engine::table::{Id, Position, RecordId, Roster, ScopeId, Table};

/// Bounds the ordering that one invalidation may have to catch up on.
const MAX_UNORDERED: usize = 25_000;

type Records = Table<RecordId, Record>;
type Ordered = BTreeMap<Rc<[u8]>, RecordId>;

pub struct Listing {
    in_scope: Position,
    /// Until it is in the order.
    in_unordered: Option<Position>,
}

#[derive(Default)]
struct ScopeIndex {
    records: Roster<RecordId>,
    /// Made at the first invalidation that names the scope.
    ordered: Option<Ordered>,
}

#[derive(Default)]
pub struct Index {
    ordered: Ordered,
    /// Only invalidation needs the order, so a record waits here until one comes. Many are gone by then.
    unordered: Roster<RecordId>,
    by_scope: Vec<ScopeIndex>,
}

impl Index {
    pub fn add(&mut self, id: RecordId, record: &mut Record) {
        if record.listing.is_some() {
            return;
        }
        if self.by_scope.len() <= record.scope.index() {
            self.by_scope.resize_with(record.scope.index() + 1, ScopeIndex::default);
        }
        let scope = &mut self.by_scope[record.scope.index()];
        let in_unordered = (self.unordered.len() < MAX_UNORDERED).then(|| self.unordered.add(id));
        for ordered in scope.ordered.iter_mut().chain(in_unordered.is_none().then_some(&mut self.ordered)) {
            ordered.insert(record.identity.clone(), id);
        }
        record.listing = Some(Listing { in_scope: scope.records.add(id), in_unordered });
    }

    pub fn remove(&mut self, record: &mut Record) {
        let Some(Listing { in_scope, in_unordered }) = record.listing.take() else { return };
        let scope = &mut self.by_scope[record.scope.index()];
        scope.records.remove(in_scope);
        scope.ordered.take_if(|_| scope.records.is_empty());
        for ordered in scope.ordered.iter_mut().chain(in_unordered.is_none().then_some(&mut self.ordered)) {
            ordered.remove(&record.identity);
        }
        in_unordered.into_iter().for_each(|position| self.unordered.remove(position));
    }

    /// In every scope, unless one is named.
    pub fn with_prefix(&mut self, prefix: &[u8], scope: Option<ScopeId>, records: &mut Records) -> Vec<RecordId> {
        let ordered = match scope.map(|scope| self.by_scope.get_mut(scope.index())) {
            Some(None) => return Vec::new(),
            Some(Some(scope)) => (scope.ordered)
                .get_or_insert_with(|| scope.records.iter().map(|id| (records[id].identity.clone(), id)).collect()),
            None => {
                for id in std::mem::take(&mut self.unordered).iter() {
                    records[id].listing.iter_mut().for_each(|listing| listing.in_unordered = None);
                    self.ordered.insert(records[id].identity.clone(), id);
                }
                &mut self.ordered
            }
        };
        let from_prefix = ordered.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.take_while(|(identity, _)| identity.starts_with(prefix)).map(|(_, id)| *id).collect()
    }

    pub fn in_scope(&self, scope: ScopeId) -> impl Iterator<Item = RecordId> {
        self.by_scope.get(scope.index()).into_iter().flat_map(|scope| scope.records.iter())
    }

    pub fn has_any_in(&self, scope: ScopeId) -> bool {
        self.by_scope.get(scope.index()).is_some_and(|scope| !scope.records.is_empty())
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.ordered.is_empty() && self.unordered.is_empty() && self.by_scope.iter().all(|it| it.records.is_empty())
    }
}
