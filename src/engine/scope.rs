//! Whose data it is. Ending a scope's generation removes every flight and record that it has, there and then,
//! so nothing later needs to compare generations but a call that was tied to one beforehand.

use std::ops::{Index, IndexMut};

use super::Engine;
use super::account::{Account, Credentials};
use super::action::Reason;
use super::admission::NO_SERVICE;
use super::observe::Event;
use super::settle::Ending;
use super::table::{FlightId, Names, Position, ScopeId, Table};
use super::time::Time;

const ANONYMOUS: ScopeId = ScopeId(0);

/// One login.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum ScopeChoice<'a> {
    /// The outer flight's, or else the signed-in account's.
    Inherited,
    Named(&'a [u8]),
    Account(Generation),
}

#[derive(Default)]
pub struct Scope {
    pub flights: Table<Position, FlightId>,
}

pub struct Scopes {
    table: Table<ScopeId, Scope>,
    names: Names<ScopeId>,
    pub current: ScopeId,
    generation: Generation,
}

impl Default for Scopes {
    fn default() -> Self {
        let mut table = Table::default();
        table.insert(Scope::default());
        Self { table, names: Names::default(), current: ANONYMOUS, generation: Generation::default() }
    }
}

impl Scopes {
    pub fn find(&self, name: &[u8]) -> Option<ScopeId> {
        self.names.get(name)
    }

    pub fn is_signed_in(&self, generation: Generation) -> bool {
        self.current != ANONYMOUS && generation == self.generation
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.table.iter().all(|(_, scope)| scope.flights.is_empty())
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.table[id]
    }
}

impl IndexMut<ScopeId> for Scopes {
    fn index_mut(&mut self, id: ScopeId) -> &mut Scope {
        &mut self.table[id]
    }
}

impl Engine {
    /// `None` when the call is tied to a generation that has ended.
    pub(super) fn resolve_scope(&mut self, choice: ScopeChoice, outer: Option<FlightId>) -> Option<ScopeId> {
        match choice {
            ScopeChoice::Inherited => Some(outer.map_or(self.scopes.current, |outer| self.flights[outer].scope)),
            ScopeChoice::Named(name) => Some(self.scope_named(name)),
            ScopeChoice::Account(generation) => self.scopes.is_signed_in(generation).then_some(self.scopes.current),
        }
    }

    fn scope_named(&mut self, name: &[u8]) -> ScopeId {
        let Scopes { table, names, current, .. } = &mut self.scopes;
        let is_needed =
            |id, scope: &Scope| id == *current || !scope.flights.is_empty() || self.cache.has_records_in(id);
        names.get(name).unwrap_or_else(|| names.add(table, name, Scope::default(), is_needed))
    }

    pub fn login(&mut self, now: Time, name: &[u8], credentials: Option<Credentials>) -> Generation {
        self.logout(now);
        self.scopes.current = self.scope_named(name);
        self.account = Account::new(credentials);
        self.scopes.generation
    }

    pub fn logout(&mut self, now: Time) {
        let scope = std::mem::replace(&mut self.scopes.current, ANONYMOUS);
        self.scopes.generation.0 = self.scopes.generation.0.wrapping_add(1);
        self.account = Account::default();
        self.end_generation(now, scope);
    }

    pub fn end_scope(&mut self, now: Time, name: &[u8]) {
        match self.scopes.find(name) {
            Some(scope) if scope == self.scopes.current => self.logout(now),
            Some(scope) => self.end_generation(now, scope),
            None => {}
        }
    }

    fn end_generation(&mut self, now: Time, scope: ScopeId) {
        self.observe(None, NO_SERVICE, Event::ScopeEnded);
        self.empty_scope(now, scope, Reason::StaleAccount);
    }

    /// Rejects every call, present and later.
    pub fn close(&mut self, now: Time) {
        self.is_closed = true;
        self.account = Account::default();
        for scope in self.scopes.table.ids() {
            self.empty_scope(now, scope, Reason::Closed);
        }
    }

    fn empty_scope(&mut self, now: Time, scope: ScopeId, reason: Reason) {
        let mut flights: Vec<FlightId> = self.scopes[scope].flights.iter().map(|(_, id)| *id).collect();
        flights.sort_by_cached_key(|id| self.flights[*id].arrival);
        for flight in flights {
            self.end_flight(now, flight, Ending::Cancelled(reason));
        }
        self.see_leavers_out(now);
        self.invalidate_records(self.cache.in_scope(scope).collect());
    }
}
