//! Changes that have taken effect for reads but are not in the index yet.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hashlink::LinkedHashMap;

use super::bodies::Bodies;
use super::crypto::ScopeId;
use super::entry::{EntryId, Source};
use super::tombstones::Tombstones;
use super::{Name, Record};

const MAX_BACKLOG_BYTES: usize = 128 << 20;
/// About what a store or a part takes in memory besides its bytes.
const BOOKKEEPING_BYTES: usize = 256;
const MAX_HIDDEN: usize = 16_384;

/// The bytes of all stores between the caller and the index.
#[derive(Default)]
pub struct Backlog(Arc<AtomicUsize>);

impl Backlog {
    /// A store of any size is let in when it is alone.
    pub fn reserve(&self, name: &Name, record: &Record) -> Option<Room> {
        let parts: usize = record.parts.iter().map(|part| part.scope.len() + part.key.len() + BOOKKEEPING_BYTES).sum();
        let name = name.scope.len() + name.key.len() + name.rest.len();
        let bytes = name + parts + record.meta.len() + record.body.len() + BOOKKEEPING_BYTES;
        let before = self.0.fetch_add(bytes, Ordering::Relaxed);
        let room = Room { backlog: self.0.clone(), bytes };
        (before == 0 || before + bytes <= MAX_BACKLOG_BYTES).then_some(room)
    }
}

/// One store's share of the backlog, given back on drop.
pub struct Room {
    backlog: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub struct Draft {
    pub sources: Vec<Source>,
    pub meta: Vec<u8>,
    pub body: Vec<u8>,
    pub used_us: i64,
    pub expires_us: Option<i64>,
    pub _room: Room,
}

impl Draft {
    /// Errs on the high side, so that an entry that does not fit never pushes out all the others.
    pub fn size_on_disk(&self) -> i64 {
        let label: usize = self.sources.iter().map(|it| it.part.scope.len() + it.part.key.len() + 48).sum();
        Bodies::size_on_disk(label + self.meta.len() + self.body.len() + BOOKKEEPING_BYTES)
    }
}

/// Removes what the index has under a name, and stores the draft if there is one.
pub struct Change {
    pub draft: Option<Draft>,
    /// The older entry was removed on purpose, and must not come back in a later run.
    pub is_removal: bool,
    first_turn: i64,
    last_turn: i64,
}

/// Each command has a turn, which counts up.
#[derive(Default)]
pub struct Pending {
    turn: i64,
    /// Oldest first.
    changes: LinkedHashMap<EntryId, Change>,
    /// Numbered by turn.
    invalidations: Tombstones,
    /// Rows that were read, and when.
    uses: Vec<(i64, i64)>,
    /// The turn of the oldest invalidation or use.
    waiting_since: Option<i64>,
    /// Entries that a failed store should have replaced. They wait here until the disk can be written again.
    hidden: HashSet<EntryId>,
}

impl Pending {
    pub fn next_turn(&mut self) -> i64 {
        self.turn += 1;
        self.turn
    }

    pub fn change(&mut self, id: EntryId, draft: Option<Draft>, is_removal: bool) {
        let turn = self.next_turn();
        self.hidden.remove(&id);
        match self.changes.get_mut(&id) {
            // It keeps its place, since a flush may be waiting for the change that it replaces.
            Some(older) => {
                *older = Change { draft, is_removal: is_removal || older.is_removal, last_turn: turn, ..*older }
            }
            None => drop(self.changes.insert(id, Change { draft, is_removal, first_turn: turn, last_turn: turn })),
        }
    }

    pub fn invalidate(&mut self, scope: Option<ScopeId>, prefix: Box<[u8]>) {
        let turn = self.next_turn();
        self.invalidations.add(scope, prefix, turn);
        self.waiting_since.get_or_insert(turn);
    }

    pub fn note_use(&mut self, row: i64, used_us: i64) {
        let turn = self.next_turn();
        self.uses.push((row, used_us));
        self.waiting_since.get_or_insert(turn);
    }

    /// `None` leaves the answer to the index, and `Some(None)` is a miss.
    pub fn look_up(&mut self, id: EntryId) -> Option<Option<&mut Draft>> {
        match self.changes.get_mut(&id) {
            Some(Change { draft, last_turn, .. }) => {
                Some(draft.as_mut().filter(|draft| !self.invalidations.cover(&draft.sources, *last_turn)))
            }
            None => self.hidden.contains(&id).then_some(None),
        }
    }

    pub fn invalidations(&self) -> &Tombstones {
        &self.invalidations
    }

    pub fn uses(&self) -> &[(i64, i64)] {
        &self.uses
    }

    pub fn changes(&self) -> impl Iterator<Item = (EntryId, &Change)> {
        self.changes.iter().map(|(&id, change)| (id, change))
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty() || !self.invalidations.is_empty()
    }

    pub fn oldest_turn(&self) -> Option<i64> {
        self.changes.front().map(|(_, change)| change.first_turn).into_iter().chain(self.waiting_since).min()
    }

    pub fn drop_drafts(&mut self, is_dropped: impl Fn(&Draft) -> bool) {
        for change in self.changes.values_mut() {
            change.draft.take_if(|draft| is_dropped(draft));
        }
    }

    /// Invalidations are written ahead of older stores, so the stores that they cover must go first.
    pub fn drop_invalidated_drafts(&mut self) {
        if !self.invalidations.is_empty() {
            for Change { draft, last_turn, .. } in self.changes.values_mut() {
                draft.take_if(|draft| self.invalidations.cover(&draft.sources, *last_turn));
            }
        }
    }

    /// Forgets every invalidation and use, and that many of the oldest changes.
    pub fn settle(&mut self, changes: usize) {
        for _ in 0..changes.min(self.changes.len()) {
            self.changes.pop_front();
        }
        if self.changes.is_empty() {
            self.changes = LinkedHashMap::new();
        }
        self.invalidations = Tombstones::default();
        self.uses.clear();
        self.waiting_since = None;
    }

    /// False if too many are hidden already.
    pub fn hide(&mut self, id: EntryId) -> bool {
        let has_room = self.hidden.len() < MAX_HIDDEN;
        if has_room {
            self.hidden.insert(id);
        }
        has_room
    }

    pub fn retry_hidden(&mut self) {
        for id in std::mem::take(&mut self.hidden) {
            self.change(id, None, false);
        }
    }
}
