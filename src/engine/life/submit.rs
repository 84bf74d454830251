//! The first moments of a call: it is answered from the cache, joins a flight, makes one, or is refused.

use super::start::Entrance;
use crate::engine::admission::{Health, Lender, Priority};
use crate::engine::cache::{Claim, Identity};
use crate::engine::flights::{Caller, EndTerms, Plan, Policy};
use crate::engine::report::Event;
use crate::engine::table::{CallId, RecordId};
use crate::engine::{Engine, FlightId, Method, Outcome, Reason, ScopeChoice, Sharing, Source, Span, Submission};
use crate::engine::{Success, Time, Work};

/// A keyed call, and the record of its key if there is one.
struct Keyed<'a> {
    sharing: &'a Sharing<'a>,
    identity: Identity<'a>,
    record: Option<RecordId>,
}

impl Engine {
    #[inline]
    pub(in crate::engine) fn take_call(&mut self, now: Time, submission: Submission) -> Outcome {
        let outcome = self.place(now, &submission).unwrap_or_else(Outcome::Refused);
        match outcome {
            Outcome::Refused(Reason::KeyedMutation(_) | Reason::TooDear(_))
            | Outcome::Leading { .. }
            | Outcome::Joined { .. } => {}
            Outcome::Refused(_) | Outcome::Answered { .. } => self.cache.invalidate_each(&submission.invalidates),
        }
        outcome
    }

    fn place(&mut self, now: Time, submission: &Submission) -> Result<Outcome, Reason> {
        let plan = self.plan(now, submission)?;
        let keyed = self.look_up(&plan, submission);
        let Some(keyed @ &Keyed { sharing, record: Some(record), .. }) = keyed.as_ref() else {
            return self.lead(now, &plan, submission, keyed.as_ref());
        };
        if let Some(answer) = self.answer_from_entry(now, &plan, submission, keyed, record) {
            return Ok(answer);
        }
        // What is due starts first, so that a new call cannot overtake a queued one.
        self.dispatch(now);
        if let Some(flight) = self.cache.joinable(record)
            && !(sharing.is_fresh && self.flights[flight].has_started())
        {
            if self.is_down(now, &plan) && self.flights[flight].waiters.is_empty() && !self.flights[flight].is_running()
            {
                return Err(self.refuse(&plan, Reason::ServiceDown));
            }
            return self.join(now, &plan, submission, sharing, flight);
        }
        if !sharing.is_fresh
            && let Some(cooldown) = self.cache.cooldown(now, record).cloned()
        {
            self.reports.traffic(plan.lane, plan.service).cooldown_skips += 1;
            let stale = self.cache.fallback(now, record, sharing.ttl, sharing.stale_if_error);
            let value = stale.filter(|_| cooldown.is_retryable).ok_or(Reason::Error(cooldown.error.id))?.id;
            return Ok(Outcome::Answered { value, source: Source::Stale, renewal: None });
        }
        self.lead(now, &plan, submission, Some(keyed))
    }

    #[inline]
    pub(super) fn plan(&mut self, now: Time, submission: &Submission) -> Result<Plan, Reason> {
        let Submission { work, lane, .. } = *submission;
        let mutations_lane = lane.filter(|lane| self.admission.lane(*lane).standing.mutations);
        if submission.sharing.is_some() && (mutations_lane.is_some() || submission.method == Method::Mutating) {
            return Err(Reason::KeyedMutation(mutations_lane));
        }
        if submission.is_aborted || self.is_closed {
            return Err(if submission.is_aborted { Reason::AlreadyAborted } else { Reason::Closed });
        }
        let none = self.admission.services().none();
        let service = submission.service.map_or(none, |name| self.admission.service_named(now, name));
        let outer = submission.outer.map(|outer| &self.flights[outer]);
        let scope = match (submission.scope, outer) {
            (ScopeChoice::Inherited, Some(outer)) => Some(outer.scope),
            (ScopeChoice::Named(name), _) => Some(self.scopes.named(name, |scope| self.cache.has_any_in(scope))),
            (choice, _) => self.scopes.find(choice),
        };
        let Some(scope) = scope else {
            self.reports.traffic(lane, service).stale_dropped += 1;
            return Err(Reason::StaleAccount);
        };

        // A stream with no lane is outside all limits.
        let route = submission.route.filter(|_| service != none && (lane.is_some() || work == Work::Operation));
        let route = route.map(|name| self.admission.route_named(now, service, scope, name));
        let at = &self.admission.services()[service].config;
        // A service's timeout would cut a stream of events, and count a composite's time in the queues.
        let defaults = Some(at).filter(|_| lane.is_some() || work == Work::Fetch);
        let policy = Policy {
            retries: submission.retries.or(defaults.map(|it| it.retries)).unwrap_or(0),
            timeout: (submission.timeout.or(defaults.and_then(|it| it.timeout)))
                .unwrap_or_else(|| work.default_timeout(lane.is_some())),
            is_classified: submission.is_classified || at.is_classified,
            takes_credentials: submission.takes_credentials,
            may_revalidate: submission.method == Method::Revalidating,
            is_route_only: false,
        };
        let priority = submission.priority.or(outer.map(|outer| outer.priority)).unwrap_or(Priority::Visible);
        let is_in_refresh =
            submission.outer.into_iter().chain(submission.encloser).any(|id| self.is_part_of_refresh(id));
        let mut address = submission.address;
        if !submission.takes_credentials && self.scopes.account(scope).is_some_and(|it| it.headers().is_some()) {
            // It does not spend the account's quota.
            address.credentials = !address.credentials;
        }
        let plan = Plan { work, policy, lane, service, route, address, scope, priority, is_in_refresh };
        let too_dear = (!submission.costs.is_empty()).then(|| self.admission.too_dear(&plan.demand(&submission.costs)));
        too_dear.flatten().map_or(Ok(plan), |quota| Err(Reason::TooDear(quota)))
    }

    #[inline]
    fn look_up<'a>(&mut self, plan: &Plan, submission: &'a Submission) -> Option<Keyed<'a>> {
        let sharing = submission.sharing.as_ref()?;
        let (key, form, variant) = (sharing.key, sharing.form, sharing.variant?);
        let lane = plan.lane.map(|lane| self.admission.lane(lane).promotions.last().copied().unwrap_or(lane));
        let (scope, is_in_refresh, service) = (plan.scope, plan.is_in_refresh, submission.service);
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
        let Sharing { ttl, stale_while_revalidate, stale_if_error, is_fresh, .. } = *keyed.sharing;
        let is_held = stale_if_error > Span::ZERO
            && (self.admission.is_paused(now, plan.service, plan.route) || self.is_down(now, plan));
        let entry = (is_held || !is_fresh).then(|| self.cache.entry(now, record))??;
        let stale = is_fresh || !entry.is_within(now, ttl, Span::ZERO);
        let grace = stale_while_revalidate.max(if is_held { stale_if_error } else { Span::ZERO });
        let value = (!stale || entry.is_within(now, ttl, grace)).then_some(entry.value.id)?;

        self.reports.traffic(plan.lane, plan.service).cache_hits += 1;
        self.announce(plan.lane, plan.service, Event::CacheHit { stale });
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
            self.share(flight, keyed.sharing);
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
        sharing: &Sharing,
        flight: FlightId,
    ) -> Result<Outcome, Reason> {
        let caller = Caller { source: Source::Joined, ..caller_of(plan, submission) };
        if self.flights.waiting_for(&caller).any(|outer| self.flights.waits_for(flight, outer)) {
            return Err(Reason::Cycle);
        }
        let call = self.add_waiter(now, flight, caller);
        self.share(flight, sharing);
        self.reports.traffic(plan.lane, plan.service).joined += 1;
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
        if self.is_down(now, plan) && !self.take_over_probe(now, plan, submission) {
            return Err(self.refuse(plan, Reason::ServiceDown));
        }
        let entrance = self.find_entrance(now, plan, submission, &lenders);
        let entrance = entrance.map_err(|full| self.refuse(plan, Reason::QueueFull(full)))?;
        let flight = self.add_keyed_flight(plan, keyed);
        let call = self.add_waiter(now, flight, caller_of(plan, submission));
        self.launch(now, flight, entrance, submission, lenders);
        Ok(Outcome::Leading { call, flight })
    }

    #[inline]
    fn is_down(&self, now: Time, plan: &Plan) -> bool {
        plan.lane.is_some() && self.admission.is_down(now, plan.service)
    }

    /// An operation that is the breaker's probe reaches the service through its inner calls, so one of those takes its
    /// place. If they were refused, the breaker could never close.
    #[cold]
    fn take_over_probe(&mut self, now: Time, plan: &Plan, submission: &Submission) -> bool {
        let budget = self.admission.budget(self.admission.services()[plan.service].budget);
        let Some(probe) = budget.breaker().and_then(|breaker| breaker.probe()) else { return false };
        let is_inside = self.flights.is_inside(submission.outer.into_iter().chain(submission.encloser), probe);
        if is_inside {
            self.admission.note_health(now, plan.service, probe, Health::Unknown, self.max_pause);
        }
        is_inside
    }

    pub(super) fn refuse(&mut self, plan: &Plan, reason: Reason) -> Reason {
        self.reports.traffic(plan.lane, plan.service).queue_rejected += u64::from(reason != Reason::ServiceDown);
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
        claim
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
        if has_end_terms && self.fallback_for(now, call).is_some() {
            self.flights.note_content_with_stale(call);
        }
        call
    }

    fn share(&mut self, flight: FlightId, sharing: &Sharing) {
        if let Some(claim) = self.flights.claim_mut(flight) {
            claim.extend(sharing.retention(), sharing.is_fresh);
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
        match submission.batch {
            Some(batch) => self.gather(now, flight, batch),
            None => self.enter(now, flight, entrance),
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
        self.cache.store(now, &claim, plan.lane, &value);
        self.cache.give_up(claim, None);
    }
}

#[inline]
fn caller_of(plan: &Plan, submission: &Submission) -> Caller {
    let Sharing { ttl, stale_if_error, .. } = submission.sharing.unwrap_or_default();
    let on_end = (stale_if_error > Span::ZERO || !submission.invalidates.is_empty())
        .then(|| Box::new(EndTerms { ttl, stale_if_error, invalidates: submission.invalidates.clone() }));
    let Submission { outer, encloser, .. } = *submission;
    let follows_outer = outer.is_some() && submission.priority.is_none();
    Caller { outer, encloser, lane: plan.lane, priority: plan.priority, follows_outer, source: Source::Network, on_end }
}
