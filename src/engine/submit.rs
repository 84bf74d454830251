//! The first moments of a call: it is answered from the cache, joins a flight, makes one, or is refused.

use super::Engine;
use super::action::{Reason, Source};
use super::admission::{NO_SERVICE, Priority};
use super::batch::Batch;
use super::cache::{Identity, Retention};
use super::call::{Caller, Wishes};
use super::dispatch::Entrance;
use super::flight::{Plan, Policy, Work};
use super::invalidate::Prefix;
use super::observe::Event;
use super::scope::ScopeChoice;
use super::table::{CallId, FlightId, LaneId, RecordId};
use super::time::{Span, Time};
use super::value::ValueId;

pub struct Submission<'a> {
    pub work: Work,
    pub lane: Option<LaneId>,
    pub service: Option<&'a [u8]>,
    pub scope: ScopeChoice<'a>,
    /// The running flight through whose context the call is made.
    pub outer: Option<FlightId>,
    /// `None` follows the outer flight, or else is visible.
    pub priority: Option<Priority>,
    pub policy: Policy,
    pub sharing: Option<Sharing<'a>>,
    pub invalidates: Vec<Prefix>,
    /// For a [`Work::Member`].
    pub batch: Option<Batch>,
}

/// The options of a keyed call.
#[derive(Default)]
pub struct Sharing<'a> {
    pub key: &'a [u8],
    pub form: u8,
    pub destination: &'a [u8],
    pub ttl: Span,
    pub stale_while_revalidate: Span,
    pub stale_if_error: Span,
    pub cooldown: Span,
    pub is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With `refresh`, a new flight renews the stale entry, and the host must do this call's work for it.
    Answered {
        value: ValueId,
        source: Source,
        refresh: Option<FlightId>,
    },
    Refused(Reason),
    /// The host must do this call's work for the new flight.
    Leading {
        call: CallId,
        flight: FlightId,
    },
    Joined {
        call: CallId,
        flight: FlightId,
    },
}

impl Engine {
    /// Starts whatever is due first, so that a new call cannot overtake a queued one.
    pub fn submit(&mut self, now: Time, submission: Submission) -> Outcome {
        let outcome = self.place(now, &submission).unwrap_or_else(Outcome::Refused);
        let (Outcome::Leading { call: id, .. } | Outcome::Joined { call: id, .. }) = outcome else {
            self.invalidate_all(&submission.invalidates);
            return outcome;
        };
        let call = &mut self.calls[id];
        call.lane = submission.lane;
        if let Some(outer) = submission.outer {
            call.caller = Caller::Context(outer, self.flights[outer].rare().children.insert(id));
            call.follows_caller = submission.priority.is_none();
        }
        let Sharing { ttl, stale_if_error, .. } = submission.sharing.unwrap_or_default();
        if stale_if_error > Span::ZERO || !submission.invalidates.is_empty() {
            call.wishes = Some(Box::new(Wishes { ttl, stale_if_error, invalidates: submission.invalidates }));
        }
        outcome
    }

    fn place(&mut self, now: Time, submission: &Submission) -> Result<Outcome, Reason> {
        let plan = self.plan(now, submission)?;
        let Some(sharing) = &submission.sharing else { return self.lead(now, &plan, submission, None) };

        let lane = plan.lane.map(|lane| self.admission.lane(lane).promotions.last().copied().unwrap_or(lane));
        let Sharing { key, form, destination, .. } = *sharing;
        let (scope, is_in_refresh, service) = (plan.scope, plan.is_in_refresh, submission.service);
        Identity { key, scope, lane, is_in_refresh, service, form, destination }.write(&mut self.identity);
        let Some(record) = self.cache.find(&self.identity) else { return self.lead(now, &plan, submission, None) };

        if !sharing.is_fresh
            && let Some(answer) = self.answer_from_entry(now, &plan, submission, sharing, record)
        {
            return Ok(answer);
        }
        self.dispatch(now);
        if let Some(flight) = self.cache.joinable(record)
            && !(sharing.is_fresh && self.flights[flight].has_started())
        {
            return self.join(now, &plan, submission, sharing, flight);
        }
        if !sharing.is_fresh
            && let Some(cooldown) = self.cache.cooldowns.get(now, record).cloned()
        {
            self.traffic(plan.lane, plan.service).cooldown_skips += 1;
            let stale = self.stale_fallback(now, record, sharing.ttl, sharing.stale_if_error);
            let value = stale.filter(|_| cooldown.is_retryable).ok_or(Reason::Error(cooldown.error.id))?;
            return Ok(Outcome::Answered { value, source: Source::Stale, refresh: None });
        }
        self.lead(now, &plan, submission, Some(record))
    }

    fn plan(&mut self, now: Time, submission: &Submission) -> Result<Plan, Reason> {
        if self.is_closed {
            return Err(Reason::Closed);
        }
        let Submission { work, lane, policy, .. } = *submission;
        let service = submission.service.map_or(NO_SERVICE, |name| self.admission.service_named(now, name));
        let Some(scope) = self.resolve_scope(submission.scope, submission.outer) else {
            self.traffic(lane, service).stale_dropped += 1;
            return Err(Reason::StaleAccount);
        };
        let outer = submission.outer.map(|outer| &self.flights[outer]);
        let priority = submission.priority.or(outer.map(|outer| outer.priority)).unwrap_or(Priority::Visible);
        let is_in_refresh = outer.is_some_and(|outer| outer.is_in_refresh);
        Ok(Plan { work, policy, lane, service, scope, priority, is_in_refresh })
    }

    fn answer_from_entry(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        sharing: &Sharing,
        record: RecordId,
    ) -> Option<Outcome> {
        let entry = self.cache.entries.get(now, record)?;
        if !entry.is_within(now, sharing.ttl, sharing.stale_while_revalidate) {
            return None;
        }
        let (value, stale) = (entry.value.id, !entry.is_within(now, sharing.ttl, Span::ZERO));
        self.traffic(plan.lane, plan.service).cache_hits += 1;
        self.observe(plan.lane, plan.service, Event::CacheHit { stale });
        let refresh = stale.then(|| self.refresh_entry(now, plan, submission, sharing, record)).flatten();
        Some(Outcome::Answered { value, source: if stale { Source::Stale } else { Source::Cache }, refresh })
    }

    /// Sees to it that one flight renews a stale entry, and gives that flight if it is new.
    fn refresh_entry(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        sharing: &Sharing,
        record: RecordId,
    ) -> Option<FlightId> {
        if let Some(flight) = self.cache.joinable(record) {
            self.flights[flight].pin(Priority::Background);
            self.share(flight, sharing);
            return None;
        }
        if self.cache.cooldowns.get(now, record).is_some() {
            return None;
        }
        let plan = Plan { priority: Priority::Background, ..*plan };
        let (flight, entrance) = self.make_flight(now, &plan, submission, Some(record)).ok()?;
        self.flights[flight].pin(Priority::Background);
        self.launch(now, flight, entrance, submission.batch);
        Some(flight)
    }

    pub(super) fn stale_fallback(&mut self, now: Time, record: RecordId, ttl: Span, grace: Span) -> Option<ValueId> {
        let entry = self.cache.entries.get(now, record)?;
        (grace > Span::ZERO && entry.is_within(now, ttl, grace)).then_some(entry.value.id)
    }

    fn join(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        sharing: &Sharing,
        flight: FlightId,
    ) -> Result<Outcome, Reason> {
        if submission.outer.is_some_and(|outer| self.waits_for(flight, outer)) {
            return Err(Reason::Cycle);
        }
        let call = self.add_call(flight, plan.priority);
        self.calls[call].source = Source::Joined;
        self.share(flight, sharing);
        self.traffic(plan.lane, plan.service).joined += 1;
        self.update_priority(now, flight);
        if let Some(lane) = plan.lane {
            self.promote(now, flight, lane);
        }
        self.observe_flight(flight, Event::Joined);
        Ok(Outcome::Joined { call, flight })
    }

    fn share(&mut self, flight: FlightId, sharing: &Sharing) {
        let Sharing { ttl, cooldown, .. } = *sharing;
        let stale = sharing.stale_while_revalidate.max(sharing.stale_if_error);
        let flight = &mut self.flights[flight];
        flight.retention.extend(Retention { ttl, stale, cooldown });
        flight.is_fresh |= sharing.is_fresh;
    }

    fn lead(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        record: Option<RecordId>,
    ) -> Result<Outcome, Reason> {
        let (flight, entrance) = self.make_flight(now, plan, submission, record).inspect_err(|_| {
            self.traffic(plan.lane, plan.service).queue_rejected += 1;
            self.observe(plan.lane, plan.service, Event::Refused);
        })?;
        // Before anyone is displaced: the host hears of this call first, so it must not get the id of one that left.
        let call = self.add_call(flight, plan.priority);
        self.launch(now, flight, entrance, submission.batch);
        Ok(Outcome::Leading { call, flight })
    }

    /// Follow with [`Engine::launch`]. A refusal leaves no trace.
    fn make_flight(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        record: Option<RecordId>,
    ) -> Result<(FlightId, Entrance), Reason> {
        self.dispatch(now);
        let entrance = self.find_entrance(now, plan).map_err(Reason::QueueFull)?;
        let flight = self.add_flight(plan);
        if let Some(sharing) = &submission.sharing {
            let record = record.unwrap_or_else(|| self.cache.add(&self.identity, plan.scope));
            self.cache.attach(record, flight);
            self.flights[flight].record = Some(record);
            self.share(flight, sharing);
        }
        Ok((flight, entrance))
    }

    /// Starts, queues or gathers a new flight.
    fn launch(&mut self, now: Time, flight: FlightId, entrance: Entrance, batch: Option<Batch>) {
        match batch {
            Some(batch) => self.gather(now, flight, batch),
            None => self.enter(now, flight, entrance),
        }
    }
}
