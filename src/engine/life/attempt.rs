//! While an attempt runs: what the host reports of it, and what happens when a deadline comes first.

use super::settle::Ending;
use crate::engine::config::Rules;
use crate::engine::flights::State;
use crate::engine::{Action, Engine, FlightId, Reason, Report, Span, Success, Time, Work};

/// How long a stream keeps its slots while nobody reads it.
const READER_PATIENCE: Span = Span::millis(1_000);

impl Engine {
    #[inline]
    pub(in crate::engine) fn take_report(&mut self, now: Time, id: Option<FlightId>, report: Report) {
        let id = id.filter(|id| self.flights.table().get(*id).is_some());
        // Values are held whatever comes of the report, so that the host is told to forget them.
        match (id.filter(|id| self.flights[*id].is_running()), report) {
            (Some(id), Report::Succeeded(Success { value, .. })) if self.flights[id].work == Work::Watch => {
                self.values.hold(value, 0, None);
                self.end_run(id, true);
            }
            (Some(id), Report::Failed(failure)) if self.flights[id].work == Work::Watch => {
                self.values.hold(failure.error, 0, None);
                self.end_run(id, false);
            }
            (running, Report::Succeeded(Success { value, bytes, etag })) => {
                let value = self.values.hold(value, bytes, etag);
                running.into_iter().for_each(|id| match self.rules {
                    Rules::Coordinator => self.succeed(now, id, &value),
                    Rules::DropIn => self.succeed_drop_in(now, id, &value),
                });
            }
            (running, Report::Failed(failure)) => {
                let error = self.values.hold(failure.error, failure.bytes, None);
                running.into_iter().for_each(|id| match self.rules {
                    Rules::Coordinator => self.fail(now, id, &failure, &error),
                    Rules::DropIn => self.fail_drop_in(now, id, failure.verdict, &error),
                });
            }
            (running, Report::Answered { calls, value }) => {
                let value = self.values.hold(value, 0, None);
                running.into_iter().for_each(|id| self.answer_early(now, id, &calls, &value));
            }
            (_, Report::Restored(found)) => self.see_restored(now, id, found),
            (_, Report::Ended) => id.into_iter().for_each(|id| self.see_operation_end(now, id)),
            (None, _) => {}
            (Some(id), Report::Head(head)) => self.see_head(now, id, head),
            (Some(id), Report::NotModified) => {
                self.flights.claim_mut(id).into_iter().for_each(|claim| self.cache.confirm(now, claim))
            }
            (Some(id), Report::Failing) => self.flights.set_deadline(id, Time::NEVER),
            (Some(id), Report::Progressed) => {
                self.flights.enter_state(id, State::Running, now + self.flights[id].policy.timeout)
            }
            (Some(id), Report::Saving) => self.flights.enter_state(id, State::Running, Time::NEVER),
            (Some(id), Report::Opened { status }) => self.open(now, id, status),
            (Some(id), Report::Read { is_waiting }) => self.see_reader(now, id, is_waiting),
        }
    }

    fn open(&mut self, now: Time, id: FlightId, status: u16) {
        self.flights.recovery(id).commit();
        // A stream can be read once, so a keyed one takes no more callers and stores nothing.
        self.give_up_claim(id);
        self.see_opening(now, id, status);
        let terms = self.flights[id].waiters.iter().flat_map(|call| &self.flights.calls()[*call].caller.on_end);
        self.invalidate_each(&Vec::from_iter(terms.flat_map(|terms| terms.invalidates.clone())));
        self.see_reader(now, id, false);
    }

    /// A stream can stall only while its reader waits. One that gave up its slots takes them again, even above the
    /// limit: making it wait could close a circle, since a reader may be what the others are waiting for.
    fn see_reader(&mut self, now: Time, id: FlightId, is_waiting: bool) {
        let Some(needs) = self.needs_of(id) else {
            let deadline = if is_waiting { now + self.flights[id].policy.timeout } else { Time::NEVER };
            return self.flights.set_deadline(id, deadline);
        };
        if self.flights[id].permit.is_none() {
            self.take_slots(id, &needs);
        }
        if is_waiting {
            self.flights.enter_state(id, State::Running, now + self.flights[id].policy.timeout);
        } else {
            self.flights.enter_state(id, State::Unread, now + READER_PATIENCE);
        }
    }

    fn see_operation_end(&mut self, now: Time, id: FlightId) {
        match self.flights[id].state {
            State::Lingering => self.retire(id),
            State::Overrunning(_) => {
                self.flights.end_attempt(id);
                self.back_off(now, id);
            }
            _ => {}
        }
    }

    pub(in crate::engine) fn meet_deadline(&mut self, now: Time, id: FlightId) {
        let flight = &self.flights[id];
        match flight.state {
            State::Running if flight.work == Work::Refresh => {
                self.end_flight(now, id, Ending::Cancelled(Reason::RefreshOverdue));
            }
            State::Running => self.actions.push_back(Action::TimedOut { flight: id }),
            State::Looking(_) => self.stop_looking(now, id),
            State::Unread => self.release_slots(id),
            State::BackingOff if self.rules == Rules::DropIn => self.queue_anew(now, id),
            State::BackingOff => self.come_back(now, id),
            State::Overrunning(_) => self.lose_patience(now, id),
            // It stays only to invalidate, should its operation ever end.
            State::Lingering if !flight.invalidates().is_empty() => self.release_slots(id),
            State::Lingering => self.retire(id),
            _ => {}
        }
    }
}
