//! A call that a watch's run makes through a context. It never gets an older value than the watch knows of.

use super::submit::Keyed;
use crate::engine::cache::{Edition, Identity, IdentityBytes, Reading};
use crate::engine::flights::Plan;
use crate::engine::value::Value;
use crate::engine::watches::{Role, Run, Taken};
use crate::engine::{CallId, Engine, FlightId, Outcome, Reason, Sharing, Source, Submission, Time};

/// How a keyed call is to be made.
enum Way {
    AsAsked,
    /// The watch has the value.
    Reuse(Edition),
    /// The entry is older than what the watch knows of, or is made of such values.
    Renew,
    /// A composite that must run again in a run that reuses. Its parts may then be too old for other callers.
    Apart,
}

impl Engine {
    pub(super) fn place_in_watch(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: Option<Keyed>,
        (run, outer): (Run, FlightId),
    ) -> Result<Outcome, Reason> {
        let Some(keyed) = keyed else {
            let outcome = self.share_or_lead(now, plan, submission, None);
            return outcome.inspect(|outcome| self.note_leader(*outcome, run, Role::Followed));
        };
        let identity = keyed.identity.to_bytes();
        self.watches.note_asked(run, &identity);
        let way = self.choose_way(now, run, outer, &identity, &keyed);
        let (own_variant, asked) = (run.to_bytes(), *keyed.sharing);
        let (sharing, sought, role) = match way {
            Way::Reuse(edition) => return Ok(self.reuse(now, plan, (run, outer), &identity, edition)),
            Way::AsAsked => (asked, keyed.identity, Role::Followed),
            Way::Renew => (Sharing { is_fresh: true, ..asked }, keyed.identity, Role::Followed),
            Way::Apart => {
                (Sharing::default(), Identity { variant: own_variant.as_flattened(), ..keyed.identity }, Role::Apart)
            }
        };
        let record = self.cache.find(&sought);
        let rebuilding = record.and_then(|record| self.cache.joinable(record)).filter(|id| {
            (sharing.is_fresh != asked.is_fresh || role == Role::Apart)
                && self.flights[*id].run().is_some_and(|(maker, _)| maker == run)
        });
        let keyed = match rebuilding {
            // A composite that builds on its own last value.
            Some(flight) if self.flights.waits_for(flight, outer) => {
                let record = self.cache.find(&keyed.identity);
                return self.share_or_lead(now, plan, submission, Some(&Keyed { record, ..keyed }));
            }
            // It takes no entry, and so joins.
            Some(_) => Keyed { sharing: &Sharing::default(), identity: sought, record },
            None => Keyed { sharing: &sharing, identity: sought, record },
        };
        let outcome = self.share_or_lead(now, plan, submission, Some(&keyed));
        if let Ok(outcome @ (Outcome::Leading { call, .. } | Outcome::Joined { call, .. })) = outcome {
            self.note_leader(outcome, run, role);
            self.flights.wait_in(call, run, identity);
        } else if let Ok(Outcome::Answered { source, .. }) = outcome
            && let Some(edition) = self.cache.edition_of(now, &identity)
        {
            self.take_found(now, run, &identity, Edition { is_stale: source == Source::Stale, ..edition });
        } else {
            let reading = keyed.record.and_then(|record| self.cache.failed_reading(now, record));
            self.take_error(now, run, &identity, reading, true);
        }
        outcome
    }

    pub(super) fn note_leader(&mut self, outcome: Outcome, run: Run, role: Role) {
        if let Outcome::Leading { flight, .. } = outcome {
            self.flights.work_for(flight, run, role);
        }
    }

    fn choose_way(&mut self, now: Time, run: Run, outer: FlightId, identity: &[u8], keyed: &Keyed) -> Way {
        let may_reuse = self.watches.reuses(run) && self.is_for_run_alone(run, outer);
        let Some(subject) = self.watches.subject(run, identity) else { return Way::AsAsked };
        let (latest, has_failed) = (subject.latest, subject.is_failed_composite);
        if let Some(own) = subject.newest.clone().filter(|_| may_reuse) {
            return if self.is_outdated(now, run, own.reading.as_ref()) { Way::Apart } else { Way::Reuse(own) };
        }
        let entry = self.cache.edition_of(now, identity);
        let failure = keyed.record.and_then(|record| self.cache.failed_reading(now, record));
        // The age of a value from the disk cannot be compared.
        let is_overtaken = entry.as_ref().is_some_and(|entry| entry.version > 0 && latest > Some(entry.version));
        let reading = entry.and_then(|entry| entry.reading).or(failure.clone());
        match self.is_outdated(now, run, reading.as_ref()) {
            true if may_reuse => Way::Apart,
            false if may_reuse && has_failed && failure.is_none() => Way::Apart,
            false if !is_overtaken => Way::AsAsked,
            _ => Way::Renew,
        }
    }

    fn reuse(
        &mut self,
        now: Time,
        plan: &Plan,
        (run, outer): (Run, FlightId),
        identity: &IdentityBytes,
        edition: Edition,
    ) -> Outcome {
        let (value, source) = (edition.value.id, if edition.is_stale { Source::Stale } else { Source::Cache });
        self.count_hit(plan.lane, plan.service, edition.is_stale);
        self.note_taken_by(outer, identity, edition.version, edition.reading.as_ref());
        self.take_found(now, run, identity, edition);
        Outcome::Answered { value, source, renewal: None }
    }

    /// Whether a part of the composite has had a new value since.
    fn is_outdated(&mut self, now: Time, run: Run, reading: Option<&Reading>) -> bool {
        let Some((reading, (survey, subjects))) = reading.zip(self.watches.survey(run)) else { return false };
        let known = |part: &[u8]| subjects.get(part)?.newest.as_ref().map(|edition| edition.version);
        self.cache.is_outdated(now, reading, survey, known)
    }

    /// The waiting call gets its flight's outcome: that value, or with none an error.
    pub(super) fn note_watched_outcome(&mut self, now: Time, call: CallId, value: Option<&Value>) {
        let Some((run, identity)) = self.flights.calls()[call].caller.watched().cloned() else { return };
        let flight = &self.flights[self.flights.calls()[call].flight];
        let Some(claim) = &flight.claim else { return };
        let (edition, reading) = (value.map(|value| claim.edition(value)), claim.reading());
        let is_found = flight.run().is_none_or(|(maker, _)| maker != run);
        if is_found && self.is_outdated(now, run, reading.as_ref()) {
            self.watches.note_outdated(run, &identity);
        }
        match edition {
            Some(edition) if is_found => self.take_found(now, run, &identity, edition),
            Some(edition) => self.watches.note_taken(run, &identity, Taken::Own(edition.version), Some(edition)),
            None => self.take_error(now, run, &identity, reading, is_found),
        }
    }

    /// The waiting call gets its key's entry.
    pub(super) fn note_watched_entry(&mut self, now: Time, call: CallId, is_stale: bool) {
        if let Some((run, identity)) = self.flights.calls()[call].caller.watched().cloned()
            && let Some(edition) = self.cache.edition_of(now, &identity)
        {
            self.take_found(now, run, &identity, Edition { is_stale, ..edition });
        }
    }

    fn take_found(&mut self, now: Time, run: Run, identity: &[u8], edition: Edition) {
        edition.reading.iter().for_each(|reading| self.follow_parts(now, run, reading));
        self.watches.note_taken(run, identity, Taken::Found(edition.version), Some(edition));
    }

    fn take_error(&mut self, now: Time, run: Run, identity: &[u8], reading: Option<Reading>, is_found: bool) {
        reading.iter().filter(|_| is_found).for_each(|reading| self.follow_parts(now, run, reading));
        self.watches.note_taken(run, identity, Taken::Error { is_composite: reading.is_some() }, None);
    }

    /// For a composite whose calls were not the run's own.
    fn follow_parts(&mut self, now: Time, run: Run, reading: &Reading) {
        let Some((survey, _)) = self.watches.survey(run) else { return };
        for (part, taken) in self.cache.unfollowed_parts(reading, survey) {
            let own = self.watches.subject(run, &part).and_then(|it| it.newest.as_ref()).map(|it| it.version);
            let known = self.cache.edition_of(now, &part).filter(|known| Some(known.version) > own);
            known.iter().for_each(|known| self.guard_edition(run.watch, known));
            self.watches.note_asked(run, &part);
            self.watches.note_taken(run, &part, Taken::Found(taken), known);
        }
    }
}
