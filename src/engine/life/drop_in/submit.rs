//! A call of the drop-in is known by its scope and key alone, and the first caller's terms govern its flight.

use crate::engine::admission::Priority;
use crate::engine::cache::Identity;
use crate::engine::config::{ALL_SERVICES, INTERACTIVE_READ};
use crate::engine::flights::{Caller, Plan};
use crate::engine::report::Event;
use crate::engine::table::{BudgetId, RecordId, ScopeId};
use crate::engine::{CallId, DropInTerms, Engine, FlightId, Outcome, Reason, Source, Span, Submission, Time};

impl Engine {
    pub(in crate::engine) fn take_drop_in_call(
        &mut self,
        now: Time,
        mut submission: Submission,
        terms: DropInTerms,
    ) -> Result<Outcome, Reason> {
        let route = submission.route.take();
        let mut plan = self.plan(now, &submission)?;
        plan.policy.is_route_only = terms.is_route_only;
        let sharing = submission.sharing.as_ref();
        let identity = sharing.map(|sharing| Identity::of_key(sharing.key, plan.scope));
        let record = identity.as_ref().and_then(|identity| self.cache.find(identity));
        let skips_entry = sharing.is_some_and(|sharing| sharing.is_fresh);
        if let Some(outcome) = record.and_then(|record| self.share_record(now, &plan, record, skips_entry)) {
            return Ok(outcome);
        }

        plan.route = route.map(|name| self.shared_route(now, plan.scope, name));
        self.dispatch(now);
        let entry = self.find_entry(now, &plan.demand(&[]));
        let entry = entry.map_err(|full| self.refuse(&plan, Reason::QueueFull(full)))?;
        let flight = self.flights.table().next_id();
        let claim = identity.zip(sharing).map(|(identity, sharing)| {
            let mut claim = self.cache.claim(&identity, record, Some(flight));
            claim.extend(sharing.retention(), false);
            // So that an invalidation detaches it even while it is queued.
            self.cache.note_start(&mut claim, Some(flight));
            claim
        });
        self.drop_in.add(now, flight, terms, claim.is_some());
        self.add_flight(&plan, claim);
        let call = self.subscribe(flight, &plan, Source::Network);
        self.take_turn(now, flight, entry);
        Ok(Outcome::Leading { call, flight })
    }

    /// What there is of the key already: a value, a flight or a failure.
    fn share_record(&mut self, now: Time, plan: &Plan, record: RecordId, skips_entry: bool) -> Option<Outcome> {
        let entry = self.cache.entry(now, record).filter(|entry| entry.is_within(now, Span::FOREVER, Span::ZERO));
        if let Some(value) = entry.filter(|_| !skips_entry).map(|entry| entry.value.id) {
            self.count_hit(plan.lane, plan.service, false);
            return Some(Outcome::Answered { value, source: Source::Cache, renewal: None });
        }
        if let Some(flight) = self.cache.joinable(record) {
            let call = self.subscribe(flight, plan, Source::Joined);
            self.traffic(plan.lane, plan.service).joined += 1;
            self.announce_flight(flight, Event::Joined);
            self.follow_callers(now, flight);
            return Some(Outcome::Joined { call, flight });
        }
        let error = self.cache.cooldown(now, record)?.error.id;
        self.traffic(plan.lane, plan.service).cooldown_skips += 1;
        Some(Outcome::Refused(Reason::Error(error)))
    }

    fn subscribe(&mut self, flight: FlightId, plan: &Plan, source: Source) -> CallId {
        self.drop_in.flight(flight).interactive_callers += u32::from(plan.lane == Some(INTERACTIVE_READ));
        self.flights.add_call(flight, Caller { lane: plan.lane, source, ..Caller::plain(Priority::Visible) })
    }

    /// A scope that has ended starts with new routes, while operations that have yet to end hold the old ones.
    fn shared_route(&mut self, now: Time, scope: ScopeId, name: &[u8]) -> BudgetId {
        let service = self.admission.service_named(now, ALL_SERVICES);
        self.admission.route_named(now, service, scope, &[&self.scopes.endings(scope).to_le_bytes(), name].concat())
    }
}
