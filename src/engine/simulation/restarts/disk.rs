//! A disk that takes its orders in turn, as the real one does, and gives its answers at any later time.

use std::collections::VecDeque;

use super::history::OriginId;
use crate::engine::stored::StoredPart;
use crate::engine::{FlightId, Lifetime, ScopeName, StoredName, Time};

#[derive(Clone)]
pub struct Stored {
    pub name: StoredName,
    pub origin: OriginId,
    pub etag: Option<Box<[u8]>>,
    pub written_at: Time,
    pub lifetime: Lifetime,
    pub parts: Vec<StoredPart>,
}

impl Stored {
    fn is_covered(&self, prefix: &[u8], scope: Option<&[u8]>) -> bool {
        let parts = self.parts.iter().map(|(scope, key)| (&**scope, &**key));
        let mut keys = parts.chain([(&*self.name.scope, &*self.name.key)]);
        keys.any(|(of, key)| key.starts_with(prefix) && scope.is_none_or(|scope| scope == of))
    }
}

#[derive(Default)]
pub struct Disk {
    /// Whether it now and then drops a write, or misses what it has.
    pub is_faulty: bool,
    entries: Vec<Stored>,
    /// What a kill would leave.
    flushed: Vec<Stored>,
    login: Option<ScopeName>,
    /// Each is what the disk had when it was asked.
    answers: VecDeque<(FlightId, Option<Stored>)>,
}

impl Disk {
    pub fn new(is_faulty: bool) -> Self {
        Self { is_faulty, ..Self::default() }
    }

    /// Gives what it will answer with.
    pub fn read(&mut self, flight: FlightId, name: &StoredName) -> Option<OriginId> {
        let found = self.entries.iter().find(|entry| entry.name == *name);
        self.answers.push_back((flight, found.cloned()));
        found.map(|entry| entry.origin)
    }

    pub fn origins(&self) -> impl Iterator<Item = OriginId> {
        self.entries.iter().map(|entry| entry.origin)
    }

    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    pub fn next_answer(&mut self) -> Option<(FlightId, Option<Stored>)> {
        self.answers.pop_front()
    }

    pub fn write(&mut self, entry: Stored) {
        self.remove(&entry.name);
        self.entries.push(entry);
    }

    pub fn remove(&mut self, name: &StoredName) {
        self.entries.retain(|entry| entry.name != *name);
    }

    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<&[u8]>) {
        self.entries.retain(|entry| !entry.is_covered(prefix, scope));
    }

    /// It needs no flush.
    pub fn erase(&mut self, scope: &[u8]) {
        self.invalidate(b"", Some(scope));
        self.flushed.retain(|entry| !entry.is_covered(b"", Some(scope)));
    }

    pub fn set_login(&mut self, scope: Option<ScopeName>) {
        let previous = std::mem::replace(&mut self.login, scope.clone());
        previous.filter(|previous| Some(previous) != scope.as_ref()).into_iter().for_each(|it| self.erase(&it));
    }

    pub fn release_login(&mut self, scope: &ScopeName) {
        self.login.take_if(|login| login == scope);
    }

    pub fn flush(&mut self) {
        self.flushed = self.entries.clone();
    }

    /// A new process finds what was flushed.
    pub fn reopen(&mut self) {
        self.entries = self.flushed.clone();
        self.answers.clear();
    }
}
