//! What a call is, once its names have been looked up and its defaults filled in; or why it cannot be made.

use crate::engine::flights::{Plan, Policy};
use crate::engine::{Engine, Method, Priority, Reason, ScopeChoice, Submission, Time, Work};

impl Engine {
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
        let outer = submission.outer.map(|outer| (self.flights[outer].scope, self.flights[outer].priority));
        let scope = match (submission.scope, outer) {
            (ScopeChoice::Inherited, Some((scope, _))) => Some(scope),
            (ScopeChoice::Named(name), _) => Some(self.scope_named(name)),
            (choice, _) => self.scopes.find(choice),
        };
        let Some(scope) = scope else {
            self.traffic(lane, service).stale_dropped += 1;
            return Err(Reason::StaleAccount);
        };

        let is_own = service != none
            && self.admission.services()[service].config.is_per_account
            && self.scopes.account(scope).is_some();
        let service =
            if is_own { self.admission.service_of_account(now, service, &self.scopes.name(scope)) } else { service };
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
        let priority = submission.priority.or(outer.map(|(_, priority)| priority)).unwrap_or(Priority::Visible);
        let refresh = (submission.outer.and_then(|id| self.refresh_around(id)))
            .or_else(|| self.refresh_around(submission.encloser?));
        let mut address = submission.address;
        if !submission.takes_credentials && self.scopes.account(scope).is_some_and(|it| it.headers().is_some()) {
            // It does not spend the account's quota.
            address.credentials = !address.credentials;
        }
        let plan = Plan { work, policy, lane, service, route, address, scope, priority, refresh };
        let too_dear = (!submission.costs.is_empty()).then(|| self.admission.too_dear(&plan.demand(&submission.costs)));
        too_dear.flatten().map_or(Ok(plan), |quota| Err(Reason::TooDear(quota)))
    }
}
