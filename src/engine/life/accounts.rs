//! Signing in, and the ends of scopes. What is on disk outlives a generation only if the same account takes over.

use super::settle::Ending;
use crate::engine::report::Event;
use crate::engine::table::ScopeId;
use crate::engine::{Credentials, DiskOrder, Engine, FlightId, Generation, Reason, ScopeChoice, Time};

impl Engine {
    pub(in crate::engine) fn sign_in(
        &mut self,
        now: Time,
        name: &[u8],
        credentials: Option<Credentials>,
        is_login: bool,
    ) -> Generation {
        let (current, named) = (self.scopes.current(), self.scopes.find(ScopeChoice::Named(name)));
        if let Some(scope) = named.filter(|scope| self.scopes.account(*scope).is_some()) {
            self.end_generation(now, scope);
        }
        if is_login && named != Some(current) {
            self.end_generation(now, current);
            self.order(DiskOrder::Erase(self.scopes.name(current)));
        }
        self.order(if is_login {
            DiskOrder::SetLogin(Some(name.into()))
        } else {
            DiskOrder::ReleaseLogin(name.into())
        });
        let scope = self.scope_named(name);
        self.admission.forget_counts(scope);
        self.scopes.sign_in(scope, credentials, is_login)
    }

    /// A scope that is not in use may still have entries from an earlier run.
    pub(in crate::engine) fn end_scope(&mut self, now: Time, choice: ScopeChoice) {
        let Some(name) = self.scopes.name_of(choice) else { return };
        let scope = self.scopes.find(choice);
        let is_logout = scope == Some(self.scopes.current());
        scope.into_iter().for_each(|scope| self.end_generation(now, scope));
        self.order(DiskOrder::Erase(name));
        if is_logout {
            self.order(DiskOrder::SetLogin(None));
        }
    }

    pub(in crate::engine) fn close(&mut self, now: Time) {
        self.is_closed = true;
        self.admission.ring_leases();
        self.scopes.all().into_iter().for_each(|scope| self.empty_scope(now, scope, Reason::Closed));
    }

    fn end_generation(&mut self, now: Time, scope: ScopeId) {
        self.announce_all(Event::ScopeEnded);
        if self.scopes.account(scope).is_some() {
            self.admission.forget_counts(scope);
        }
        self.empty_scope(now, scope, Reason::StaleAccount);
    }

    fn empty_scope(&mut self, now: Time, scope: ScopeId, reason: Reason) {
        self.take_scope(scope).into_iter().for_each(|flight| self.end_flight(now, flight, Ending::Cancelled(reason)));
    }

    /// Ends the scope, and gives its flights in the order of their arrival.
    pub(super) fn take_scope(&mut self, scope: ScopeId) -> Vec<FlightId> {
        let mut flights = self.scopes.end(scope);
        flights.sort_by_cached_key(|id| self.flights[*id].arrival);
        // First, so that no call is given an old value of this scope on its way out.
        self.cache.empty_scope(scope).into_iter().for_each(|run| self.watches.note_invalidation(run));
        flights
    }

    /// Makes the scope if it is new.
    #[inline]
    pub(super) fn scope_named(&mut self, name: &[u8]) -> ScopeId {
        self.scopes.named(name, |scope| self.cache.has_any_in(scope))
    }
}
