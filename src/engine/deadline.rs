//! Everything that time alone brings about, folded into one next deadline.

use super::Engine;
use super::action::{Action, Reason};
use super::flight::State;
use super::settle::Ending;
use super::table::FlightId;
use super::time::Time;

impl Engine {
    /// Acts on all that is due. Every completion up to `reported_at` must be in, and only a deadline up to then
    /// ends an attempt: a reply that came in time must not time out while the host was busy with others.
    pub fn tick(&mut self, now: Time, reported_at: Time) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|(at, _)| *at <= reported_at) {
            self.set_deadline(id, Time::NEVER);
            match self.flights[id].state {
                State::Running if self.account.refresh == Some(id) => self.give_up_on_refresh(now, id),
                State::Running => self.actions.push_back(Action::TimedOut { flight: id }),
                State::BackingOff => self.come_back(now, id),
                State::AwaitingRefresh => self.end_flight(now, id, Ending::Cancelled(Reason::RefreshOverdue)),
                _ => {}
            }
        }
        self.close_due_gatherings(now);
        self.cache.evict(now);
    }

    /// When to call [`Engine::tick`] next. True after a [`Engine::dispatch`].
    pub fn next_deadline(&self) -> Time {
        let flight = self.deadlines.first().map_or(Time::NEVER, |(at, _)| *at);
        flight.min(self.admission.next_deadline()).min(self.gatherings.next_deadline())
    }

    /// When a tick would free expired entries. No call waits on that, so it may come late.
    pub fn next_sweep(&self) -> Time {
        self.cache.next_sweep()
    }

    /// Gives the running attempt its whole timeout from now. A transfer does so each time that it progresses.
    pub fn expect_progress(&mut self, now: Time, id: FlightId) {
        if self.is_running(id) {
            self.set_deadline(id, now + self.flights[id].policy.timeout);
        }
    }

    /// A transfer whose reader is not waiting cannot stall.
    pub fn expect_nothing(&mut self, id: FlightId) {
        if self.is_running(id) {
            self.set_deadline(id, Time::NEVER);
        }
    }

    pub(super) fn set_deadline(&mut self, id: FlightId, deadline: Time) {
        let old = std::mem::replace(&mut self.flights[id].deadline, deadline);
        if old != Time::NEVER {
            self.deadlines.remove(&(old, id));
        }
        if deadline != Time::NEVER {
            self.deadlines.insert((deadline, id));
        }
    }
}
