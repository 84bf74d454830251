//! What an attempt shows of its service: what is left of its limits, and whether it is up.

use super::HeldUp;
use crate::engine::admission::Health;
use crate::engine::flights::Flight;
use crate::engine::{Allowance, Cause, Engine, Failure, FlightId, Head, Span, Time};

/// Bounds the work of one reply. Attempts past it go uncounted until their own replies.
const MOST_CHARGED_LATE: usize = 1_024;

fn health_of(status: u16) -> Health {
    if matches!(status, 502..=504) { Health::Down } else { Health::Up }
}

impl Engine {
    pub(super) fn see_head(&mut self, now: Time, id: FlightId, head: Head) {
        let is_throttle = self.note_throttle(id, &head);
        if is_throttle && self.flights[id].policy.is_classified {
            return self.flights.recovery(id).keep_allowances(head.allowances);
        }
        // A gateway that fails or refuses stands in front of the server's counts, so its silence says nothing.
        let is_telling = !head.allowances.is_empty() || !(is_throttle || head.status >= 500);
        self.see_reply(now, id, is_telling.then_some(&head.allowances));
        // The pause begins while the body is on its way.
        self.apply_throttle(now, id);
    }

    #[inline]
    pub(super) fn see_success(&mut self, now: Time, id: FlightId) {
        let &Flight { service, work, .. } = &self.flights[id];
        if self.admission.has_nothing_to_settle(service) {
            if self.flights.note_answer(id) && work.is_exchange() {
                self.admission.note_plain_reply(service);
            }
            return;
        }
        self.see_reply(now, id, Some(&[]));
        self.see_health(now, id, Health::Up);
    }

    /// A `fetch` gives its caller a failure's body to read as it does any other.
    pub(super) fn see_opening(&mut self, now: Time, id: FlightId, status: u16) {
        self.see_reply(now, id, Some(&[]));
        self.see_health(now, id, health_of(status));
    }

    pub(super) fn see_failure(&mut self, now: Time, id: FlightId, Failure { cause, verdict, is_judged, .. }: &Failure) {
        let is_exchange = self.flights[id].work.is_exchange();
        if let Some(allowances) = self.flights.take_allowances(id) {
            // A hook that wants no pause says that this is no throttle, as when the credit is gone.
            let is_telling =
                !allowances.is_empty() && (verdict.pause != Some(Span::ZERO) || verdict.retryable != Some(false));
            self.see_reply(now, id, is_telling.then_some(&allowances));
        }
        let health = match cause {
            _ if *is_judged => Health::Unknown,
            Cause::Overran | Cause::Network | Cause::Timeout => Health::Down,
            // A stream's status was counted when it opened.
            Cause::Status { .. } if self.flights[id].is_opened() => Health::Unknown,
            Cause::Status { status, .. } => health_of(*status),
            _ if is_exchange => Health::Up,
            // What an operation throws may come from anywhere.
            _ => Health::Unknown,
        };
        // An operation that has ended has had its reply, if there was to be one.
        if health == Health::Up || !(is_exchange || self.flights[id].is_busy) {
            self.see_reply(now, id, None);
        }
        self.see_health(now, id, health);
        self.see_silence(now, id);
    }

    /// For an attempt that ends with no more to be heard of it.
    #[inline]
    pub(super) fn see_silence(&mut self, now: Time, id: FlightId) {
        if let Some(allowances) = self.flights.take_allowances(id).filter(|allowances| !allowances.is_empty()) {
            self.see_reply(now, id, Some(&allowances));
        }
        if self.flights.note_answer(id) {
            self.admission.settle_spending(now, id, false);
        }
        self.see_health(now, id, Health::Unknown);
    }

    /// With no allowances it teaches nothing, not even that there are none.
    #[inline]
    fn see_reply(&mut self, now: Time, id: FlightId, allowances: Option<&[Allowance]>) {
        if !self.flights.note_answer(id) {
            return;
        }
        let flight = &self.flights[id];
        let has_spread = allowances
            .filter(|_| flight.work.is_exchange() && self.has_current_credentials(id))
            .is_some_and(|allowances| {
                self.admission.learn(now, id, &flight.demand(), flight.started_at, allowances, self.max_pause)
            });
        self.admission.settle_spending(now, id, true);
        if has_spread {
            let service = flight.service;
            for other in Vec::from_iter(self.admission.holders().take(MOST_CHARGED_LATE)) {
                let flight = &self.flights[other];
                if flight.service == service && flight.is_unanswered && self.has_current_credentials(other) {
                    self.admission.charge_late(other, &flight.demand(), flight.started_at);
                }
            }
        }
    }

    fn has_current_credentials(&self, id: FlightId) -> bool {
        let flight = &self.flights[id];
        self.scopes.account(flight.scope).is_none_or(|account| account.version() == flight.credentials_version)
    }

    #[inline]
    fn see_health(&mut self, now: Time, id: FlightId, health: Health) {
        let flight = &self.flights[id];
        if flight.lane.is_some() && self.admission.note_health(now, flight.service, id, health, self.max_pause) {
            self.held_up.push(HeldUp::Service(flight.service, None));
        }
    }
}
