//! New credentials: one refresh for all the flights that were turned down, after which each goes once more.

use http::HeaderMap;

use super::settle::Ending;
use crate::engine::flights::{Caller, Plan, State};
use crate::engine::report::Event;
use crate::engine::table::ScopeId;
use crate::engine::{Action, Engine, FlightId, Generation, Outcome, Priority, Reason, ScopeChoice, Time, Work};

impl Engine {
    pub(in crate::engine) fn update_credentials(&mut self, generation: Generation, headers: HeaderMap) {
        let Some(scope) = self.scopes.find(ScopeChoice::Account(generation)) else { return };
        if self.scopes.account_mut(scope).is_some_and(|account| account.replace_headers(headers)) {
            self.admission.forget_counts(scope);
        }
    }

    pub(in crate::engine) fn wait_for_refresh(
        &mut self,
        now: Time,
        generation: Generation,
        encloser: Option<FlightId>,
    ) -> Result<Outcome, Reason> {
        let ended = if self.is_closed { Reason::Closed } else { Reason::StaleAccount };
        let scope = self.scopes.find(ScopeChoice::Account(generation)).ok_or(ended)?;
        if encloser.is_some_and(|id| self.is_part_of_refresh(id)) {
            return Err(Reason::Cycle);
        }
        let flight = self.refresh(now, scope).map_err(|ending| ending.reason())?;
        let call = self.flights.add_call(flight, Caller { encloser, ..Caller::plain(Priority::Visible) });
        let lenders = self.lenders_around(None, encloser);
        self.add_lenders(flight, lenders);
        Ok(Outcome::Joined { call, flight })
    }

    /// Whether it is the refresh under way, or was made inside that one. Work that outlives a refresh is free again.
    #[inline]
    pub(super) fn is_part_of_refresh(&self, id: FlightId) -> bool {
        let refresh = || self.scopes.account(self.scopes.find(ScopeChoice::Inherited)?)?.refresh();
        self.flights[id].is_in_refresh
            && refresh().is_some_and(|it| self.flights[it].arrival <= self.flights[id].arrival)
    }

    /// Takes charge of a flight whose credentials were turned down, unless there is nothing to be done for it.
    pub(super) fn reauthorize(&mut self, now: Time, id: FlightId) -> bool {
        let flight = &self.flights[id];
        let (scope, arrival) = (flight.scope, flight.arrival);
        let Some(account) = self.scopes.account(scope) else { return false };
        let are_replaced = account.has_replaced(flight.credentials_version);
        // A refresh may be waiting for the calls made inside it, so they must not wait for it.
        let may_refresh = account.can_refresh() && !flight.is_in_refresh;
        if !(are_replaced || may_refresh) || !self.flights.recovery(id).try_reauthorize() {
            return false;
        }
        self.release_slots(id);
        self.announce_flight(id, Event::Retried { delay: 0.0 });
        if are_replaced {
            self.come_back(now, id);
            return true;
        }
        match self.refresh(now, scope) {
            Err(ending) => self.end_flight(now, id, ending),
            Ok(refresh) => {
                self.flights.enter_state(id, State::AwaitingRefresh(refresh), Time::NEVER);
                self.scopes.account_mut(scope).into_iter().for_each(|account| account.wait(arrival, id));
                let lenders = self.lenders_inside(id);
                self.add_lenders(refresh, lenders);
            }
        }
        true
    }

    /// The running refresh, started if need be; or else how those who wanted it must end.
    fn refresh(&mut self, now: Time, scope: ScopeId) -> Result<FlightId, Ending> {
        let account = self.scopes.account_mut(scope).ok_or(Ending::Cancelled(Reason::StaleAccount))?;
        if let Some(flight) = account.refresh() {
            return Ok(flight);
        }
        if let Some(error) = account.recent_failure(now) {
            return Err(Ending::Failure { error, is_retryable: false });
        }
        let (flight, generation) = (self.flights.table().next_id(), account.generation());
        account.begin_refresh(flight);
        let priority = Priority::Visible;
        self.add_flight(&Plan::of(Work::Refresh, self.admission.services().none(), scope, priority, true), None);
        // A refresh token may work only once, so its result is wanted even after every caller has gone.
        self.flights.pin(flight, priority);
        self.actions.push_back(Action::Refresh { flight, account: generation });
        self.start(now, flight, None);
        Ok(flight)
    }

    pub(super) fn end_refresh(&mut self, now: Time, scope: ScopeId, ending: &Ending) {
        let Some(account) = self.scopes.account_mut(scope) else { return };
        let error = if let Ending::Failure { error, .. } = ending { Some(error.clone()) } else { None };
        for flight in account.end_refresh(now, error) {
            match ending {
                Ending::Success(_) => self.come_back(now, flight),
                Ending::Failure { error, .. } => {
                    self.end_flight(now, flight, Ending::Failure { error: error.clone(), is_retryable: false });
                }
                _ => self.end_flight(now, flight, Ending::Cancelled(ending.reason())),
            }
        }
    }
}
