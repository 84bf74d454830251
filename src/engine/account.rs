//! The signed-in account's credentials, and the one refresh that all its calls share.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderMap;

use super::Engine;
use super::action::{Action, Reason};
use super::admission::{NO_SERVICE, Priority};
use super::flight::{Plan, Policy, State, Work};
use super::observe::Event;
use super::scope::Generation;
use super::settle::Ending;
use super::submit::Outcome;
use super::table::FlightId;
use super::time::{Span, Time};
use super::value::Value;
use crate::route::BoundHeaders;

/// How long a call waits for new credentials.
const REFRESH_PATIENCE: Span = Span::millis(90_000);
/// How long a failed refresh answers for the next one.
const REFRESH_COOLDOWN: Span = Span::millis(2_000);

pub struct Credentials {
    pub headers: BoundHeaders,
    pub can_refresh: bool,
}

/// Replaced whole when the generation ends.
#[derive(Default)]
pub struct Account {
    headers: Option<Arc<BoundHeaders>>,
    /// Counts replacements, which tells a late 401 for old credentials from one for these.
    version: u32,
    can_refresh: bool,
    pub refresh: Option<FlightId>,
    /// The flights that wait for the refresh, by arrival.
    pub waiting: BTreeMap<u64, FlightId>,
    failed_refresh: Option<(Value, Time)>,
}

impl Account {
    pub fn new(credentials: Option<Credentials>) -> Self {
        let Some(Credentials { headers, can_refresh }) = credentials else { return Self::default() };
        Self { headers: Some(Arc::new(headers)), can_refresh, ..Self::default() }
    }
}

impl Engine {
    /// Does nothing once the generation has ended.
    pub fn update_credentials(&mut self, generation: Generation, headers: HeaderMap) {
        if let Some(old) = self.account.headers.as_mut().filter(|_| self.scopes.is_signed_in(generation)) {
            *old = Arc::new(BoundHeaders { bases: old.bases.clone(), headers });
            self.account.version = self.account.version.wrapping_add(1);
        }
    }

    pub(super) fn credentials_for(&mut self, id: FlightId) -> Option<Arc<BoundHeaders>> {
        let flight = &mut self.flights[id];
        flight.credentials_version = self.account.version;
        self.account
            .headers
            .as_ref()
            .filter(|_| flight.policy.takes_credentials && flight.scope == self.scopes.current)
            .cloned()
    }

    /// The host asks for a refresh itself. The work is the engine's to hand out, so the call only joins.
    pub fn join_refresh(&mut self, now: Time, generation: Generation) -> Outcome {
        if self.is_closed {
            return Outcome::Refused(Reason::Closed);
        }
        if !self.scopes.is_signed_in(generation) {
            return Outcome::Refused(Reason::StaleAccount);
        }
        match self.refresh(now) {
            Ok(flight) => {
                if self.flights[flight].waiters.is_empty() {
                    self.set_deadline(flight, now + REFRESH_PATIENCE);
                }
                Outcome::Joined { call: self.add_call(flight, Priority::Visible), flight }
            }
            Err(error) => Outcome::Refused(Reason::Error(error.id)),
        }
    }

    /// Those who asked for it may hold the very slots that it waits for. The refresh itself goes on.
    pub(super) fn give_up_on_refresh(&mut self, now: Time, refresh: FlightId) {
        self.leaving.extend(self.flights[refresh].waiters.iter().map(|call| (*call, Reason::RefreshOverdue)));
        self.see_leavers_out(now);
    }

    /// Takes charge of a flight whose credentials were turned down, unless there is nothing to be done for it.
    pub(super) fn reauthorize(&mut self, now: Time, id: FlightId) -> bool {
        let flight = &mut self.flights[id];
        let are_replaced = flight.credentials_version != self.account.version && self.account.refresh.is_none();
        if flight.is_in_refresh || flight.rare().was_resent || !(are_replaced || self.account.can_refresh) {
            return false;
        }
        flight.rare().was_resent = true;
        self.release_slot(now, id);
        self.observe_flight(id, Event::Retried { delay: 0.0 });
        if are_replaced {
            self.come_back(now, id);
        } else if let Err(error) = self.refresh(now) {
            self.end_flight(now, id, Ending::Failure { error, is_retryable: false });
        } else {
            self.flights[id].state = State::AwaitingRefresh;
            self.account.waiting.insert(self.flights[id].arrival, id);
            self.set_deadline(id, now + REFRESH_PATIENCE);
        }
        true
    }

    /// The running refresh, started if need be, or the error of one that has just failed.
    fn refresh(&mut self, now: Time) -> Result<FlightId, Value> {
        if let Some(flight) = self.account.refresh {
            return Ok(flight);
        }
        self.account.failed_refresh.take_if(|(_, until)| *until <= now);
        if let Some((error, _)) = &self.account.failed_refresh {
            return Err(error.clone());
        }
        let flight = self.add_flight(&Plan {
            work: Work::Operation,
            policy: Policy::default(),
            lane: None,
            service: NO_SERVICE,
            scope: self.scopes.current,
            priority: Priority::Visible,
            is_in_refresh: true,
        });
        // A refresh token may work only once, so its result is wanted even after every caller has gone.
        self.flights[flight].pin(Priority::Visible);
        self.account.refresh = Some(flight);
        self.actions.push_back(Action::Refresh { flight });
        self.start(now, flight);
        Ok(flight)
    }

    pub(super) fn end_refresh(&mut self, now: Time, ending: Ending) {
        self.account.refresh = None;
        let error = if let Ending::Failure { error, .. } = ending { Some(error) } else { None };
        for flight in std::mem::take(&mut self.account.waiting).into_values() {
            match error.clone() {
                Some(error) => self.end_flight(now, flight, Ending::Failure { error, is_retryable: false }),
                None => self.come_back(now, flight),
            }
        }
        self.account.failed_refresh = error.map(|error| (error, now + REFRESH_COOLDOWN));
    }
}
