//! The first moments of a call: it is answered from the cache, joins a flight, makes one, or is refused.

use super::start::Entrance;
use crate::engine::admission::{Lender, Priority};
use crate::engine::cache::{Claim, Identity};
use crate::engine::flights::{Caller, EndTerms, Plan, State};
use crate::engine::report::Event;
use crate::engine::table::{CallId, RecordId};
use crate::engine::watches::Role;
use crate::engine::{Engine, FlightId, Outcome, Reason, Sharing, Source, Span, Submission};
use crate::engine::{StoredName, Success, Time, Work};

/// A keyed call, and the record of its key if there is one.
pub struct Keyed<'a> {
    pub sharing: &'a Sharing<'a>,
    pub identity: Identity<'a>,
    pub record: Option<RecordId>,
}

impl Engine {
    #[inline]
    pub(in crate::engine) fn take_call(&mut self, now: Time, submission: &Submission) -> Outcome {
        let outcome = self.place(now, submission).unwrap_or_else(Outcome::Refused);
        match outcome {
            Outcome::Refused(Reason::KeyedMutation(_) | Reason::TooDear(_))
            | Outcome::Leading { .. }
            | Outcome::Joined { .. } => {}
            Outcome::Refused(_) | Outcome::Answered { .. } => self.invalidate_each(&submission.invalidates),
        }
        outcome
    }

    fn place(&mut self, now: Time, submission: &Submission) -> Result<Outcome, Reason> {
        let plan = self.plan(now, submission)?;
        let keyed = self.look_up(&plan, submission);
        let Submission { outer, encloser, .. } = *submission;
        outer.zip(submission.sharing).inspect(|(outer, sharing)| self.note_read(*outer, plan.scope, sharing.key));
        let outcome = match outer.and_then(|outer| self.run_around(outer)).zip(outer) {
            Some(within) => self.place_in_watch(now, &plan, submission, keyed, within),
            None => {
                let run = self.run_enclosing(outer, encloser);
                let outcome = self.share_or_lead(now, &plan, submission, keyed.as_ref());
                run.zip(outcome.ok()).inspect(|(run, outcome)| self.note_leader(*outcome, *run, Role::Enclosed));
                outcome
            }
        };
        if let (Some(outer), Ok(Outcome::Leading { flight, .. } | Outcome::Joined { flight, .. })) = (outer, outcome) {
            self.note_awaited(outer, flight);
        }
        outcome
    }

    #[inline]
    pub(super) fn share_or_lead(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: Option<&Keyed>,
    ) -> Result<Outcome, Reason> {
        let Some(keyed @ &Keyed { sharing, record: Some(record), .. }) = keyed else {
            return self.lead(now, plan, submission, keyed);
        };
        if let Some(answer) = self.answer_from_entry(now, plan, submission, keyed, record) {
            return Ok(answer);
        }
        // What is due starts first, so that a new call cannot overtake a queued one.
        self.dispatch(now);
        if let Some(flight) = self.cache.joinable(record)
            && !(sharing.is_fresh && self.flights[flight].has_started())
        {
            if self.is_down(now, plan.lane, plan.service)
                && self.flights[flight].waiters.is_empty()
                && !self.flights[flight].is_running()
            {
                return Err(self.refuse(plan, Reason::ServiceDown));
            }
            return self.join(now, plan, submission, keyed, flight);
        }
        if !sharing.is_fresh
            && let Some(cooldown) = self.cache.cooldown(now, record).cloned()
        {
            self.traffic(plan.lane, plan.service).cooldown_skips += 1;
            self.note_cooldown_taken(submission.outer, cooldown.reading.as_ref());
            let stale = self.cache.fallback(now, record, sharing.ttl, sharing.stale_if_error);
            let value = stale.filter(|_| cooldown.is_retryable).ok_or(Reason::Error(cooldown.error.id))?.id;
            self.note_hit(now, submission.outer, record);
            return Ok(Outcome::Answered { value, source: Source::Stale, renewal: None });
        }
        self.lead(now, plan, submission, Some(keyed))
    }

    #[inline]
    fn look_up<'a>(&mut self, plan: &Plan, submission: &'a Submission) -> Option<Keyed<'a>> {
        let sharing = submission.sharing.as_ref()?;
        let (key, form, variant) = (sharing.key, sharing.form, sharing.variant?);
        let lane = plan.lane.map(|lane| self.admission.lane(lane).promotions.last().copied().unwrap_or(lane));
        let (scope, is_in_refresh, service) = (plan.scope, plan.refresh.is_some(), submission.service);
        let identity = Identity { key, scope, lane, is_in_refresh, service, form, variant };
        Some(Keyed { sharing, record: self.cache.find(&identity), identity })
    }

    #[inline]
    fn answer_from_entry(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: &Keyed,
        record: RecordId,
    ) -> Option<Outcome> {
        let taking = keyed.sharing.taking();
        let is_held = taking.stale_if_error > Span::ZERO && self.is_held(now, plan.lane, plan.service, plan.route);
        let entry = (is_held || !taking.is_fresh).then(|| self.cache.entry(now, record))??;
        let (value, stale) = (entry.value.id, entry.serves(now, &taking, is_held)?);
        if keyed.sharing.persists && !entry.is_on_disk {
            self.persist_entry(now, record, &keyed.identity);
        }
        self.note_hit(now, submission.outer, record);

        self.count_hit(plan.lane, plan.service, stale);
        let renewal = stale.then(|| self.renew(now, plan, submission, keyed, record)).flatten();
        Some(Outcome::Answered { value, source: if stale { Source::Stale } else { Source::Cache }, renewal })
    }

    /// Sees to it that one flight renews a stale entry, and gives that flight if it is new.
    fn renew(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: &Keyed,
        record: RecordId,
    ) -> Option<FlightId> {
        if let Some(flight) = self.cache.joinable(record) {
            self.flights.pin(flight, Priority::Background);
            self.share(flight, keyed);
            return None;
        }
        if self.cache.cooldown(now, record).is_some() {
            return None;
        }
        let plan = Plan { priority: Priority::Background, ..*plan };
        let entrance = self.find_entrance(now, &plan, submission, &[]).ok()?;
        let flight = self.add_keyed_flight(&plan, Some(keyed));
        self.flights.pin(flight, Priority::Background);
        self.launch(now, flight, entrance, submission, Vec::new());
        Some(flight)
    }

    fn join(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: &Keyed,
        flight: FlightId,
    ) -> Result<Outcome, Reason> {
        let caller =
            Caller { source: Source::Joined, ..caller_of(plan, submission, self.flights[flight].is_looking()) };
        if self.flights.waiting_for(&caller).any(|outer| self.flights.waits_for(flight, outer)) {
            return Err(Reason::Cycle);
        }
        let call = self.add_waiter(now, flight, caller);
        self.share(flight, keyed);
        self.traffic(plan.lane, plan.service).joined += 1;
        self.update_priority(flight);
        let lenders = self.lenders_around(submission.outer, submission.encloser);
        self.add_lenders(flight, lenders);
        if let Some(lane) = plan.lane {
            self.promote(now, flight, lane);
        }
        self.announce_flight(flight, Event::Joined);
        Ok(Outcome::Joined { call, flight })
    }

    #[inline]
    fn lead(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        keyed: Option<&Keyed>,
    ) -> Result<Outcome, Reason> {
        let lenders = self.lenders_around(submission.outer, submission.encloser);
        let is_missing = |keyed: &Keyed| keyed.record.is_none_or(|record| self.cache.entry(now, record).is_none());
        let looks = keyed.filter(|keyed| keyed.sharing.persists).is_some_and(is_missing);
        let within = submission.outer.into_iter().chain(submission.encloser);
        if !looks && self.is_down(now, plan.lane, plan.service) && !self.take_over_probe(now, plan.service, within) {
            return Err(self.refuse(plan, Reason::ServiceDown));
        }
        let entrance =
            if looks { Ok(Entrance::LookOnDisk) } else { self.find_entrance(now, plan, submission, &lenders) };
        let entrance = entrance.map_err(|full| self.refuse(plan, Reason::QueueFull(full)))?;
        let flight = self.add_keyed_flight(plan, keyed);
        let call = self.add_waiter(now, flight, caller_of(plan, submission, looks));
        self.launch(now, flight, entrance, submission, lenders);
        Ok(Outcome::Leading { call, flight })
    }

    pub(super) fn refuse(&mut self, plan: &Plan, reason: Reason) -> Reason {
        self.traffic(plan.lane, plan.service).queue_rejected += u64::from(reason != Reason::ServiceDown);
        self.announce(plan.lane, plan.service, Event::Refused);
        reason
    }

    #[inline]
    fn add_keyed_flight(&mut self, plan: &Plan, keyed: Option<&Keyed>) -> FlightId {
        let claim = keyed.map(|keyed| self.claim(keyed, Some(self.flights.table().next_id())));
        self.add_flight(plan, claim)
    }

    fn claim(&mut self, keyed: &Keyed, flight: Option<FlightId>) -> Claim {
        let mut claim = self.cache.claim(&keyed.identity, keyed.record, flight);
        claim.extend(keyed.sharing.retention(), keyed.sharing.is_fresh);
        self.name_on_disk(keyed).into_iter().for_each(|name| claim.reach_disk(name, keyed.sharing.persists));
        claim
    }

    /// A fresh call that does not persist still outdates what is on disk.
    #[inline]
    fn name_on_disk(&self, Keyed { sharing, identity, .. }: &Keyed) -> Option<StoredName> {
        (self.has_disk && (sharing.persists || sharing.is_fresh)).then(|| self.stored_name(identity))
    }

    #[inline]
    pub(super) fn add_flight(&mut self, plan: &Plan, claim: Option<Claim>) -> FlightId {
        self.admission.count_flights(plan.service, plan.route, 1);
        let position = self.scopes.add_flight(plan.scope, self.flights.table().next_id());
        self.flights.add(plan, position, claim)
    }

    #[inline]
    fn add_waiter(&mut self, now: Time, flight: FlightId, caller: Caller) -> CallId {
        let has_end_terms = caller.on_end.is_some();
        let call = self.flights.add_call(flight, caller);
        if has_end_terms {
            self.note_fallback(now, call);
        }
        call
    }

    pub(super) fn note_fallback(&mut self, now: Time, call: CallId) {
        if self.fallback_for(now, call).is_some() {
            self.flights.note_content_with_stale(call);
        }
    }

    fn share(&mut self, flight: FlightId, keyed @ Keyed { sharing, .. }: &Keyed) {
        let name = self.name_on_disk(keyed);
        if let Some(claim) = self.flights.claim_mut(flight) {
            claim.extend(sharing.retention(), sharing.is_fresh);
            name.into_iter().for_each(|name| claim.reach_disk(name, sharing.persists));
        }
    }

    /// Starts, queues or gathers a new flight.
    #[inline]
    fn launch(
        &mut self,
        now: Time,
        flight: FlightId,
        entrance: Entrance,
        submission: &Submission,
        lenders: Vec<Lender>,
    ) {
        self.flights.set_costs(flight, &submission.costs);
        self.add_lenders(flight, lenders);
        submission.batch.into_iter().for_each(|batch| self.gather(now, flight, batch));
        match (submission.batch, entrance) {
            (Some(_), Entrance::Start(_)) => self.flights.enter_state(flight, State::Gathering, Time::NEVER),
            _ if submission.work == Work::Watch => self.begin_run(now, flight),
            (_, entrance) => self.enter(now, flight, entrance),
        }
    }

    /// The value is newer than any that is on its way.
    pub(in crate::engine) fn prime(&mut self, now: Time, submission: &Submission, success: Success) {
        let value = self.values.hold(success.value, success.bytes, success.etag);
        let Ok(plan) = self.plan(now, submission) else { return };
        let Some(keyed) = self.look_up(&plan, submission) else { return };
        let mut claim = self.claim(&keyed, None);
        self.cache.invalidate_record(claim.record());
        self.cache.note_start(&mut claim, None);
        self.keep_primed(now, &claim, plan.lane, &value, self.run_enclosing(None, submission.encloser));
        self.cache.give_up(claim, None);
    }
}

/// A caller whom the disk may answer later has to keep its terms until then.
#[inline]
fn caller_of(plan: &Plan, submission: &Submission, is_looking: bool) -> Caller {
    let taking = submission.sharing.unwrap_or_default().taking();
    let on_end = (is_looking || taking.stale_if_error > Span::ZERO || !submission.invalidates.is_empty())
        .then(|| Box::new(EndTerms { taking, invalidates: submission.invalidates.clone(), watched: None }));
    let Submission { outer, encloser, .. } = *submission;
    let follows_outer = outer.is_some() && submission.priority.is_none();
    Caller { outer, encloser, lane: plan.lane, priority: plan.priority, follows_outer, source: Source::Network, on_end }
}
