//! What each value was made of, and what has been forgotten since. From those two it judges each answer.

use std::collections::{BTreeSet, HashMap};

use super::Scope;
use crate::engine::stored::StoredPart;
use crate::engine::{Span, Time, ValueId};

/// A place in the order of all that has happened.
pub type Moment = u64;
pub type OriginId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub scope: Scope,
    pub key: &'static str,
    pub form: u8,
    pub service: Option<&'static str>,
}

/// A key, and when the work on it began.
pub type Read = (Scope, &'static str, Moment);

/// One result, which has a new [`ValueId`] each time that it comes from the disk.
#[derive(Clone, Debug)]
pub struct Origin {
    pub identity: Option<Identity>,
    pub started: Moment,
    pub made_at: Time,
    /// Its own key, and those of all the values that it was made of.
    pub reads: BTreeSet<Read>,
    /// Whether no other key can take it along, as that of an inner call which failed may.
    pub has_exact_reads: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The end of a generation whose stored entries are kept.
    Memory,
    /// An invalidation, which a kill may undo.
    Unflushed,
    Lasting,
}

#[derive(Debug)]
struct Forgetting {
    at: Moment,
    prefix: &'static str,
    scope: Option<Scope>,
    reach: Reach,
}

impl Forgetting {
    fn covers(&self, (scope, key, at): &Read) -> bool {
        *at < self.at && key.starts_with(self.prefix) && self.scope.is_none_or(|it| it == *scope)
    }
}

#[derive(Default)]
pub struct History {
    moment: Moment,
    origins: Vec<Origin>,
    /// What the engine holds, and since when. An error has no origin.
    held: HashMap<ValueId, Option<(OriginId, Moment)>>,
    forgettings: Vec<Forgetting>,
    /// Those that this process has made, or asked the disk for.
    met: BTreeSet<OriginId>,
    erased: BTreeSet<OriginId>,
    /// The start of the newest value that was stored.
    newest: HashMap<Identity, Moment>,
    /// What must be on disk, with the least `ttl` that it has there.
    promised: HashMap<Identity, (OriginId, Span)>,
}

impl History {
    pub fn next_moment(&mut self) -> Moment {
        self.moment += 1;
        self.moment
    }

    pub fn add(&mut self, origin: Origin) -> OriginId {
        origin.identity.inspect(|identity| self.withdraw_promise(identity));
        self.origins.push(origin);
        self.meet(self.origins.len() - 1);
        self.origins.len() - 1
    }

    pub fn meet(&mut self, origin: OriginId) {
        self.met.insert(origin);
    }

    /// A value for the engine to hold.
    pub fn hand_over(&mut self, origin: Option<OriginId>) -> ValueId {
        let moment = self.next_moment();
        self.held.insert(ValueId(moment as u32), origin.map(|origin| (origin, moment)));
        ValueId(moment as u32)
    }

    pub fn take_back(&mut self, value: ValueId) {
        self.held.remove(&value).expect("a value was forgotten twice");
    }

    pub fn holds_nothing(&self) -> bool {
        self.held.is_empty()
    }

    fn holding(&self, value: ValueId) -> (OriginId, Moment) {
        self.held.get(&value).expect("a forgotten value was named").expect("an error was taken for a result")
    }

    pub fn origin_id(&self, value: ValueId) -> OriginId {
        self.holding(value).0
    }

    pub fn origin(&self, value: ValueId) -> &Origin {
        &self.origins[self.origin_id(value)]
    }

    pub fn forget(&mut self, prefix: &'static str, scope: Option<Scope>, reach: Reach) {
        let forgetting = Forgetting { at: self.next_moment(), prefix, scope, reach };
        let is_covered = |origin: &Origin| origin.reads.iter().any(|read| forgetting.covers(read));
        self.promised.retain(|_, (origin, _)| reach == Reach::Memory || !is_covered(&self.origins[*origin]));
        self.forgettings.push(forgetting);
    }

    /// For the login of an earlier run. Only the disk knows its name, so what this process has met may live on.
    pub fn erase_stored(&mut self, scope: Scope) {
        let is_covered = |origin: &OriginId| self.origins[*origin].reads.iter().any(|read| read.0 == scope);
        self.promised.retain(|_, (origin, _)| !is_covered(origin));
        self.erased.extend((0..self.origins.len()).filter(|origin| is_covered(origin) && !self.met.contains(origin)));
    }

    pub fn is_quiet_since(&self, moment: Moment) -> bool {
        self.forgettings.last().is_none_or(|last| last.at < moment)
    }

    pub fn flush(&mut self) {
        self.forgettings.iter_mut().filter(|it| it.reach == Reach::Unflushed).for_each(|it| it.reach = Reach::Lasting);
    }

    pub fn restart(&mut self, was_killed: bool) {
        self.forgettings.retain(|forgetting| forgetting.reach == Reach::Lasting);
        self.held.clear();
        self.met.clear();
        if was_killed {
            self.newest.clear();
            self.promised.clear();
        }
    }

    pub fn note_stored(&mut self, value: ValueId) {
        let Origin { identity, started, .. } = *self.origin(value);
        self.newest.insert(identity.expect("a value with no key was stored"), started);
    }

    pub fn newest(&self, identity: Option<Identity>) -> Moment {
        identity.and_then(|identity| self.newest.get(&identity).copied()).unwrap_or(0)
    }

    pub fn promise(&mut self, origin: OriginId, ttl: Span) {
        self.promised.extend(self.origins[origin].identity.map(|identity| (identity, (origin, ttl))));
    }

    pub fn withdraw_promise(&mut self, identity: &Identity) {
        self.promised.remove(identity);
    }

    /// What the disk must have for a call with that `ttl`.
    pub fn owed(&self, now: Time, identity: &Identity, ttl: Span) -> Option<OriginId> {
        let &(origin, stored_ttl) = self.promised.get(identity)?;
        (now - self.origins[origin].made_at < ttl.min(stored_ttl)).then_some(origin)
    }

    /// The disk can forget a composite only by the keys that it is given with it.
    pub fn check_listed(&self, value: ValueId, parts: &[StoredPart]) {
        let origin = self.origin(value);
        for &(scope, key, _) in &origin.reads {
            let is_own = origin.identity.is_some_and(|it| (it.scope, it.key) == (scope, key));
            let is_listed = parts.iter().any(|part| (&*part.0, &*part.1) == (scope.as_bytes(), key.as_bytes()));
            assert!(is_own || is_listed, "{origin:?} was stored without {key:?} of {scope:?}");
        }
    }

    /// For a value that goes to a call which was made at that moment.
    pub fn check(&self, value: ValueId, identity: Option<Identity>, called: Moment) {
        let (origin, held_since) = self.holding(value);
        assert_eq!(self.origins[origin].identity, identity, "a value crossed over");
        self.check_not_forgotten(origin, held_since, called);
    }

    /// The next process would serve it.
    pub fn check_on_disk(&self, origin: OriginId) {
        self.check_not_forgotten(origin, Moment::MAX, Moment::MAX);
    }

    fn check_not_forgotten(&self, id: OriginId, held_since: Moment, called: Moment) {
        let origin = &self.origins[id];
        assert!(!self.erased.contains(&id), "{origin:?} outlived the login of an earlier run");
        let first_read = origin.reads.iter().map(|read| read.2).min().unwrap_or(called);
        for forgetting in self.forgettings.iter().rev().take_while(|it| first_read < it.at) {
            let applies = forgetting.at < called && (forgetting.reach != Reach::Memory || held_since < forgetting.at);
            let is_covered = origin.reads.iter().any(|read| forgetting.covers(read));
            assert!(!(applies && is_covered), "{origin:?} outlived {forgetting:?}");
        }
    }
}
