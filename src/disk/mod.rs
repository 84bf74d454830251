//! The encrypted cache on disk. `docs/disk-format.md` describes its files.
//!
//! [`Disk`] hands commands to a thread, which takes them in order. Changes wait in memory for a few milliseconds, where
//! reads already see them, and then go to the index together. Only erasing happens on the caller's thread: it unlinks
//! the scope's key file, which needs no lock and no free space.

mod bodies;
mod command;
mod commit;
mod connection;
mod crypto;
mod entry;
mod eraser;
mod fields;
mod folder;
mod generation;
mod index;
mod outbox;
mod pending;
mod problem;
mod remembered;
mod rows;
mod schedule;
mod scopes;
mod store;
#[cfg(test)]
mod tests;
mod tombstones;
mod upkeep;
mod worker;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use command::{Command, Edit};
use eraser::Eraser;
use folder::Folder;
use outbox::Outbox;
use pending::Backlog;
pub use problem::Problem;
use worker::{Abandoned, Setup, Thread};

pub struct Options {
    pub path: PathBuf,
    pub key: Option<[u8; 32]>,
    pub max_bytes: u64,
}

#[derive(Clone)]
pub struct Name {
    /// Empty for the anonymous scope.
    pub scope: Box<[u8]>,
    /// An invalidation covers the keys whose bytes begin with its prefix.
    pub key: Box<[u8]>,
    /// All else that must be equal. It can hold credentials, so only a digest of it is stored.
    pub rest: Vec<u8>,
}

/// A key that a composite read.
#[derive(Clone)]
pub struct Part {
    pub scope: Box<[u8]>,
    pub key: Box<[u8]>,
}

pub struct Record {
    pub meta: Vec<u8>,
    pub body: Vec<u8>,
    pub parts: Vec<Part>,
}

pub enum Event<T> {
    Read { ticket: u64, found: Option<T> },
    Flushed,
    Problem(Problem),
}

/// Commands take effect in the order given, except that an erasure can also make earlier reads miss. Each read gets
/// one [`Event::Read`], in the order of asking. Only [`close`](Self::close) waits for the thread.
pub struct Disk<T> {
    setup: Setup<T>,
    thread: Option<Thread>,
    eraser: Eraser,
    backlog: Backlog,
    /// An invalidation may never have been written, so the next thread must begin by erasing every scope.
    lost_changes: bool,
}

impl<T: Send + 'static> Disk<T> {
    /// Returns at once; the folder is opened on the thread. `decode` runs there for each hit, and gives `None` for a
    /// damaged entry. `ring` is called on any thread, once for all that arrives until the next `take_events`.
    pub fn open(options: Options, decode: fn(Record) -> Option<T>, ring: impl Fn() + Send + Sync + 'static) -> Self {
        let folder = Arc::new(Folder::new(&options.path, options.key));
        let eraser = Eraser::new(folder.clone());
        let outbox = Arc::new(Outbox::new(ring));
        let setup = Setup { folder, max_bytes: options.max_bytes, outbox, decode };
        let thread = Thread::start(setup.clone(), eraser.fence(), false);
        Self { setup, thread, eraser, backlog: Backlog::default(), lost_changes: false }
    }

    pub fn read(&mut self, ticket: u64, name: Name) {
        let is_safe = self.finish_erasing();
        self.setup.outbox.expect_read(ticket);
        self.send(if is_safe { Command::Read(name) } else { Command::Miss });
    }

    /// After `keep_for` of system time the entry is the first to make room. A read does not check it.
    pub fn write(&mut self, name: Name, record: Record, keep_for: Option<Duration>) {
        if !self.finish_erasing() {
            return self.send(Edit::Displace(name));
        }
        match self.backlog.reserve(&name, &record) {
            Some(room) => self.send(Edit::Write { name, record, expires_us: keep_for.map(entry::expiry_us), room }),
            None => {
                self.setup.outbox.report(Problem::Overloaded);
                self.send(Edit::Displace(name));
            }
        }
    }

    pub fn remove(&mut self, name: Name) {
        self.send(Edit::Remove(name));
    }

    /// With no `scope`, in every scope.
    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<&[u8]>) {
        self.send(Edit::Invalidate { prefix: prefix.into(), scope: scope.map(Box::from) });
    }

    /// Once this returns, a crash of the process cannot bring the scope's entries back.
    pub fn erase_scope(&mut self, scope: &[u8]) {
        self.eraser.erase(scope);
        self.finish_erasing();
    }

    /// Erases the scope that the folder's last `set_login` named, in any run, unless it is this one. Notes this one.
    /// If another process has changed the note, this store's own last login is erased as well.
    pub fn set_login(&mut self, scope: Option<&[u8]>) {
        self.eraser.set_login(scope);
        self.finish_erasing();
    }

    /// Which of these scopes another run's `set_login` named last, if any.
    pub fn find_noted_login<N: AsRef<[u8]>>(&self, scopes: impl Iterator<Item = N>) -> Option<N> {
        self.eraser.find_noted_login(scopes)
    }

    /// If that is the noted login, forgets the note and erases nothing.
    pub fn release_login(&mut self, scope: &[u8]) {
        self.eraser.release_login(scope);
        self.finish_erasing();
    }

    /// Names a file elsewhere that erasing the scope must delete too, also in a later run.
    pub fn remember_file(&mut self, scope: &[u8], path: &Path) {
        self.send(Edit::RememberFile { scope: scope.into(), path: folder::absolute(path) });
    }

    pub fn forget_file(&mut self, scope: &[u8], path: &Path) {
        self.send(Edit::ForgetFile { scope: scope.into(), path: folder::absolute(path) });
    }

    /// Gives one [`Event::Flushed`], when all before it is on disk or has failed.
    pub fn flush(&mut self) {
        self.finish_erasing();
        self.setup.outbox.expect_flush();
        self.send(Command::Flush);
    }

    pub fn take_events(&mut self, into: &mut VecDeque<Event<T>>) {
        self.setup.outbox.take(into);
    }

    /// Waits a few seconds at most for all before it to be on disk, then ends the thread and closes every file.
    /// Reads that have not begun miss. A later command opens the folder again.
    pub fn close(&mut self) {
        self.stop();
    }

    /// False while an erasure cannot be done. Until it can, nothing may be read or stored.
    fn finish_erasing(&mut self) -> bool {
        let (erasures, outcome) = self.eraser.work();
        for erasure in erasures {
            self.send(Edit::Erased(erasure));
        }
        outcome.inspect_err(|&problem| self.setup.outbox.report(problem)).is_ok()
    }

    fn send(&mut self, command: impl Into<Command>) {
        let command = command.into();
        if self.thread.is_none() {
            self.thread = Thread::start(self.setup.clone(), self.eraser.fence(), self.lost_changes);
            self.lost_changes &= self.thread.is_none();
        }
        match &self.thread {
            Some(thread) => thread.send(command),
            None => {
                if matches!(command, Command::Edit(Edit::Invalidate { .. } | Edit::Remove(_))) {
                    self.lost_changes = self.setup.folder.erase_every_scope().is_err();
                }
                self.setup.outbox.abandon_thread();
            }
        }
    }
}

impl<T> Disk<T> {
    fn stop(&mut self) {
        let (erasures, _) = self.eraser.work();
        let Some(thread) = self.thread.take() else { return };
        for erasure in erasures {
            thread.send(Edit::Erased(erasure).into());
        }
        if let Err(Abandoned { owes_invalidations }) = thread.stop() {
            self.lost_changes = true;
            self.eraser.fence_off_thread();
            // The process may end before there is a next thread.
            if owes_invalidations {
                let _ = self.setup.folder.erase_every_scope();
            }
            self.setup.outbox.abandon_thread();
        }
    }
}

impl<T> Drop for Disk<T> {
    fn drop(&mut self) {
        self.stop();
    }
}
