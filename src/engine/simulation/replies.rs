//! What should follow from a reply: a pause, the settling of a quota, or a change of the breaker.

use super::breaker::Breaker;
use super::limits::{Demand, Limit};
use super::model::{Flight, Model, Phase};
use crate::engine::{Cause, Failure, FlightId, Head, Span};

#[derive(Clone, Copy, Debug)]
pub struct Throttle {
    pause: Span,
    is_for_route: bool,
}

impl Model {
    fn throttle_in(&self, head: &Head, service: usize) -> Option<Throttle> {
        let spent = || head.allowances.iter().filter(|allowance| allowance.remaining == 0);
        let is_for_route = match head.status {
            429 => !head.is_global,
            403 if head.retry_after.is_some() || spent().next().is_some() => !head.is_global,
            503 | 529 => false,
            _ => return None,
        };
        let default = self.ledger.services[service].config.default_pause.min(self.config.max_pause);
        let pause = head.retry_after.or(spent().filter_map(|allowance| allowance.reset_in).max()).unwrap_or(default);
        Some(Throttle { pause, is_for_route })
    }

    pub fn see_head(&mut self, id: FlightId, head: &Head) {
        let throttle = self.throttle_in(head, self.flights[&id].demand.service);
        let (max_pause, flight) = (self.config.max_pause, self.flight(id));
        flight.throttle = throttle;
        flight.is_told_to_give_up = throttle.is_some_and(|throttle| throttle.pause > max_pause);
        if throttle.is_some() && flight.policy.is_classified {
            // The reply counts once the hook has had its say.
            flight.unjudged_counts = Some(head.allowances.len());
        } else {
            self.settle_quotas(id, true);
            self.throttle(id);
        }
    }

    pub fn see_success(&mut self, id: FlightId) {
        self.settle_quotas(id, true);
        self.breaker(id).into_iter().for_each(|breaker| *breaker = Breaker::default());
    }

    pub fn see_failure(&mut self, id: FlightId, &Failure { cause, verdict, is_judged, .. }: &Failure) {
        let (now, max_pause, flight) = (self.now, self.config.max_pause, &self.flights[&id]);
        let (service, is_exchange) = (flight.demand.service, flight.work.is_exchange());
        let is_silent = cause == Cause::Overran || (is_exchange && cause == Cause::Network);
        self.settle_quotas(id, !is_silent || flight.unjudged_counts.is_some());

        let config = self.ledger.services[service].config.breaker;
        if let Some((breaker, config)) = self.breaker(id).zip(config) {
            match cause {
                _ if is_judged => breaker.note_silence(id),
                Cause::Overran | Cause::Network | Cause::Status { status: 502..=504, .. } => {
                    breaker.note_failure(now, id, config, max_pause)
                }
                Cause::Aborted | Cause::Other if !is_exchange => breaker.note_silence(id),
                _ => *breaker = Breaker::default(),
            }
        }
        if is_judged {
            return;
        }
        if let (Cause::Status { status, retry_after }, false) = (cause, is_exchange) {
            self.flight(id).throttle =
                self.throttle_in(&Head { status, retry_after, is_global: false, allowances: Vec::new() }, service);
            let flight = self.flight(id);
            flight.is_told_to_give_up = flight.throttle.is_some_and(|throttle| throttle.pause > max_pause);
        }
        let flight = self.flight(id);
        let is_for_route = verdict.pauses_route.unwrap_or(flight.throttle.is_some_and(|it| it.is_for_route));
        let pause = verdict.pause.or(flight.throttle.map(|throttle| throttle.pause));
        flight.throttle = pause.map(|pause| Throttle { pause, is_for_route });
        flight.is_told_to_give_up &= verdict.pause.is_none();
        self.throttle(id);
    }

    /// The flight has ended, so no more will be heard of its attempt.
    pub fn see_end(&mut self, id: FlightId) {
        self.settle_quotas(id, self.flights[&id].unjudged_counts.is_some_and(|counts| counts > 0));
        self.breaker(id).into_iter().for_each(|breaker| breaker.note_silence(id));
        self.throttle(id);
    }

    fn breaker(&mut self, id: FlightId) -> Option<&mut Breaker> {
        let Demand { lane, service, .. } = self.flights[&id].demand;
        lane.map(|_| &mut self.ledger.services[service].breaker)
    }

    fn settle_quotas(&mut self, id: FlightId, has_reply: bool) {
        let (replied_at, flight) = (has_reply.then_some(self.now), self.flight(id));
        flight.unjudged_counts = None;
        let service = flight.demand.service;
        self.ledger.services[service].quotas.iter_mut().for_each(|(_, quota)| quota.settle(id, replied_at));
    }

    /// Begins the pause that the flight's reply asked for, if it did.
    fn throttle(&mut self, id: FlightId) {
        let flight = self.flight(id);
        let Demand { lane, service, route, .. } = flight.demand;
        let is_stream = flight.work.is_exchange() && lane.is_none();
        if let Some(Throttle { pause, is_for_route }) = flight.throttle.take().filter(|_| service != 0 && !is_stream) {
            let limit = route.filter(|_| is_for_route).map_or(Limit::Service(service), Limit::Route);
            self.pause(limit, pause.min(self.config.max_pause));
        }
    }

    /// Flights between attempts give their slots back.
    pub fn pause(&mut self, limit: Limit, duration: Span) {
        self.ledger.budget_mut(limit).unwrap().pause(self.now, duration);
        let is_idle =
            |flight: &Flight| flight.holds_slot && matches!(flight.phase, Phase::BackingOff | Phase::Returning);
        for id in self.flights_where(|flight| is_idle(flight) && self.is_paused(flight)) {
            self.hold_slot(id, false);
            self.come_back(id);
        }
    }

    pub fn is_paused(&self, flight: &Flight) -> bool {
        flight.needs.iter().filter_map(|need| self.ledger.budget(need.0)).any(|budget| self.now < budget.paused_until)
    }

    /// Whether a pause or a breaker lets such a call take an old value.
    pub fn is_held_up(&self, demand: &Demand) -> bool {
        let service = &self.ledger.services[demand.service];
        let mut budgets = demand.route.iter().map(|route| &self.ledger.routes[route]).chain([&service.budget]);
        budgets.any(|budget| self.now < budget.paused_until) || !service.breaker.is_closed()
    }

    /// Whether the breaker lets no such call start.
    pub fn is_cut_off(&self, demand: &Demand) -> bool {
        demand.lane.is_some() && !self.ledger.services[demand.service].breaker.admits(self.now)
    }
}
