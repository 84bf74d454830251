//! What follows a failed attempt: a pause, new credentials, another attempt, or the end.

use super::Engine;
use super::action::Reason;
use super::cache::Cooldown;
use super::flight::State;
use super::observe::Event;
use super::settle::Ending;
use super::table::FlightId;
use super::time::{Span, Time};
use super::value::{Value, ValueId};

const FIRST_BACKOFF: Span = Span::millis(250);
const LONGEST_BACKOFF: Span = Span::millis(10_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The answer to [`super::Action::TimedOut`]; the attempt is still running.
    Overran,
    /// A network error, or the timeout of an inner call.
    Transient,
    Status(u16),
    /// Says nothing about the key: a refusal, an ended account, one caller's size limit.
    Incidental,
    Other,
}

/// A hook's say on a failure. Each field that is set overrules the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict {
    pub pause: Option<Span>,
    pub retryable: Option<bool>,
    pub remember: Option<bool>,
    pub unauthorized: Option<bool>,
}

pub struct Failure {
    pub error: ValueId,
    /// About how much memory the error holds.
    pub bytes: usize,
    pub cause: Cause,
    pub verdict: Verdict,
    /// Whether the reply was to the first hop, and that carried the account's credentials.
    pub answers_credentials: bool,
}

impl Engine {
    /// The running attempt certainly never left the machine.
    pub fn never_left(&mut self, id: FlightId) {
        if self.is_running(id) {
            self.flights[id].sends -= 1;
        }
    }

    pub fn was_sent(&self, id: FlightId) -> bool {
        self.flights.get(id).is_some_and(|flight| flight.sends > 0)
    }

    /// The caller resumes now to read the running attempt's reply, so there can be no other attempt.
    pub fn commit_to_attempt(&mut self, id: FlightId) {
        if self.is_running(id) {
            self.flights[id].policy.retries = 0;
            self.flights[id].rare().was_resent = true;
            let wishes = self.flights[id].waiters.iter().filter_map(|call| self.calls[*call].wishes.as_ref());
            let prefixes: Vec<_> = wishes.flat_map(|wishes| wishes.invalidates.clone()).collect();
            self.invalidate_all(&prefixes);
        }
    }

    pub fn fail(&mut self, now: Time, id: FlightId, failure: Failure) {
        let Failure { cause, verdict, .. } = failure;
        let error = self.values.hold(failure.error, failure.bytes, None);
        if !self.is_running(id) {
            return;
        }
        if cause == Cause::Overran {
            self.stop(id, Reason::Error(error.id));
        } else {
            self.flights[id].is_busy = false;
        }
        self.leave_state(now, id);
        if verdict.pause.is_some() {
            self.flights[id].rare().throttle = verdict.pause;
        }
        self.apply_throttle(now, id);

        let is_unauthorized = verdict.unauthorized.unwrap_or(cause == Cause::Status(401));
        if !(is_unauthorized && failure.answers_credentials && self.reauthorize(now, id)) {
            let flight = &self.flights[id];
            let is_retryable = verdict.retryable.unwrap_or_else(|| is_retryable(cause, flight.has_laned_operation()));
            if is_retryable && flight.policy.retries > 0 {
                self.retry(now, id);
            } else {
                if verdict.remember.unwrap_or(!is_unauthorized && cause != Cause::Incidental) {
                    self.cool_down(now, id, error.clone(), is_retryable);
                }
                self.end_flight(now, id, Ending::Failure { error: error.clone(), is_retryable });
            }
        }
        self.see_leavers_out(now);
    }

    fn cool_down(&mut self, now: Time, id: FlightId, error: Value, is_retryable: bool) {
        let flight = &self.flights[id];
        let longest = flight.retention.cooldown;
        if let Some(record) = flight.record.filter(|_| longest > Span::ZERO) {
            // Keys that failed together should not all come back together.
            let duration = Span(longest.0 - self.random.u64(0..=longest.0 / 10));
            self.cache.cool_down(now, record, flight.first_start, Cooldown { error, is_retryable }, duration);
        }
    }

    fn retry(&mut self, now: Time, id: FlightId) {
        let flight = &mut self.flights[id];
        flight.policy.retries -= 1;
        let rare = flight.rare();
        let nominal = (FIRST_BACKOFF.0 << rare.retries_spent.min(16)).min(LONGEST_BACKOFF.0);
        let delay = Span(self.random.u64(nominal * 4 / 5..=(nominal * 6 / 5).min(LONGEST_BACKOFF.0)));
        rare.retries_spent += 1;
        rare.backoff_until = now + delay;
        self.observe_flight(id, Event::Retried { delay: delay.as_millis() });
        if self.flights[id].is_busy {
            self.flights[id].state = State::Overrunning;
        } else {
            self.back_off(now, id);
        }
    }

    /// The flight keeps its slot until its next attempt, unless its service is paused.
    pub(super) fn back_off(&mut self, now: Time, id: FlightId) {
        let flight = &mut self.flights[id];
        let (service, until) = (flight.service, flight.rare().backoff_until);
        flight.state = State::BackingOff;
        if flight.holds_slot {
            if self.admission.is_paused(now, service) {
                return self.wait_out_pause(now, id);
            }
            self.idle_holders.insert((service, id));
        }
        self.set_deadline(id, until);
    }
}

fn is_retryable(cause: Cause, is_laned_operation: bool) -> bool {
    is_laned_operation
        || matches!(cause, Cause::Overran | Cause::Transient | Cause::Status(408 | 429 | 500 | 502..=504))
}
