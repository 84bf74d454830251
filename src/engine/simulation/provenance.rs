//! Checks where each answer came from: the right key and generation, young enough, and not invalidated since.

use super::draw::{SCOPES, SERVICES};
use super::limits::{Demand, Limit, Route};
use super::model::{Account, Identity, Model, Owner, Part, Phase, Value, number};
use super::schedule::Waiter;
use crate::engine::flights::Policy;
use crate::engine::{
    FlightId, Method, Outcome, Priority, Reason, ScopeChoice, Sharing, Source, Span, Submission, Time, ValueId, Work,
};

impl Model {
    /// The host hands the engine a result or an error of this flight, or the reason for an abort.
    pub fn add_value(&mut self, id: ValueId, from: Option<FlightId>) {
        let flight = from.map(|id| &self.flights[&id]);
        let identity = flight.and_then(|flight| flight.identity);
        let is_invalidated = flight.is_some_and(|flight| flight.is_invalidated);
        let parts = flight.map_or_else(Vec::new, |flight| flight.parts.clone());
        self.values.insert(id, Value { identity, made_at: self.now, parts, is_invalidated });
    }

    pub fn value(&self, id: ValueId) -> &Value {
        self.values.get(&id).expect("a forgotten value was named")
    }

    /// For a value that the engine kept, and now gives to a call with that identity.
    pub fn check_kept(&self, id: ValueId, identity: Option<Identity>, age_limit: Span) {
        let value = self.value(id);
        assert!(identity.is_some() && value.identity == identity, "{value:?} crossed over to {identity:?}");
        assert!(!value.is_invalidated, "{value:?} was served after an invalidation");
        assert!(self.now - value.made_at < age_limit, "{value:?} is too old");
    }

    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<usize>) {
        let covers = |identity: Option<Identity>, parts: &[Part]| {
            let mut keys = identity.iter().map(|it| (it.owner.scope, it.key)).chain(parts.iter().copied());
            keys.any(|(of, key)| key.starts_with(prefix) && scope.is_none_or(|scope| of == scope))
        };
        self.values.values_mut().for_each(|value| value.is_invalidated |= covers(value.identity, &value.parts));
        for flight in self.flights.values_mut().filter(|it| it.attempts > 0 && covers(it.identity, &it.parts)) {
            (flight.is_invalidated, flight.is_joinable) = (true, false);
        }
    }

    pub fn end_generation(&mut self, scope: usize) {
        self.generations[scope] += 1;
        self.invalidate(b"", Some(scope));
        if scope == self.account.scope {
            self.account = Account::default();
        }
    }

    pub fn is_current(&self, owner: Owner) -> bool {
        !self.is_closed && owner == self.owner(owner.scope)
    }

    /// `None` when the call is tied to a login that has ended.
    fn owner_of(&self, submission: &Submission) -> Option<Owner> {
        let signed_in = self.owner(self.account.scope);
        match submission.scope {
            ScopeChoice::Inherited => Some(submission.outer.map_or(signed_in, |outer| self.flights[&outer].owner)),
            ScopeChoice::Named(name) => Some(self.owner(number(&SCOPES, Some(name)))),
            ScopeChoice::Account(login) => (self.account.login == Some(login)).then_some(signed_in),
        }
    }

    fn waits_for(&self, outer: FlightId, inner: FlightId) -> bool {
        outer == inner
            || matches!(self.flights[&outer].phase, Phase::Loading(load) if self.waits_for(load, inner))
            || self.calls.values().any(|call| call.outer == Some(outer) && self.waits_for(call.flight, inner))
    }

    fn demand_of(&mut self, submission: &Submission<'static>, scope: usize) -> Demand {
        let (lane, service) = (submission.lane.map(|lane| lane.0 as usize), number(&SERVICES, submission.service));
        let may_have_route = service != 0 && (lane.is_some() || submission.work == Work::Operation);
        let route = submission.route.filter(|_| may_have_route).map(|name| Route { service, scope, name });
        route.into_iter().for_each(|route| self.ledger.meet_route(route));
        Demand { lane, service, route, costs: submission.costs.clone() }
    }

    /// Checks what became of a new call, and takes note of it.
    pub fn submitted(&mut self, submission: &Submission<'static>, outcome: Outcome) {
        let Some(owner) = self.owner_of(submission) else {
            return assert_eq!(outcome, Outcome::Refused(Reason::StaleAccount));
        };
        let Submission { work, outer, .. } = *submission;
        let demand = self.demand_of(submission, owner.scope);
        let (Demand { lane, service, .. }, needs) = (demand.clone(), self.ledger.needs(&demand));
        assert_eq!(matches!(outcome, Outcome::Refused(Reason::TooDear(_))), self.ledger.is_too_dear(&demand));
        let priority = match outcome {
            Outcome::Answered { .. } => Priority::Background,
            _ => submission.priority.or(outer.map(|outer| self.flights[&outer].priority)).unwrap_or(Priority::Visible),
        };
        let newcomer = Waiter::newcomer(lane, &needs, priority);
        // Work that outlives its refresh is free again.
        let refresh =
            outer.and_then(|outer| self.flights[&outer].refresh).filter(|it| self.account.refresh == Some(*it));
        let top_lane = lane.map(|lane| self.lanes_above(lane).last().unwrap_or(lane));
        let identity = (submission.sharing.as_ref()).map(|sharing| Identity {
            key: sharing.key,
            owner,
            top_lane,
            service,
            work,
            is_in_refresh: refresh.is_some(),
        });
        let Sharing { ttl, stale_while_revalidate, stale_if_error, is_fresh, .. } =
            *submission.sharing.as_ref().unwrap_or(&Sharing::default());
        let open = self.flights_where(|flight| flight.is_joinable && flight.identity == identity).pop();
        let joinable = open.filter(|id| !is_fresh || self.flights[id].attempts == 0);
        let is_cycle = joinable.zip(outer).is_some_and(|(flight, outer)| self.waits_for(flight, outer));

        if let Some(outer) = outer.filter(|_| !matches!(outcome, Outcome::Refused(Reason::TooDear(_)))) {
            self.note_read(outer, identity);
        }

        let new_flight = match outcome {
            Outcome::Answered { value, source, renewal } => {
                let grace =
                    if source == Source::Stale { stale_while_revalidate.max(stale_if_error) } else { Span::ZERO };
                let is_held_up = self.is_held_up(&demand) && stale_if_error > Span::ZERO;
                self.check_kept(value, identity.filter(|_| !is_fresh || is_held_up), ttl + grace);
                if let Some(flight) = open.filter(|_| source == Source::Stale) {
                    assert_eq!(renewal, None, "a second renewal of one entry");
                    self.flight(flight).pin.get_or_insert(Priority::Background);
                }
                renewal
            }
            Outcome::Refused(reason) => {
                match reason {
                    Reason::Error(error) => self.check_kept(error, identity.filter(|_| !is_fresh), Span::FOREVER),
                    Reason::QueueFull(full) => self.check_refusal(&newcomer, full),
                    Reason::ServiceDown => {
                        let is_tried = lane.is_some() && !self.ledger.services[service].breaker.is_closed();
                        let has_probe_queued = is_tried && self.queued(Limit::Service(service)) > 0;
                        assert!(self.is_cut_off(&demand) || has_probe_queued, "refused by a service that may be up");
                    }
                    Reason::TooDear(_) => {}
                    _ => assert!(reason == Reason::Cycle && is_cycle, "refused as {reason:?}"),
                }
                None
            }
            Outcome::Joined { flight, .. } => {
                assert!(joinable == Some(flight) && !is_cycle, "joined {:?}", self.flights[&flight]);
                self.promote_started(flight, lane);
                None
            }
            Outcome::Leading { flight, .. } => {
                assert_eq!(joinable, None, "a call did not join");
                assert!(!self.is_cut_off(&demand), "a call was taken for a service that is down");
                Some(flight)
            }
        };

        if let Some(id) = new_flight {
            open.into_iter().for_each(|overtaken| self.flight(overtaken).is_joinable = false);
            let (now, starts_at_once) = (self.now, self.admits_newcomer(&newcomer));
            let flight = self.add_flight(id, owner, work);
            let Submission { is_classified, takes_credentials, .. } = *submission;
            let (retries, timeout) = submission.retries.zip(submission.timeout).unwrap();
            let may_revalidate = submission.method == Method::Revalidating;
            flight.policy =
                Policy { retries, timeout, is_classified, takes_credentials, may_revalidate, ..flight.policy };
            (flight.demand, flight.needs, flight.starts_at_once) = (demand, needs, starts_at_once);
            (flight.identity, flight.is_joinable, flight.refresh) = (identity, identity.is_some(), refresh);
            flight.pin = matches!(outcome, Outcome::Answered { .. }).then_some(Priority::Background);
            if let Some(batch) = submission.batch {
                flight.phase = Phase::Gathering;
                flight.due = if batch.window == Span::ZERO { Time::NEVER } else { now + batch.window };
            }
        }
        if let Outcome::Leading { call, flight } | Outcome::Joined { call, flight } = outcome {
            let call = self.add_call(call, flight);
            (call.outer, call.invalidates) = (outer, submission.invalidates.clone());
            (call.priority, call.follows_outer) =
                (submission.priority.unwrap_or(Priority::Visible), submission.priority.is_none());
            call.stale_limit = if stale_if_error == Span::ZERO { Span::ZERO } else { ttl + stale_if_error };
        }
    }

    fn note_read(&mut self, outer: FlightId, read: Option<Identity>) {
        if let Some(composite) = self.flights[&outer].identity {
            self.composites.extend((!self.composites.contains(&composite)).then_some(composite));
            self.flight(outer).parts.extend(read.map(|it| (it.owner.scope, it.key)));
        }
    }

    /// The engine announces the move of a flight that has not started, but not of one that has.
    fn promote_started(&mut self, id: FlightId, to: Option<usize>) {
        let flight = &self.flights[&id];
        let from = flight.promotion.or(flight.demand.lane).filter(|_| flight.attempts > 0);
        if from.is_some_and(|from| self.lanes_above(from).any(|lane| Some(lane) == to)) {
            self.flight(id).promotion = to;
            if self.flights[&id].phase == Phase::Returning {
                self.come_back(id);
            }
        }
    }
}
