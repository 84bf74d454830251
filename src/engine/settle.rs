//! How a flight ends. Success, failure and cancellation all pass through [`Engine::end_flight`], and its
//! slot is given back in one place, when the work has really stopped.

use super::Engine;
use super::action::{Action, Reason, Source};
use super::call::Caller;
use super::flight::{State, Work};
use super::observe::{Conclusion, Event};
use super::table::{CallId, FlightId};
use super::time::Time;
use super::value::{Value, ValueId};

pub enum Ending {
    Success(Value),
    Failure { error: Value, is_retryable: bool },
    Cancelled(Reason),
}

impl Engine {
    pub fn is_running(&self, id: FlightId) -> bool {
        self.flights.get(id).is_some_and(|flight| flight.state == State::Running)
    }

    /// The running attempt gave a result of about that many bytes.
    pub fn succeed(&mut self, now: Time, id: FlightId, result: ValueId, bytes: usize, etag: Option<Box<[u8]>>) {
        let value = self.values.hold(result, bytes, etag);
        self.succeed_with(now, id, value);
    }

    /// The server says that the entry which the running attempt offered is still good.
    pub fn renew(&mut self, now: Time, id: FlightId) {
        if self.is_running(id)
            && let Some(value) = self.flights[id].rare().revalidates.take()
        {
            self.succeed_with(now, id, value);
        }
    }

    fn succeed_with(&mut self, now: Time, id: FlightId, value: Value) {
        if !self.is_running(id) {
            return;
        }
        let flight = &mut self.flights[id];
        flight.is_busy = false;
        if let Some(record) = flight.record {
            let mut retention = flight.retention;
            if flight.is_fresh && !retention.keeps_successes() {
                // It replaces the entry even so, on the terms that the entry had.
                retention = self.cache.entries.get(now, record).map_or(retention, |entry| entry.retention);
            }
            if flight.is_fresh || retention.keeps_successes() {
                self.cache.store(now, record, flight.first_start, &value, retention);
            }
        }
        self.end_flight(now, id, Ending::Success(value));
    }

    /// An operation that was told to stop has ended.
    pub fn ended(&mut self, now: Time, id: FlightId) {
        let Some(state @ (State::Lingering | State::Overrunning)) = self.flights.get(id).map(|flight| flight.state)
        else {
            return;
        };
        self.flights[id].is_busy = false;
        if state == State::Lingering { self.retire(now, id) } else { self.back_off(now, id) }
    }

    /// Follow with [`Engine::see_leavers_out`] if the flight may have inner calls.
    pub(super) fn end_flight(&mut self, now: Time, id: FlightId, ending: Ending) {
        let outcome = match ending {
            Ending::Success(_) => Conclusion::Success,
            Ending::Failure { .. } => Conclusion::Failure,
            Ending::Cancelled(reason) => {
                self.stop(id, reason);
                reason.into()
            }
        };
        self.apply_throttle(now, id);
        self.leave_state(now, id);
        self.end_observed_wait(id);
        self.observe_flight(id, Event::Settled { outcome });

        let mut waiters = std::mem::take(&mut self.flights[id].waiters);
        waiters.sort_unstable_by_key(|call| self.calls[*call].arrival);
        for call in waiters {
            let result = self.result_for(now, call, &ending);
            self.settle_call(call, result);
        }

        let flight = &mut self.flights[id];
        self.scopes[flight.scope].flights.remove(flight.position_in_scope);
        if let Some(record) = flight.record.take() {
            self.cache.detach(record, id);
        }
        if flight.is_busy {
            flight.state = State::Lingering;
        } else {
            self.retire(now, id);
        }
        if self.account.refresh == Some(id) {
            self.end_refresh(now, ending);
        }
    }

    fn result_for(&mut self, now: Time, id: CallId, ending: &Ending) -> Result<(ValueId, Source), Reason> {
        let call = &self.calls[id];
        match ending {
            Ending::Success(value) => Ok((value.id, call.source)),
            Ending::Cancelled(reason) => Err(*reason),
            Ending::Failure { error, is_retryable } => {
                let wish = call.wishes.as_ref().filter(|_| *is_retryable).map(|wish| (wish.ttl, wish.stale_if_error));
                let stale = (self.flights[call.flight].record.zip(wish))
                    .and_then(|(record, (ttl, grace))| self.stale_fallback(now, record, ttl, grace));
                stale.map(|value| (value, Source::Stale)).ok_or(Reason::Error(error.id))
            }
        }
    }

    /// Aborts the running attempt, if there is one, and the calls that the flight waits for.
    pub(super) fn stop(&mut self, id: FlightId, reason: Reason) {
        let flight = &mut self.flights[id];
        if flight.is_busy && flight.state == State::Running {
            self.actions.push_back(Action::Stop { flight: id, reason });
            flight.is_busy = flight.work == Work::Operation;
        }
        self.leaving.extend(flight.inner_calls().map(|call| (call, reason)));
    }

    fn retire(&mut self, now: Time, id: FlightId) {
        self.release_slot(now, id);
        let flight = self.flights.remove(id);
        self.admission.services[flight.service].flights -= 1;
        self.actions.push_back(Action::Release { flight: id });
        let Some(rare) = flight.rare else { return };
        self.invalidate_all(&rare.invalidates);
        for (_, orphan) in rare.children.iter() {
            self.calls[*orphan].caller = Caller::Host;
        }
    }
}
