//! Which keys each composite or watch read, so that invalidating one of those reaches it too.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{IdentityBytes, Version};
use crate::engine::table::{Id, ReadingId, RecordId, ScopeId, Table};
use crate::engine::watches::Run;

/// About what the lists take for each key that was read, beside its bytes.
const PART_BYTES: usize = 160;
const VERSION_BYTES: usize = 48;

type Key = Rc<[u8]>;
type Dropped = Rc<RefCell<Vec<ReadingId>>>;

/// What one flight read. It lasts while that flight, its entry or a composite made of it holds this.
pub type Reading = Rc<Hold>;

pub struct Hold {
    id: ReadingId,
    dropped: Dropped,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push(self.id);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Composite(RecordId),
    Watch(Run),
}

struct Row {
    reader: Reader,
    parts: Vec<(ScopeId, Key)>,
    /// Of the values and errors that a composite got, so that a watch can tell when it is made of old ones.
    versions: BTreeMap<IdentityBytes, Version>,
    /// Of the composites whose outcomes it got. Linking them, and not copying their keys, keeps a long chain linear.
    /// Each was complete by then, so no readings can hold each other in a circle.
    inner: BTreeMap<ReadingId, Reading>,
    /// Those that got its outcome or waited for it. One that only waited may be gone.
    outer: BTreeSet<ReadingId>,
}

/// What one run of a watch has found out about readings, so that it looks into each only once.
#[derive(Default)]
pub struct Survey {
    /// The watch now hears of their parts itself.
    followed: HashSet<ReadingId>,
    outdated: HashSet<ReadingId>,
}

#[derive(Default)]
pub struct Readings {
    rows: Table<ReadingId, Row>,
    by_key: BTreeSet<(Key, ScopeId, ReadingId)>,
    by_scope: BTreeSet<(ScopeId, Key, ReadingId)>,
    dropped: Dropped,
}

impl Readings {
    pub fn begin(&mut self, reader: Reader) -> Reading {
        let (parts, versions, inner, outer) = Default::default();
        let id = self.rows.insert(Row { reader, parts, versions, inner, outer });
        Rc::new(Hold { id, dropped: self.dropped.clone() })
    }

    pub fn add_part(&mut self, reading: &Reading, scope: ScopeId, key: &[u8]) {
        let key = Key::from(key);
        if self.by_key.insert((key.clone(), scope, reading.id)) {
            self.by_scope.insert((scope, key.clone(), reading.id));
            self.rows[reading.id].parts.push((scope, key));
        }
    }

    pub fn reader(&self, reading: &Reading) -> Reader {
        self.rows[reading.id].reader
    }

    pub fn add_version(&mut self, reading: &Reading, identity: &IdentityBytes, version: Version) {
        self.rows[reading.id].versions.insert(identity.clone(), version);
    }

    /// `inner` may read more yet. Whatever voids it voids `reading` too.
    pub fn add_awaited(&mut self, reading: &Reading, inner: &Reading) {
        self.rows[inner.id].outer.insert(reading.id);
    }

    /// `inner` reads no more.
    pub fn add_inner(&mut self, reading: &Reading, inner: &Reading) {
        if self.rows[reading.id].reader == self.rows[inner.id].reader {
            // A composite that builds on its own last value would keep a link to every version that it ever had.
            self.all_parts(inner).into_iter().for_each(|(scope, key)| self.add_part(reading, scope, &key));
        } else {
            self.add_awaited(reading, inner);
            self.rows[reading.id].inner.insert(inner.id, inner.clone());
        }
    }

    pub fn bytes(&self, reading: &Reading) -> usize {
        let Row { parts, versions, .. } = &self.rows[reading.id];
        let keys = parts.iter().map(|(_, key)| PART_BYTES + key.len());
        keys.chain(versions.keys().map(|identity| VERSION_BYTES + identity.len())).sum()
    }

    /// Each key once, those that its inner composites read included.
    pub fn all_parts(&self, reading: &Reading) -> BTreeSet<(ScopeId, Key)> {
        self.with_inner(reading, &mut HashSet::default()).flat_map(|row| row.parts.iter().cloned()).collect()
    }

    pub fn follow(&self, reading: &Reading, survey: &mut Survey) -> Vec<(IdentityBytes, Version)> {
        let rows = self.with_inner(reading, &mut survey.followed);
        rows.flat_map(|row| &row.versions).map(|(identity, version)| (identity.clone(), *version)).collect()
    }

    /// Passes over those that have been seen, and adds the others to them.
    fn with_inner(&self, reading: &Reading, seen: &mut HashSet<ReadingId>) -> impl Iterator<Item = &Row> {
        let mut unvisited = Vec::from_iter(seen.insert(reading.id).then_some(reading.id));
        std::iter::from_fn(move || {
            let row = &self.rows[unvisited.pop()?];
            unvisited.extend(row.inner.keys().copied().filter(|id| seen.insert(*id)));
            Some(row)
        })
    }

    /// Whether it or an inner one got an older version than the newest. All on the way to that one are noted too.
    pub fn has_older(&self, reading: &Reading, survey: &mut Survey, newest: impl Fn(&[u8]) -> Option<Version>) -> bool {
        let (mut unvisited, mut reached_from) = (vec![(reading.id, None)], HashMap::default());
        while let Some((id, outer)) = unvisited.pop() {
            if survey.followed.contains(&id) || reached_from.contains_key(&id) {
                continue;
            }
            reached_from.insert(id, outer);
            let Row { versions, inner, .. } = &self.rows[id];
            if survey.outdated.contains(&id) || versions.iter().any(|(part, version)| newest(part) > Some(*version)) {
                survey.outdated.extend(std::iter::successors(Some(id), |id| reached_from[id]));
                return true;
            }
            unvisited.extend(inner.keys().map(|inner| (*inner, Some(id))));
        }
        false
    }

    /// Gives all that read such keys, and forgets that the composites did. With no scope, the keys of all.
    pub fn void(&mut self, prefix: &[u8], scope: Option<ScopeId>) -> Vec<Reader> {
        self.sweep();
        if self.by_key.is_empty() {
            return Vec::new();
        }
        let mut unvisited: Vec<ReadingId> = match scope {
            Some(scope) => (self.by_scope.range((scope, prefix.into(), ReadingId::FIRST)..))
                .map_while(|(of, key, id)| (*of == scope && key.starts_with(prefix)).then_some(*id))
                .collect(),
            None => (self.by_key.range((prefix.into(), ScopeId::FIRST, ReadingId::FIRST)..))
                .map_while(|(key, _, id)| key.starts_with(prefix).then_some(*id))
                .collect(),
        };
        let mut readers = Vec::new();
        while let Some(id) = unvisited.pop() {
            readers.push(self.rows[id].reader);
            if matches!(self.rows[id].reader, Reader::Composite(_)) {
                self.unlist(id);
            }
            let outer = std::mem::take(&mut self.rows[id].outer);
            unvisited.extend(outer.into_iter().filter(|id| self.rows.get(*id).is_some()));
        }
        readers
    }

    pub fn has_any_in(&self, scope: ScopeId) -> bool {
        !self.by_scope.is_empty()
            && self.by_scope.range((scope, Key::default(), ReadingId::FIRST)..).next().is_some_and(|it| it.0 == scope)
    }

    /// Frees those that nothing holds any more. A loop, since a chain can be deeper than the stack.
    #[inline]
    pub fn sweep(&mut self) {
        while let Some(id) = { self.dropped.borrow_mut().pop() } {
            self.unlist(id);
            for inner in self.rows.remove(id).inner.into_values() {
                self.rows[inner.id].outer.remove(&id);
            }
        }
    }

    fn unlist(&mut self, id: ReadingId) {
        for (scope, key) in std::mem::take(&mut self.rows[id].parts) {
            self.by_key.remove(&(key.clone(), scope, id));
            self.by_scope.remove(&(scope, key, id));
        }
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.rows.len()
    }
}
