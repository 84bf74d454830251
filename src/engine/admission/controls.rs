//! What changes the limits under the flights: pauses, throttles, the breaker and the host's `configure`.

use super::Admission;
use super::breaker::BreakerState;
use super::budget::{Budget, Owner};
use super::quota::Quota;
use crate::engine::config::{Limits, LimitsPatch, ServicePatch, TOTAL_RESERVE};
use crate::engine::table::{BudgetId, FlightId, LaneId, ServiceId};
use crate::engine::time::{Span, Time};

/// What an attempt shows of its service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Up,
    Down,
    Unknown,
}

impl Admission {
    pub fn is_paused(&self, now: Time, service: ServiceId, route: Option<BudgetId>) -> bool {
        route.into_iter().chain([self.services[service].budget]).any(|id| now < self.budgets[id].paused_until())
    }

    /// A shorter pause never cuts a longer one, and gives `None`. Otherwise this gives the flights at the route or
    /// service that keep slots between attempts.
    pub fn pause(
        &mut self,
        now: Time,
        service: ServiceId,
        route: Option<BudgetId>,
        until: Time,
    ) -> Option<Vec<FlightId>> {
        let budget = route.unwrap_or(self.services[service].budget);
        (until > now.max(self.budgets[budget].paused_until_if_awake()))
            .then(|| self.change(budget).set_pause(until))?;
        Some(route.map_or_else(|| self.resting_at(service).collect(), |route| self.routes.resting_at(route)))
    }

    /// Pauses the services not met yet, and gives those that have been.
    pub fn pause_new_services(&mut self, until: Time) -> Vec<ServiceId> {
        self.services.change_pause_of_new(|old| old.max(until))
    }

    /// Notes the host's own pause of a service, and gives the services of accounts that must pause with it.
    pub fn hold(&mut self, service: ServiceId, until: Time) -> Vec<ServiceId> {
        self.services.change_hold(service, |old| old.max(until)).split_off(1)
    }

    /// Gives every service.
    pub fn set_asleep(&mut self, is_asleep: bool) -> Vec<ServiceId> {
        let services = self.services.set_asleep(is_asleep);
        services.iter().for_each(|id| self.change(self.services[*id].budget).set_asleep(is_asleep));
        services
    }

    /// With no service, all of them. Their routes too, and it closes their breakers.
    pub fn resume(&mut self, service: Option<ServiceId>) {
        let (services, routes) = match service {
            None => {
                self.services.set_asleep(false);
                (self.services.change_pause_of_new(|_| Time::ZERO), self.routes.of(None))
            }
            Some(id) => {
                let family = self.services.change_hold(id, |_| Time::ZERO);
                let routes = family.iter().flat_map(|id| self.routes.of(Some(*id))).collect();
                (family, routes)
            }
        };
        let mut budgets = Vec::from_iter(services.into_iter().map(|id| self.services[id].budget));
        budgets.extend(routes.into_iter().map(|(route, _)| route));
        for budget in budgets {
            self.change(budget).set_pause(Time::ZERO);
            self.change(budget).set_asleep(false);
            self.change(budget).breaker_mut().into_iter().for_each(|breaker| breaker.close());
        }
    }

    /// The pace is learned for whatever is paused.
    pub fn note_throttle(
        &mut self,
        now: Time,
        service: ServiceId,
        route: Option<BudgetId>,
        started_at: Time,
        pause: Span,
    ) {
        self.change(route.unwrap_or(self.services[service].budget)).note_throttle(now, started_at, pause);
    }

    /// Whether the service's breaker lets nothing start.
    pub fn is_open(&self, now: Time, service: ServiceId) -> bool {
        self.budgets[self.services[service].budget].breaker().is_some_and(|breaker| breaker.wait(now).is_some())
    }

    /// Whether new calls must fail. When one may try, it is the first that comes.
    #[inline]
    pub fn is_down(&self, now: Time, service: ServiceId) -> bool {
        let budget = &self.budgets[self.services[service].budget];
        budget.breaker().is_some_and(|breaker| {
            breaker.wait(now).is_some() || (breaker.state(now) == BreakerState::HalfOpen && budget.queued() > 0)
        })
    }

    /// Says whether that opens the service's breaker, for `longest` at most.
    #[inline]
    pub fn note_health(
        &mut self,
        now: Time,
        service: ServiceId,
        flight: FlightId,
        health: Health,
        longest: Span,
    ) -> bool {
        let id = self.services[service].budget;
        let Some(breaker) = self.budgets[id].breaker_mut() else { return false };
        self.lines.note_change(id);
        let was_probe = breaker.note_end(flight);
        if health == Health::Up {
            breaker.close();
        }
        health == Health::Down && breaker.note_failure(now, was_probe, longest)
    }

    pub fn configure_lane(&mut self, now: Time, lane: LaneId, patch: LimitsPatch) {
        self.patch(now, self.lane(lane).budget, patch);
    }

    /// Says whether it is new, so that queued flights must take their places again.
    pub fn configure_total(&mut self, now: Time, patch: LimitsPatch) -> bool {
        let is_new = self.total.is_none();
        let total = *self
            .total
            .get_or_insert_with(|| self.budgets.insert(Budget::new(Owner::Total, Limits::NONE, TOTAL_RESERVE)));
        if is_new {
            self.permits.extend_to(total, &mut self.budgets);
        }
        self.patch(now, total, patch);
        is_new
    }

    /// Says whether there is a new quota, so that queued flights must take their places again.
    pub fn configure_service(&mut self, now: Time, name: &[u8], patch: &ServicePatch) -> bool {
        let id = self.service_named(now, name);
        let mut has_new_quota = false;
        for id in self.services.family(id) {
            has_new_quota |= self.configure_one(now, id, patch);
        }
        has_new_quota
    }

    fn configure_one(&mut self, now: Time, id: ServiceId, patch: &ServicePatch) -> bool {
        self.services.configure(id, patch);
        self.patch(now, self.services[id].budget, patch.limits);
        let routes = match patch.default_route {
            Some(_) => self.routes.of(Some(id)),
            None => patch.routes.iter().flat_map(|(name, _)| self.routes.named(id, name.as_bytes())).collect(),
        };
        for (route, name) in routes {
            let limits = self.services[id].config.route(&name);
            self.change(route).set_limits(now, limits);
        }
        let before = self.services[id].quotas.len();
        for (name, limit) in &patch.quotas {
            let is_named = |id: &BudgetId| self.budgets[*id].quota().is_some_and(|quota| *quota.name == **name);
            match self.services[id].quotas.iter().copied().find(is_named) {
                Some(budget) => self.change(budget).quota_mut().into_iter().for_each(|quota| quota.set_limit(*limit)),
                None => self.services.add_quota(id, self.budgets.insert(Budget::for_quota(Quota::new(name, *limit)))),
            }
        }
        self.services[id].quotas.len() > before
    }

    fn patch(&mut self, now: Time, id: BudgetId, patch: LimitsPatch) {
        let mut limits = *self.budgets[id].limits();
        limits.patch(patch);
        self.change(id).set_limits(now, limits);
    }

    fn change(&mut self, budget: BudgetId) -> &mut Budget {
        self.lines.note_change(budget);
        &mut self.budgets[budget]
    }
}
