//! What follows a failed attempt: a pause, new credentials, another attempt, or the end.

use super::pause::HeldUp;
use super::settle::{Ending, STOP_PATIENCE};
use crate::engine::cache::Cooldown;
use crate::engine::flights::{Flight, Overrun, State};
use crate::engine::report::Event;
use crate::engine::value::Value;
use crate::engine::{Cause, Engine, Failure, FlightId, Reason, Span, Time, Work};

/// What a failure means, by its hook's verdict or else by default.
struct Judgement {
    is_unauthorized: bool,
    is_retryable: bool,
    is_remembered: bool,
}

impl Judgement {
    fn of(flight: &Flight, Failure { cause, verdict, .. }: &Failure) -> Self {
        let status = if let Cause::Status { status, .. } = cause { *status } else { 0 };
        let is_passing = matches!(cause, Cause::Overran | Cause::Network | Cause::Timeout | Cause::ServiceDown)
            || matches!(status, 408 | 429 | 500 | 502..=504 | 529)
            || flight.throttle().is_some();
        // These say nothing about the key.
        let is_incidental = matches!(
            cause,
            Cause::QueueFull | Cause::ServiceDown | Cause::Ended | Cause::Aborted | Cause::BodyTooLarge
        );
        let is_unauthorized = verdict.unauthorized.unwrap_or(status == 401);
        // What an operation with a lane throws cannot be told apart, so all of it counts as passing.
        let is_opaque = flight.work == Work::Operation && flight.lane.is_some();
        Self {
            is_unauthorized,
            is_retryable: verdict.retryable.unwrap_or(is_passing || is_opaque),
            is_remembered: verdict.remember.unwrap_or(!is_unauthorized && !is_incidental),
        }
    }
}

impl Engine {
    pub(super) fn fail(&mut self, now: Time, id: FlightId, failure: &Failure, error: &Value) {
        if failure.never_left {
            self.flights.uncount_send(id);
        }
        if failure.cause == Cause::Overran {
            self.stop(id, Reason::Error(error.id));
        } else {
            self.flights.end_attempt(id);
        }
        self.leave_state(now, id);
        self.see_failure(now, id, failure);
        let may_wait = failure.is_judged || self.pause_for(now, id, failure);
        let is_down = self.is_cut_off(now, id);
        if is_down || self.is_paused(now, id) {
            self.held_up.push(HeldUp::Flight(id));
        }

        let Judgement { is_unauthorized, is_retryable, is_remembered } = Judgement::of(&self.flights[id], failure);
        // An operation's 401 may be from any server, so only a hook can say that it is about the account.
        let is_about_account = match self.flights[id].work {
            Work::Operation => failure.verdict.unauthorized == Some(true),
            _ => is_unauthorized && failure.answers_credentials,
        };
        if is_about_account && !failure.is_judged && !self.flights[id].is_busy && self.reauthorize(now, id) {
            return;
        }
        if failure.was_refused && !is_down && self.flights.recovery(id).try_resend() {
            self.announce_flight(id, Event::Retried { delay: 0.0 });
            return self.back_off(now, id);
        }
        let (retries, has_gained_ground) = (self.flights[id].policy.retries, failure.has_gained_ground);
        if is_retryable
            && retries > 0
            && may_wait
            && !is_down
            && let Some(delay) = self.flights.recovery(id).try_retry(
                now,
                retries,
                has_gained_ground,
                failure.verdict.delay,
                &mut self.random,
            )
        {
            self.announce_flight(id, Event::Retried { delay: delay.as_millis() });
            return if self.flights[id].is_busy {
                self.overrun(now, id, error, is_remembered)
            } else {
                self.back_off(now, id)
            };
        }
        self.give_up(now, id, error, is_retryable, is_remembered);
    }

    fn give_up(&mut self, now: Time, id: FlightId, error: &Value, is_retryable: bool, is_remembered: bool) {
        if is_remembered {
            self.remember(now, id, error, is_retryable);
        }
        self.end_flight(now, id, Ending::Failure { error: error.clone(), is_retryable });
    }

    /// Begins the key's cooldown, if it has one.
    pub(super) fn remember(&mut self, now: Time, id: FlightId, error: &Value, is_retryable: bool) {
        if let Some(claim) = self.flights[id].claim.as_ref().filter(|claim| claim.cooldown() > Span::ZERO) {
            // Keys that failed together should not all come back together.
            let duration = Span(claim.cooldown().0 - self.random.u64(0..=claim.cooldown().0 / 10));
            let cooldown = Cooldown { error: error.clone(), is_retryable, reading: claim.reading() };
            self.cache.cool_down(now, claim, cooldown, duration);
        }
    }

    /// Two attempts of one operation never run at once, so the retry waits for this one to end.
    fn overrun(&mut self, now: Time, id: FlightId, error: &Value, is_remembered: bool) {
        let (loses_slots_at, fails_at) = (now + STOP_PATIENCE, now + self.flights[id].policy.timeout);
        let overrun = Box::new(Overrun { loses_slots_at, fails_at, error: error.clone(), is_remembered });
        self.flights.enter_state(id, State::Overrunning(overrun), loses_slots_at.min(fails_at));
    }

    /// For an operation that has timed out and still not ended.
    pub(super) fn lose_patience(&mut self, now: Time, id: FlightId) {
        let State::Overrunning(overrun) = &self.flights[id].state else { return };
        let Overrun { loses_slots_at, fails_at, is_remembered, .. } = **overrun;
        let error = overrun.error.clone();
        if loses_slots_at <= now {
            self.release_slots(id);
        }
        if fails_at <= now {
            self.give_up(now, id, &error, true, is_remembered);
        } else {
            self.flights.set_deadline(id, fails_at);
        }
    }

    /// The flight keeps its slots until its next attempt, unless it is paused.
    pub(super) fn back_off(&mut self, now: Time, id: FlightId) {
        let flight = &self.flights[id];
        let (service, route, until) = (flight.service, flight.route, flight.backoff_until());
        if self.is_paused(now, id) {
            self.release_slots(id);
            return self.come_back(now, id);
        }
        self.flights.take_permit(id).into_iter().for_each(|permit| self.admission.rest(id, service, route, permit));
        self.flights.enter_state(id, State::BackingOff, until);
        if until <= now {
            self.come_back(now, id);
        }
    }
}
