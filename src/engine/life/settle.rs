//! How calls and flights end. Success, failure and cancellation all pass through [`Engine::end_flight`].

use crate::engine::flights::{Call, Flight, State};
use crate::engine::report::{Conclusion, Event};
use crate::engine::value::Value;
use crate::engine::{Action, CallId, Engine, FlightId, Reason, Source, Span, Time, ValueId, Work};

/// How long an operation that was told to stop keeps its slot.
pub(super) const STOP_PATIENCE: Span = Span::millis(30_000);

pub enum Ending {
    Success(Value),
    Failure {
        error: Value,
        is_retryable: bool,
    },
    Cancelled(Reason),
    /// For the drop-in: it was told to stop for that reason, and its host has chosen the error.
    Dropped {
        error: Value,
        reason: Reason,
    },
}

impl Ending {
    fn value(&self) -> Option<&Value> {
        if let Self::Success(value) = self { Some(value) } else { None }
    }

    /// For an ending that is no success.
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Success(value) | Self::Failure { error: value, .. } | Self::Dropped { error: value, .. } => {
                Reason::Error(value.id)
            }
            Self::Cancelled(reason) => *reason,
        }
    }
}

impl Engine {
    #[inline]
    pub(super) fn succeed(&mut self, now: Time, id: FlightId, value: &Value) {
        self.see_success(now, id);
        self.flights.end_attempt(id);
        let news = self.news_of(id, value);
        self.keep_result(now, id, value);
        let ending = Ending::Success(value.clone());
        // A throttle comes with a success when a stream or a `fetch` hands its failure over.
        if self.flights[id].has_had_trouble() {
            self.end_flight(now, id, ending)
        } else {
            self.conclude(now, id, &ending)
        }
        news.into_iter().for_each(|news| self.tell_watches(news));
    }

    /// The flight goes on for the others, and stores nothing yet.
    pub(super) fn answer_early(&mut self, now: Time, id: FlightId, calls: &[CallId], value: &Value) {
        for &call in calls {
            if let Some(waiter) = self.flights.calls().get(call).filter(|call| call.flight == id) {
                let source = waiter.caller.source;
                self.note_outcome_taken(now, call, Some(value));
                self.settle_call(call, Ok((value.id, source)));
            }
        }
        if self.flights[id].is_wanted() {
            return self.update_priority(id);
        }
        self.flights.end_attempt(id);
        self.end_flight(now, id, Ending::Success(value.clone()));
    }

    /// The last caller to leave cancels the flight.
    pub(in crate::engine) fn dismiss_leavers(&mut self, now: Time) {
        while let Some((call, reason)) = self.leaving.pop() {
            let Some(&Call { flight, .. }) = self.flights.calls().get(call) else { continue };
            self.settle_call(call, Err(reason));
            if self.flights[flight].is_wanted() {
                self.update_priority(flight);
            } else {
                self.end_flight(now, flight, Ending::Cancelled(reason));
            }
        }
    }

    pub(super) fn end_flight(&mut self, now: Time, id: FlightId, ending: Ending) {
        self.see_silence(now, id);
        self.apply_throttle(now, id);
        self.conclude(now, id, &ending);
    }

    /// Once all that its last attempt showed has been taken in.
    fn conclude(&mut self, now: Time, id: FlightId, ending: &Ending) {
        let outcome = match *ending {
            Ending::Success(_) => Conclusion::Success,
            Ending::Failure { .. } => Conclusion::Failure,
            Ending::Dropped { reason, .. } => reason.into(),
            Ending::Cancelled(reason) => {
                self.stop(id, reason);
                reason.into()
            }
        };
        let loses_slots_at = match &self.flights[id].state {
            State::Overrunning(overrun) => overrun.loses_slots_at,
            _ => now + STOP_PATIENCE,
        };
        self.announce_flight(id, Event::Settled { outcome });
        self.leave_state(now, id);
        self.reports.end_wait(now, id);

        for call in self.flights.waiters_by_arrival(id) {
            self.note_outcome_taken(now, call, ending.value());
            let result = self.result_for(now, call, ending);
            self.settle_call(call, result);
        }

        if !matches!(ending, Ending::Cancelled(_)) {
            self.leave_calls_to_watch(id);
        }
        let flight = &self.flights[id];
        let (work, scope, is_busy) = (flight.work, flight.scope, flight.is_busy);
        self.scopes.remove_flight(scope, flight.position_in_scope);
        self.give_up_claim(id);
        if is_busy {
            self.flights.enter_state(id, State::Lingering, loses_slots_at.max(now))
        } else {
            self.retire(id)
        }
        match work {
            Work::Refresh => self.end_refresh(now, scope, ending),
            Work::Watch => self.end_watch(id),
            _ => {}
        }
    }

    #[inline]
    fn result_for(&mut self, now: Time, call: CallId, ending: &Ending) -> Result<(ValueId, Source), Reason> {
        let stale = match ending {
            Ending::Success(value) => return Ok((value.id, self.flights.calls()[call].caller.source)),
            Ending::Failure { is_retryable: true, .. } => self.fallback_for(now, call),
            _ => None,
        };
        let value = stale.ok_or(ending.reason())?;
        self.note_entry_taken(now, call);
        Ok((value.id, Source::Stale))
    }

    /// The old value that the call would take in place of an error.
    pub(super) fn fallback_for(&mut self, now: Time, call: CallId) -> Option<Value> {
        let call = &self.flights.calls()[call];
        let terms = call.caller.on_end.as_ref()?;
        self.cache.fallback(now, self.flights[call.flight].record()?, terms.taking.ttl, terms.taking.stale_if_error)
    }

    #[inline]
    pub(super) fn settle_call(&mut self, id: CallId, result: Result<(ValueId, Source), Reason>) {
        let Call { flight: flight_id, caller, .. } = self.flights.remove_call(id);
        let &Flight { work, service, sends, .. } = &self.flights[flight_id];
        if work == Work::Load {
            // The engine made this call for a member. Unless that was cancelled, the host now settles it.
            let is_loading = |member: &FlightId| self.flights.table().get(*member).is_some();
            let member = caller.outer.filter(is_loading);
            return member.into_iter().for_each(|member| self.flights.enter_state(member, State::Running, Time::NEVER));
        }
        match result {
            _ if work == Work::Watch => {}
            Err(Reason::StaleAccount) => self.traffic(caller.lane, service).stale_dropped += 1,
            Err(Reason::QueueFull(_)) => self.traffic(caller.lane, service).queue_rejected += 1,
            _ => {}
        }
        self.actions.push_back(match result {
            Ok((value, source)) => Action::Resolve { call: id, value, source },
            Err(reason) => Action::Reject { call: id, reason, sent: sends > 0 },
        });
        if let Some(terms) = caller.on_end {
            if let Some((run, identity)) = &terms.watched {
                self.watches.note_gone(*run, identity);
            }
            self.invalidate_each(&terms.invalidates);
            self.flights.invalidate_at_end(flight_id, terms.invalidates);
        }
    }

    /// Aborts the running attempt, if there is one, and the calls that are parts of it.
    pub(super) fn stop(&mut self, id: FlightId, reason: Reason) {
        let flight = &self.flights[id];
        if flight.is_busy && flight.is_running() {
            self.actions.push_back(Action::Stop { flight: id, reason });
            if !flight.work.is_function() {
                self.flights.end_attempt(id);
            }
        }
        self.leaving.extend(self.flights.parts_of(id).map(|call| (call, reason)));
    }

    #[inline]
    pub(super) fn retire(&mut self, id: FlightId) {
        self.release_slots(id);
        let &Flight { service, route, .. } = &self.flights[id];
        self.admission.count_flights(service, route, -1);
        let invalidates = self.flights.remove(id);
        self.invalidate_each(&invalidates);
        self.actions.push_back(Action::Release { flight: id });
    }
}
