//! What each command does, and how pending changes reach the index. The worker decides when.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::commit::write_pending;
use super::connection::Connection;
use super::crypto::ScopeId;
use super::entry::{self, EntryId, EntryKeys, Label, Source};
use super::eraser::Fence;
use super::folder::Folder;
use super::index::Access;
use super::pending::{Draft, Pending, Room};
use super::problem::{Problem, Result};
use super::remembered::RememberedFiles;

use super::scopes::{Life, Scopes};
use super::upkeep::{Budget, Upkeep};
use super::{Name, Part, Record};

pub struct Store {
    folder: Arc<Folder>,
    fence: Fence,
    budget: Budget,
    connection: Connection,
    /// Whether the batch at hand can read the index.
    snapshot: Result<()>,
    scopes: Scopes,
    files: RememberedFiles,
    upkeep: Upkeep,
    /// A scope may have ended whose remembered files are still there.
    has_erased: bool,
    last_use_us: i64,
    pub pending: Pending,
    /// For the worker to report.
    pub problems: Vec<Problem>,
}

impl Store {
    pub fn new(folder: Arc<Folder>, fence: Fence, max_bytes: u64) -> Self {
        Self {
            budget: Budget::new(max_bytes),
            connection: Connection::new(folder.clone()),
            snapshot: Err(Problem::Unavailable),
            scopes: Scopes::new(folder.clone()),
            files: RememberedFiles::new(folder.clone()),
            upkeep: Upkeep::new(),
            has_erased: true,
            last_use_us: 0,
            pending: Pending::default(),
            problems: Vec::new(),
            folder,
            fence,
        }
    }

    /// The commands of a batch see all that other processes did before it began.
    pub fn begin_batch(&mut self) {
        self.snapshot = self.begin(Access::Read);
        // A lock is no problem until it makes a read miss.
        self.problems.extend(self.snapshot.err().filter(|&problem| problem != Problem::Locked));
    }

    pub fn end_batch(&mut self) {
        self.connection.roll_back();
    }

    pub fn read(&mut self, name: &Name) -> Option<Record> {
        self.find(EntryId::new(&self.folder.keys, name)).inspect_err(|&problem| self.problems.push(problem)).ok()?
    }

    pub fn write(&mut self, name: Name, record: Record, expires_us: Option<i64>, room: Room) {
        let id = EntryId::new(&self.folder.keys, &name);
        let Record { meta, body, parts } = record;
        let own = Part { scope: name.scope, key: name.key };
        let sources = [own].into_iter().chain(parts).map(|part| {
            let life = self.life(self.folder.keys.scope_id(&part.scope));
            Some(Source { life: life.inspect_err(|&problem| self.problems.push(problem)).ok()??, part })
        });
        let sources: Option<Vec<_>> = sources.collect();
        let used_us = self.next_use_us();
        let draft = sources.map(|sources| Draft { sources, meta, body, used_us, expires_us, _room: room });
        self.pending.change(id, draft, false);
    }

    /// A removal that is not `on_purpose` stands in for a store that was dropped.
    pub fn remove(&mut self, name: &Name, on_purpose: bool) {
        self.pending.change(EntryId::new(&self.folder.keys, name), None, on_purpose);
    }

    pub fn invalidate(&mut self, prefix: Box<[u8]>, scope: Option<&[u8]>) {
        self.pending.invalidate(scope.map(|scope| self.folder.keys.scope_id(scope)), prefix);
    }

    /// The caller's thread has unlinked the scope's key.
    pub fn erased(&mut self, scope: ScopeId) {
        self.files.delete_unnoted(scope);
        self.note_erasure();
    }

    /// `None` stands for every scope.
    pub fn erase(&mut self, scopes: impl IntoIterator<Item = Option<ScopeId>>) {
        scopes.into_iter().for_each(|scope| self.scopes.condemn(scope));
        self.problems.extend(self.scopes.finish_erasing().err());
        self.note_erasure();
    }

    pub fn remember_file(&mut self, scope: &[u8], path: PathBuf) {
        self.delete_erased_files();
        let scope = self.folder.keys.scope_id(scope);
        let life = self.life(scope);
        if !life.is_err_and(Problem::forbids_changes) {
            self.problems.extend(self.files.remember(scope, life, path).err());
        }
    }

    pub fn forget_file(&mut self, scope: &[u8], path: &Path) {
        self.delete_erased_files();
        self.problems.extend(self.files.forget(self.folder.keys.scope_id(scope), path).err());
    }

    pub fn delete_erased_files(&mut self) {
        if self.has_erased && self.connection.claim().is_ok() {
            self.has_erased = self.files.delete_ended(&mut self.scopes, &self.fence).is_err();
        }
    }

    /// Writes every invalidation, and as many changes as there is time for. Only a lock leaves all as it was.
    pub fn commit(&mut self, until: Instant) -> Result<()> {
        let mut outcome = self.try_commit(until);
        if outcome == Err(Problem::Damaged) {
            outcome = self.try_commit(until);
        }
        if let Some(problem) = outcome.err().filter(|&problem| problem != Problem::Locked) {
            // There may still be room for invalidations and removals, which matter more.
            self.problems.push(problem);
            self.pending.drop_drafts(|_| true);
            outcome = self.try_commit(until);
        }
        outcome
    }

    /// Makes sure in other ways that what is pending takes effect, since the index cannot be written.
    pub fn give_up(&mut self, problem: Problem) {
        self.problems.extend(self.pending.has_changes().then_some(problem));
        if problem.forbids_changes() {
            return self.pending.settle(usize::MAX);
        }
        let mut erased: Vec<_> = self.pending.invalidations().scopes().collect();
        let changes: Vec<_> = self.pending.changes().map(|(id, change)| (id, change.is_removal)).collect();
        self.pending.settle(changes.len());
        let can_read = self.begin(Access::Read).is_ok();
        for (id, is_removal) in changes {
            let is_absent = can_read && matches!(self.connection.index().and_then(|it| it.rows().find(id)), Ok(None));
            if !is_absent && (is_removal || !self.pending.hide(id)) {
                erased.push(Some(id.scope()));
            }
        }
        self.connection.roll_back();
        if !erased.is_empty() {
            self.erase(erased);
        }
    }

    pub fn needs_upkeep(&mut self) -> bool {
        self.connection.index().is_ok_and(|index| self.upkeep.is_needed(index, self.budget))
    }

    /// True if there is more to do.
    pub fn upkeep(&mut self, until: Instant) -> Result<bool> {
        self.transact(|store| {
            store.upkeep.step(store.connection.index()?, &mut store.scopes, &store.folder, store.budget, until)
        })
    }

    fn note_erasure(&mut self) {
        self.scopes.look_again();
        self.upkeep.note_erasure();
        self.has_erased = true;
    }

    /// Strictly rising, also when the clock is set back.
    fn next_use_us(&mut self) -> i64 {
        self.last_use_us = entry::now_us().max(self.last_use_us.saturating_add(1));
        self.last_use_us
    }

    /// `None` if the scope is being erased.
    fn life(&mut self, scope: ScopeId) -> Result<Option<Life>> {
        self.connection.claim()?;
        if self.fence.blocks(scope) {
            return Ok(None);
        }
        // An erasure may come just before the key is made, so the second look is the one that counts.
        Ok(self.scopes.begin_life(scope)?.filter(|_| !self.fence.blocks(scope)))
    }

    fn find(&mut self, id: EntryId) -> Result<Option<Record>> {
        let used_us = self.next_use_us();
        if let Some(draft) = self.pending.look_up(id) {
            let Some(draft) = draft else { return Ok(None) };
            draft.used_us = used_us;
            let keys = EntryKeys::gather(&draft.sources, &mut self.scopes, &self.folder.keys)?;
            let parts = entry::parts(&draft.sources);
            return Ok(keys.map(|_| Record { meta: draft.meta.clone(), body: draft.body.clone(), parts }));
        }
        self.snapshot?;
        let found = self.connection.index()?.rows().find(id);
        let Some((head, payload)) = found.inspect_err(|&problem| self.fail_batch(problem))? else { return Ok(None) };
        let Some(key) = self.scopes.key_of(head.life)? else { return Ok(None) };
        let Label { after, sources } = Label::open(id, &head.label, &key).ok_or(Problem::Damaged)?;
        let index = self.connection.index()?;
        if index.tombstones.cover(&sources, after) || self.pending.invalidations().cover(&sources, 0) {
            return Ok(None);
        }
        let Some(keys) = EntryKeys::gather(&sources, &mut self.scopes, &self.folder.keys)? else { return Ok(None) };
        let Some(sealed) = index.rows().load(payload)? else { return Ok(None) };
        let record = keys.open_payload(&head.label, sealed, entry::parts(&sources))?;
        self.pending.note_use(head.row, used_us);
        Ok(Some(record))
    }

    fn fail_batch(&mut self, problem: Problem) {
        self.snapshot = Err(problem);
        self.recover(problem);
    }

    fn recover(&mut self, problem: Problem) {
        self.connection.roll_back();
        if problem == Problem::Damaged {
            self.problems.push(problem);
            self.connection.discard_index();
        }
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        match self.try_begin(access).inspect_err(|&problem| self.recover(problem)) {
            Err(Problem::Damaged) => self.try_begin(access).inspect_err(|_| self.connection.roll_back()),
            outcome => outcome,
        }
    }

    fn try_begin(&mut self, access: Access) -> Result<()> {
        self.scopes.look_again();
        self.connection.begin(access, &mut self.pending)?;
        if self.connection.take_fresh() {
            self.upkeep = Upkeep::new();
            self.last_use_us = self.last_use_us.max(self.connection.index()?.rows().last_use_us()?);
        }
        Ok(())
    }

    fn transact<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.begin(Access::Write)?;
        let outcome = work(self).and_then(|result| self.connection.index()?.commit().map(|()| result));
        let result = outcome.inspect_err(|&problem| self.recover(problem))?;
        // The transaction stands even if this fails, and the next one tries again.
        let _ = self.connection.index()?.give_back_space(self.budget.log_bytes);
        Ok(result)
    }

    fn try_commit(&mut self, until: Instant) -> Result<()> {
        let written = self.transact(|store| {
            let index = store.connection.index()?;
            write_pending(&mut store.pending, index, &mut store.scopes, &store.folder.keys, store.budget, until)
        })?;
        self.pending.settle(written);
        self.pending.retry_hidden();
        Ok(())
    }
}
