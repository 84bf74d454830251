//! The runs of a watch, and the calls made inside them.

use super::submit::Keyed;
use crate::engine::cache::{Edition, IdentityBytes, Reading};
use crate::engine::flights::{Plan, State};
use crate::engine::value::Value;
use crate::engine::watches::{Run, Taken};
use crate::engine::{CallId, Engine, FlightId, Outcome, Reason, Sharing, Source, Submission, Time, ValueId};

/// How a keyed call inside a watch is to be made.
enum WatchedRead {
    AsAsked,
    /// The watch has the value.
    Reused(ValueId),
    /// A composite whose entry is made of older values than there are now.
    Fresh,
    /// The same, in a run that reuses. Its parts may then be too old for other callers, so it shares with none.
    Apart,
}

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
        self.flights[outer].run().or_else(|| self.watches.run_of(outer))
    }

    /// For a call that is made through the context of `outer`.
    pub(super) fn place_in_watch(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: Option<Keyed>,
        (run, outer): (Run, FlightId),
    ) -> Result<Outcome, Reason> {
        let mut identity = keyed.as_ref().map(|keyed| keyed.identity.to_bytes());
        let fresh = submission.sharing.map(|sharing| Sharing { is_fresh: true, ..sharing });
        let keyed = match identity.as_ref().map(|identity| self.choose_read(now, run, outer, identity)) {
            Some(WatchedRead::Reused(value)) => {
                self.count_hit(plan.lane, plan.service, false);
                return Ok(Outcome::Answered { value, source: Source::Cache, renewal: None });
            }
            Some(WatchedRead::Fresh) => keyed.zip(fresh.as_ref()).map(|(keyed, sharing)| Keyed { sharing, ..keyed }),
            Some(WatchedRead::Apart) => identity.take().and(None),
            Some(WatchedRead::AsAsked) | None => keyed,
        };
        let outcome = self.share_or_lead(now, plan, submission, keyed.as_ref());
        self.follow_call(now, run, identity.as_ref(), outcome.ok());
        outcome
    }

    fn choose_read(&mut self, now: Time, run: Run, outer: FlightId, identity: &IdentityBytes) -> WatchedRead {
        self.watches.note_asked(run, identity);
        // A keyed flight in between may have other callers, for whom the usual rules hold.
        let may_reuse = self.watches.reuses(run) && self.flights.composite_of(outer) == Some(run.watch);
        let own = self.watches.newest(run, identity).filter(|_| may_reuse).cloned();
        let Some(edition) = own.clone().or_else(|| self.cache.edition_of(now, identity)) else {
            return WatchedRead::AsAsked;
        };
        match (self.is_outdated(now, run, edition.reading.as_ref()), own) {
            (false, None) => WatchedRead::AsAsked,
            (false, Some(own)) => {
                self.reading_for(outer)
                    .zip(own.reading.as_ref())
                    .inspect(|(it, inner)| self.cache.note_inner(it, inner));
                let value = own.value.id;
                self.take_in_run(now, run, identity, own, true);
                WatchedRead::Reused(value)
            }
            (true, _) if may_reuse => {
                self.watches.note_taken(run, identity, Taken::Own(edition.version), None);
                WatchedRead::Apart
            }
            (true, _) => WatchedRead::Fresh,
        }
    }

    /// Whether a part of the composite has had a new value since.
    fn is_outdated(&mut self, now: Time, run: Run, reading: Option<&Reading>) -> bool {
        reading.map(|it| self.cache.versions_taken(it)).unwrap_or_default().into_iter().any(|(part, taken)| {
            let known = self.watches.newest(run, &part).map(|edition| edition.version);
            known.max(self.cache.edition_of(now, &part).map(|edition| edition.version)) > Some(taken)
        })
    }

    /// What became of a call inside the run. `identity` is that of a call that shares.
    fn follow_call(&mut self, now: Time, run: Run, identity: Option<&IdentityBytes>, outcome: Option<Outcome>) {
        if let Some(Outcome::Leading { flight, .. }) = outcome {
            self.flights.work_for(flight, run);
        }
        let Some(identity) = identity else { return };
        match outcome {
            Some(Outcome::Leading { call, .. } | Outcome::Joined { call, .. }) => {
                self.flights.wait_in(call, run, identity.clone())
            }
            Some(Outcome::Answered { .. }) if let Some(edition) = self.cache.edition_of(now, identity) => {
                self.take_in_run(now, run, identity, edition, true)
            }
            _ => self.watches.note_taken(run, identity, Taken::Error, None),
        }
    }

    /// The waiting call gets that value of its flight, or with none its key's entry.
    pub(super) fn note_watched_value(&mut self, now: Time, call: CallId, value: Option<&Value>) {
        let call = &self.flights.calls()[call];
        let Some((run, identity)) = call.caller.on_end.as_ref().and_then(|terms| terms.watched.clone()) else { return };
        let flight = &self.flights[call.flight];
        let is_unseen = value.is_none() || flight.run() != Some(run);
        let edition = match flight.claim.as_ref().zip(value) {
            Some((claim, value)) => Some(claim.edition(value)),
            None => self.cache.edition_of(now, &identity),
        };
        if let Some(edition) = edition {
            if is_unseen && self.is_outdated(now, run, edition.reading.as_ref()) {
                self.watches.set_off(run.watch);
            }
            self.take_in_run(now, run, &identity, edition, is_unseen);
        }
    }

    /// With `is_unseen`, the calls that made it were not the run's own, so the run has yet to hear of its parts.
    fn take_in_run(&mut self, now: Time, run: Run, identity: &[u8], edition: Edition, is_unseen: bool) {
        let parts = edition.reading.as_ref().filter(|_| is_unseen).map(|reading| self.cache.versions_taken(reading));
        for (part, taken) in parts.unwrap_or_default() {
            let known = self.cache.edition_of(now, &part);
            known.iter().for_each(|known| self.guard_edition(run.watch, known));
            self.watches.note_asked(run, &part);
            self.watches.note_taken(run, &part, Taken::Found(taken), known);
        }
        let taken = if is_unseen { Taken::Found(edition.version) } else { Taken::Own(edition.version) };
        self.watches.note_taken(run, identity, taken, Some(edition));
    }

    /// The identity and the value that watches are to hear of, once the flight's own callers have it.
    #[inline]
    pub(super) fn news_of(&mut self, now: Time, id: FlightId, value: &Value) -> Option<(IdentityBytes, Edition)> {
        let claim = self.flights[id].claim.as_ref().filter(|_| !self.watches.is_empty())?;
        self.cache.news(now, claim, value)
    }

    pub(super) fn tell_watches(&mut self, (identity, edition): (IdentityBytes, Edition)) {
        self.watches.note_new_value(&identity, &edition).into_iter().for_each(|id| self.guard_edition(id, &edition));
    }

    /// A composite that the watch keeps for a later run must go with its parts, like any other.
    fn guard_edition(&mut self, watch: FlightId, edition: &Edition) {
        if let Some((reading, inner)) = self.watches.reading_of(watch).zip(edition.reading.as_ref()) {
            self.cache.note_inner(&reading, inner);
        }
    }
}
