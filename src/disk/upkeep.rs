//! Work that no command waits for. It is done in short steps, each inside a write transaction.

use std::time::Instant;

use super::entry::{EntryKeys, Label};
use super::folder::Folder;
use super::index::Index;
use super::problem::{Problem, Result};
use super::rows::{EMPTY_BYTES, Head};
use super::scopes::Scopes;

/// Each open loads the invalidations that are not retired, and retiring them visits every entry.
const MAX_TOMBSTONE_BYTES: u64 = 512 << 10;
/// SQLite's shared-memory file, and a few key files.
const SMALL_FILES_BYTES: u64 = 48 << 10;

/// How `max_bytes` is shared out.
#[derive(Clone, Copy)]
pub struct Budget {
    pub entry_bytes: i64,
    pub log_bytes: u64,
    /// Invalidations are retired once they take this much.
    tombstone_bytes: u64,
}

impl Budget {
    pub fn new(max_bytes: u64) -> Self {
        let log_bytes = (max_bytes / 16).min(4 << 20);
        // However small the bound, entries get half of it.
        let overhead = (log_bytes + SMALL_FILES_BYTES + EMPTY_BYTES as u64).min(max_bytes / 2);
        Self {
            entry_bytes: (max_bytes - overhead).try_into().unwrap_or(i64::MAX),
            log_bytes,
            tombstone_bytes: (max_bytes / 32).min(MAX_TOMBSTONE_BYTES),
        }
    }
}

pub struct Upkeep {
    /// The id from which lives have yet to be checked for having ended.
    next_life: Option<i64>,
    /// A scope was erased since that check began.
    check_lives_again: bool,
    has_leftovers: bool,
}

impl Upkeep {
    /// An earlier run may have left any of the work undone.
    pub fn new() -> Self {
        Self { next_life: None, check_lives_again: true, has_leftovers: true }
    }

    pub fn note_erasure(&mut self) {
        self.check_lives_again = true;
    }

    pub fn is_needed(&self, index: &Index, budget: Budget) -> bool {
        self.next_life.is_some() || self.check_lives_again || self.has_leftovers || needs_retiring(index, budget)
    }

    /// True if there is more to do.
    pub fn step(
        &mut self,
        index: &mut Index,
        scopes: &mut Scopes,
        folder: &Folder,
        budget: Budget,
        until: Instant,
    ) -> Result<bool> {
        // Dead entries go before live ones must make room.
        Ok(self.remove_erased(index, scopes, until)?
            || shrink(index, budget, until)?
            || (needs_retiring(index, budget) && retire_invalidations(index, scopes, folder, until)?)
            || self.remove_leftovers(index, folder, until))
    }

    fn remove_erased(&mut self, index: &mut Index, scopes: &mut Scopes, until: Instant) -> Result<bool> {
        if self.next_life.is_none() && std::mem::take(&mut self.check_lives_again) {
            self.next_life = Some(i64::MIN);
        }
        while let Some(life_id) = self.next_life {
            match index.rows().first_from_life(life_id)? {
                None => self.next_life = None,
                Some(head) if scopes.key_of(head.life)?.is_none() => index.rows().remove_row(head.row)?,
                Some(head) => self.next_life = head.life.id.max(life_id).checked_add(1),
            }
            if Instant::now() >= until {
                return Ok(true);
            }
        }
        Ok(self.check_lives_again)
    }

    /// What cannot be removed now is left to the next run.
    fn remove_leftovers(&mut self, index: &Index, folder: &Folder, until: Instant) -> bool {
        if self.has_leftovers {
            let _ = folder.remove_old_drafts();
            self.has_leftovers = index.generation.remove_older(folder, until).unwrap_or(false);
        }
        self.has_leftovers
    }
}

fn shrink(index: &mut Index, budget: Budget, until: Instant) -> Result<bool> {
    while index.rows().used_bytes()? > budget.entry_bytes && index.rows().evict()? {
        if Instant::now() >= until {
            return Ok(true);
        }
    }
    Ok(false)
}

fn needs_retiring(index: &Index, budget: Budget) -> bool {
    index.ledger.retiring > index.ledger.retired || index.tombstones.bytes() > budget.tombstone_bytes
}

/// Its place is kept in the ledger, so any process can go on with it.
fn retire_invalidations(index: &mut Index, scopes: &mut Scopes, folder: &Folder, until: Instant) -> Result<bool> {
    if index.ledger.retiring == index.ledger.retired {
        (index.ledger.retiring, index.ledger.checked_row) = (index.ledger.last_invalidation, 0);
    }
    loop {
        let checked_row = index.ledger.checked_row;
        let heads = index.rows().heads_after(checked_row)?;
        if heads.is_empty() {
            index.retire_invalidations()?;
            return Ok(true);
        }
        for head in heads {
            // Rows out of order would make this go round for ever.
            if head.row <= index.ledger.checked_row {
                return Err(Problem::Damaged);
            }
            if !is_live(&head, index, scopes, folder)? {
                index.rows().remove_row(head.row)?;
            }
            index.ledger.checked_row = head.row;
            if Instant::now() >= until {
                return Ok(true);
            }
        }
    }
}

fn is_live(head: &Head, index: &Index, scopes: &mut Scopes, folder: &Folder) -> Result<bool> {
    let Some(label) = scopes.key_of(head.life)?.and_then(|key| Label::open(head.id, &head.label, &key)) else {
        return Ok(false);
    };
    Ok(!index.tombstones.cover(&label.sources, label.after)
        && EntryKeys::gather(&label.sources, scopes, &folder.keys)?.is_some())
}
