//! The inputs that move calls along: new calls, the ends of attempts, and time.

use super::Host;
use crate::engine::simulation::model::{Flight, Phase};
use crate::engine::{Cause, Command, Failure, FlightId, Outcome, Reason, Report, Span, Success, Time, Verdict, Work};

/// The checkers search every call at every step, so there must not be too many.
const MOST_CALLS: usize = 32;

impl Host {
    pub(super) fn submit(&mut self) {
        if self.model.calls.len() >= MOST_CALLS {
            return if self.dice.one_in(2) { self.succeed() } else { self.wait() };
        }
        // The engine would do this itself, but the model could not tell those starts from the new call's.
        self.dispatch();
        self.see_which_composites_are_shut();
        let has_context = |it: &Flight| it.phase == Phase::Running && it.work.is_function() && it.needs.is_empty();
        let recent_logins = &self.logins[self.logins.len().saturating_sub(2)..];
        let submission =
            self.dice.submission(&self.model.config, &self.model.flights_where(has_context), recent_logins);
        let queue_lengths = self.model.queue_lengths();

        let outcome = self.engine.submit(self.model.now, submission.clone());
        self.model.submitted(&submission, outcome);
        self.carry_out();

        if let Outcome::Answered { .. } | Outcome::Refused(_) = outcome
            && !matches!(outcome, Outcome::Refused(Reason::TooDear(_)))
        {
            submission.invalidates.iter().for_each(|prefix| self.model.invalidate(prefix, None));
        }
        if !matches!(outcome, Outcome::Joined { flight, .. } if self.model.flights[&flight].attempts > 0) {
            self.model.check_queue_bounds(&queue_lengths);
        }
    }

    pub(super) fn abort(&mut self) {
        let Some(call) = self.dice.maybe(1, &Vec::from_iter(self.model.calls.keys().copied())) else { return };
        let reason = self.new_value(None);
        self.model.calls.get_mut(&call).unwrap().must_leave = true;
        self.engine.abort(self.model.now, &[call], reason);
        self.carry_out();
    }

    pub(super) fn succeed(&mut self) {
        if let Some(id) = self.pick_flight(|flight| flight.phase == Phase::Running) {
            if self.model.account.refresh == Some(id) {
                self.update_credentials();
            }
            if self.dice.one_in(2) {
                self.report_head(id, 200);
            }
            self.report_success(id);
            self.settle_members();
        }
    }

    fn report_success(&mut self, id: FlightId) {
        let etag = (self.model.flights[&id].work.is_exchange() && self.dice.one_in(2)).then(|| b"tag"[..].into());
        if let Some(offer) = self.model.flights[&id].offer {
            self.model.value(offer);
        }
        let (result, bytes) = (self.new_value(Some(id)), self.dice.pick(&[0, 50, 400]));
        self.model.see_success(id);
        self.report(id, Report::Succeeded(Success { value: result, bytes, etag }));
        let flight = self.model.flight(id);
        (flight.result, flight.is_busy) = (Some(result), false);
        self.carry_out();
    }

    pub(super) fn fail(&mut self) {
        let Some(id) = self.pick_flight(|flight| flight.phase == Phase::Running) else { return };
        let cause = match self.model.flights[&id] {
            Flight { is_committed: true, .. } => Cause::Network,
            Flight { failing_with: Some(status), .. } => Cause::Status { status, retry_after: None },
            _ => self.dice.cause(),
        };
        let has_reply = matches!(cause, Cause::Status { .. }) && self.model.flights[&id].work.is_exchange();
        if has_reply && let Cause::Status { status, .. } = cause {
            self.report_head(id, status);
        }
        // Sometimes the body is still on its way, and something else happens first.
        if !has_reply || !self.dice.one_in(6) {
            self.report_failure(id, cause);
            self.settle_members();
        }
    }

    /// An exchange has one head at most.
    fn report_head(&mut self, id: FlightId, status: u16) {
        let flight = self.model.flight(id);
        if !flight.work.is_exchange() || flight.is_committed || flight.failing_with.is_some() {
            return;
        }
        let head = self.dice.head(status);
        self.model.see_head(id, &head);
        self.report(id, Report::Head(head));
        if status != 200 {
            self.report(id, Report::Failing);
            let flight = self.model.flight(id);
            (flight.due, flight.idle_until, flight.failing_with) = (Time::NEVER, Time::NEVER, Some(status));
        }
        self.carry_out();
    }

    fn report_failure(&mut self, id: FlightId, cause: Cause) {
        let error = self.new_value(Some(id));
        // A cooldown goes with its own key alone.
        self.model.values.entry(error).and_modify(|error| error.parts.clear());
        let flight = self.model.flight(id);
        let verdict = if flight.policy.is_classified { self.dice.verdict() } else { Verdict::default() };
        let answers_credentials = flight.token.is_some() && matches!(cause, Cause::Status { .. });
        let is_network = flight.work.is_exchange() && cause == Cause::Network;
        let [never_left, was_refused, has_gained_ground] = [3, 4, 4].map(|times| is_network && self.dice.one_in(times));
        let is_judged = flight.work == Work::Operation && self.dice.one_in(4);
        (flight.is_busy, flight.due) = (cause == Cause::Overran, Time::NEVER);
        (flight.was_refused, flight.has_gained_ground) = (was_refused, has_gained_ground);
        flight.sends -= u32::from(never_left);
        flight.asked_delay = verdict.delay;
        let bytes = 10;
        let failure = Failure {
            error,
            bytes,
            cause,
            verdict,
            never_left,
            was_refused,
            answers_credentials,
            is_judged,
            has_gained_ground,
        };
        self.model.see_failure(id, &failure);
        self.report(id, Report::Failed(failure));
        self.carry_out();
    }

    fn settle_members(&mut self) {
        while let Some(id) = self.pick_flight(|flight| flight.phase == Phase::Loaded) {
            if self.dice.one_in(4) { self.report_failure(id, Cause::Other) } else { self.report_success(id) }
        }
    }

    /// An operation that was told to stop ends at last, perhaps with a result that nobody may see.
    pub(super) fn end_late(&mut self) {
        let Some(id) = self.pick_flight(|flight| flight.is_busy && flight.phase != Phase::Running) else { return };
        if self.dice.one_in(2) {
            let value = self.new_value(None);
            self.report(id, Report::Succeeded(Success { value, bytes: 0, etag: None }));
            self.carry_out();
        }
        self.report(id, Report::Ended);
        self.model.flight(id).is_busy = false;
        if self.model.flights[&id].phase == Phase::Overrunning {
            self.model.back_off(id);
        }
        self.carry_out();
    }

    /// A transfer moves on, stops being read, or is handed to its reader.
    pub(super) fn progress(&mut self) {
        let is_transfer = |flight: &Flight| flight.phase == Phase::Running && flight.work.is_exchange();
        let Some(id) = self.pick_flight(is_transfer) else { return };
        let report = match (self.model.flights[&id].is_committed, self.dice.0.u32(..3)) {
            (true, choice) => Report::Read { is_waiting: choice == 0 },
            (false, 0) => Report::Progressed,
            (false, 1) => Report::Saving,
            (false, _) => Report::Opened { status: 200 },
        };
        let (now, flight) = (self.model.now, self.model.flight(id));
        let is_awaited = matches!(report, Report::Progressed | Report::Read { is_waiting: true });
        let is_unread = matches!(report, Report::Opened { .. } | Report::Read { is_waiting: false });
        flight.due = if is_awaited { now + flight.policy.timeout } else { Time::NEVER };
        flight.idle_until = if is_unread { now + Span::millis(1_000) } else { Time::NEVER };
        flight.is_committed |= is_unread;
        self.model.hold_slot(id, true);
        if let Report::Opened { .. } = report {
            self.model.see_success(id);
            // A stream is for one reader: nobody joins it any more, and what it ends with is not kept.
            let flight = self.model.flight(id);
            (flight.identity, flight.is_joinable) = (None, false);
            let waiters = self.model.calls.values().filter(|call| call.flight == id);
            for prefix in waiters.flat_map(|call| call.invalidates.clone()).collect::<Vec<_>>() {
                self.model.invalidate(&prefix, None);
            }
        }
        self.report(id, report);
        self.carry_out();
    }

    pub(super) fn end_turn(&mut self) {
        self.command(Command::EndTurn);
        self.carry_out();
        let is_left = |flight: &Flight| flight.phase == Phase::Gathering && flight.due == Time::NEVER;
        assert!(!self.model.flights.values().any(is_left), "a member missed its turn");
    }

    /// Often stops right on the next deadline or just short of it, where mistakes of one microsecond show.
    pub(super) fn wait(&mut self) {
        self.dispatch();
        let (deadline, end) = (self.engine.next_deadline(), self.model.now + self.dice.millis(&[1, 30, 250, 1_000]));
        let stop = self.dice.pick(&[deadline, deadline, Time(deadline.0.saturating_sub(1)), Time::NEVER]);
        self.move_clock(end.min(stop));
    }

    pub(super) fn sleep(&mut self) {
        let span = self.dice.millis(&[2_000, 2_000, 2_000, 10_000, 100_000, 3_600_000]);
        self.move_clock(self.model.now + span);
    }

    pub(super) fn move_clock(&mut self, to: Time) {
        let now = self.model.now.max(to);
        self.model.now = now;
        self.engine.tick(now, now);
        for id in self.model.flights_where(|flight| flight.idle_until <= now) {
            self.model.hold_slot(id, false);
        }
        for id in self.model.flights_where(|flight| flight.phase == Phase::BackingOff && flight.due <= now) {
            self.model.come_back(id);
        }
        self.carry_out();
        assert!(self.model.flights.values().all(|flight| flight.due > now), "a tick left something due");
        while let Some(id) = self.timed_out.pop() {
            if self.model.flights[&id].phase == Phase::Running {
                self.report_failure(id, Cause::Overran);
            }
        }
    }
}
