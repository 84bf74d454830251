//! A flight of the drop-in is never cut off from its callers. It is only told to stop, and its host then says how it
//! ended: an operation may still succeed, and the host's hooks choose the error.

use crate::engine::config::INTERACTIVE_READ;
use crate::engine::flights::State;
use crate::engine::life::settle::Ending;
use crate::engine::report::Event;
use crate::engine::table::ScopeId;
use crate::engine::value::Value;
use crate::engine::{Action, CallId, Engine, FlightId, Reason, Span, Time, Verdict};

impl Engine {
    /// An unkeyed caller stays for the outcome. A keyed one leaves, and by default the work goes on.
    pub(in crate::engine) fn abort_drop_in_calls(&mut self, now: Time, calls: &[CallId], reason: Reason) {
        for &call in calls {
            let Some((id, lane)) = self.flights.calls().get(call).map(|it| (it.flight, it.caller.lane)) else {
                continue;
            };
            let flight = self.drop_in.flight(id);
            if !flight.is_keyed {
                self.interrupt(now, id, reason);
                continue;
            }
            flight.interactive_callers -= u32::from(lane == Some(INTERACTIVE_READ));
            let cancels = flight.terms.cancels_unobserved;
            self.settle_call(call, Err(reason));
            if cancels && self.flights[id].waiters.is_empty() {
                self.give_up_claim(id);
                self.interrupt(now, id, Reason::Unobserved);
            }
            self.follow_callers(now, id);
        }
    }

    /// With `is_stale`, what succeeds from now on gives that error too.
    pub(in crate::engine) fn interrupt_scope(&mut self, now: Time, scope: ScopeId, error: &Value, is_stale: bool) {
        for id in self.take_scope(scope) {
            if is_stale {
                self.drop_in.flight(id).stale_error.get_or_insert_with(|| error.clone());
            }
            self.interrupt(now, id, Reason::Error(error.id));
        }
    }

    pub(in crate::engine) fn interrupt(&mut self, now: Time, id: FlightId, reason: Reason) {
        if !self.drop_in.interrupt(id, reason) {
            return;
        }
        self.flights[id].claim.iter().for_each(|claim| self.cache.close_to_joins(claim, id));
        if !self.flights[id].is_running() {
            self.leave_state(now, id);
            self.tell_of_cancel(now, id);
            self.flights.enter_state(id, State::Running, Time::NEVER);
        }
        self.actions.push_back(match reason {
            Reason::PastDeadline => Action::TimedOut { flight: id },
            _ => Action::Stop { flight: id, reason },
        });
    }

    pub(in crate::engine::life) fn succeed_drop_in(&mut self, now: Time, id: FlightId, value: &Value) {
        let stale_error = self.drop_in.flight(id).stale_error.take();
        self.drop_in.remove(id);
        let Some(error) = stale_error else { return self.succeed(now, id, value) };
        self.traffic(self.flights[id].lane, self.flights[id].service).stale_dropped += 1;
        self.flights.end_attempt(id);
        self.end_flight(now, id, Ending::Dropped { error, reason: Reason::StaleAccount });
    }

    /// The verdict's `pause` is the service's, and its `delay` serves both a retry and the route's pause.
    pub(in crate::engine::life) fn fail_drop_in(&mut self, now: Time, id: FlightId, verdict: Verdict, error: &Value) {
        self.flights.end_attempt(id);
        let flight = &self.flights[id];
        let (service, delay) = (flight.service, verdict.delay.unwrap_or(Span::ZERO));
        let of_service = verdict.pause.filter(|_| !flight.policy.is_route_only).map(|pause| (None, pause));
        let of_route = flight.route.filter(|_| verdict.pauses_route == Some(true)).map(|route| (Some(route), delay));
        for (route, pause) in of_service.into_iter().chain(of_route) {
            self.pause_one(now, service, route, pause);
            let paused = route.unwrap_or(self.admission.services()[service].budget);
            self.drop_in.waits.look(now, std::iter::once(paused), &self.admission);
        }

        if verdict.retryable == Some(true) {
            self.announce_flight(id, Event::Retried { delay: delay.as_millis() });
            self.release_slots(id);
            self.flights.enter_state(id, State::BackingOff, now + delay);
            return if delay == Span::ZERO {
                self.queue_anew(now, id)
            };
        }
        if verdict.remember == Some(true) {
            self.remember(now, id, error, false);
        }
        let (error, interruption) = (error.clone(), self.drop_in.flight(id).interruption);
        self.drop_in.remove(id);
        let ending = match interruption {
            Some(reason) => Ending::Dropped { error, reason },
            None => Ending::Failure { error, is_retryable: false },
        };
        self.end_flight(now, id, ending);
    }
}
