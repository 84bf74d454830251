//! The runs of a watch, and the new values that set them off. [`super::watched_read`] has the calls inside a run.

use crate::engine::cache::{Edition, IdentityBytes};
use crate::engine::flights::State;
use crate::engine::value::Value;
use crate::engine::watches::{Role, Run};
use crate::engine::{Engine, FlightId, Time};

/// A new value, and the run that led to it.
pub struct News(pub (IdentityBytes, Edition), pub Option<Run>);

impl Engine {
    pub(in crate::engine) fn start_due_watches(&mut self, now: Time) {
        self.watches.take_due().into_iter().for_each(|id| self.begin_run(now, id));
    }

    pub(super) fn begin_run(&mut self, now: Time, id: FlightId) {
        self.watches.begin_run(id, |run| self.cache.reading_of_run(run));
        self.start(now, id, None);
    }

    pub(super) fn end_run(&mut self, id: FlightId, is_success: bool) {
        self.flights.end_attempt(id);
        self.flights.enter_state(id, State::Watching, Time::NEVER);
        self.watches.end_run(id, is_success);
        self.cache.sweep_readings();
    }

    pub(super) fn end_watch(&mut self, id: FlightId) {
        self.watches.remove(id);
        self.cache.sweep_readings();
    }

    /// The run for which that flight's context reads.
    #[inline]
    pub(super) fn run_around(&self, outer: FlightId) -> Option<Run> {
        match self.flights[outer].run() {
            Some((_, Role::Enclosed)) => None,
            Some((run, _)) => Some(run),
            None => self.watches.run_of(outer),
        }
    }

    /// The run inside which a call is made, by any method.
    #[inline]
    pub(super) fn run_enclosing(&self, outer: Option<FlightId>, encloser: Option<FlightId>) -> Option<Run> {
        let id = outer.or(encloser).filter(|_| !self.watches.is_empty())?;
        self.flights[id].run().map(|(run, _)| run)
    }

    /// An operation of a run is ending. The calls that it leaves behind are cancelled when the watch stops.
    #[inline]
    pub(super) fn leave_calls_to_watch(&mut self, id: FlightId) {
        if let Some((run, Role::Followed | Role::Apart)) = self.flights[id].run()
            && self.is_for_run_alone(run, id)
            && self.watches.run_of(run.watch).is_some()
        {
            self.flights.hand_parts_over(id, run.watch);
        }
    }

    /// Whether no caller outside the run can get what that flight's context reads.
    pub(super) fn is_for_run_alone(&self, run: Run, id: FlightId) -> bool {
        let is_apart = |id| self.flights.table().get(id).is_some_and(|it| it.run() == Some((run, Role::Apart)));
        self.flights.composite_of(id).is_some_and(|composite| composite == run.watch || is_apart(composite))
    }

    /// Watches are to hear of it once the flight's own callers have it.
    #[inline]
    pub(super) fn news_of(&self, id: FlightId, value: &Value) -> Option<News> {
        let flight = (!self.watches.is_empty()).then(|| &self.flights[id])?;
        Some(News(self.cache.news(flight.claim.as_ref()?, value)?, flight.run().map(|(run, _)| run)))
    }

    pub(super) fn tell_watches(&mut self, News((identity, edition), maker): News) {
        let readers = self.watches.note_new_value(&identity, &edition, maker);
        readers.into_iter().for_each(|id| self.guard_edition(id, &edition));
    }

    /// A composite that the watch keeps for a later run must go with its parts, like any other.
    pub(super) fn guard_edition(&mut self, watch: FlightId, edition: &Edition) {
        if let Some((reading, inner)) = self.watches.reading_of(watch).zip(edition.reading.as_ref()) {
            self.cache.note_inner(&reading, inner);
        }
    }
}
