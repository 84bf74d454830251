//! Parts of services with limits of their own. A route is made on first use, apart for each scope.

use foldhash::HashMap;

use super::budget::{Budget, Budgets};
use crate::engine::table::{BudgetId, Id, Names, ScopeId, ServiceId};
use crate::engine::time::Time;

struct Route {
    service: ServiceId,
    name: Box<[u8]>,
    /// Flights that name it, whatever they are doing.
    flights: usize,
}

/// A route is known by its budget.
#[derive(Default)]
pub struct Routes {
    routes: HashMap<BudgetId, Route>,
    names: Names<BudgetId>,
    /// The name last looked for; kept to save an allocation on each call.
    sought: Vec<u8>,
}

impl Routes {
    pub fn find(&mut self, service: ServiceId, scope: ScopeId, name: &[u8]) -> Option<BudgetId> {
        self.sought.clear();
        self.sought.extend([service.to_bytes(), scope.to_bytes()].as_flattened().iter().chain(name));
        self.names.get(&self.sought)
    }

    /// Adds the route that [`Routes::find`] has just missed. Gives it, and the services of the idle routes that were
    /// forgotten to make room.
    pub fn add(
        &mut self,
        now: Time,
        service: ServiceId,
        name: &[u8],
        budget: Budget,
        budgets: &mut Budgets,
    ) -> (BudgetId, Vec<ServiceId>) {
        let id = budgets.insert(budget);
        self.routes.insert(id, Route { service, name: name.into(), flights: 0 });
        let is_needed = |id| self.routes[&id].flights > 0 || !budgets[id].is_as_new(now, Time::ZERO);
        let forgotten = self.names.add(&self.sought, id, is_needed);
        forgotten.iter().for_each(|id| drop(budgets.remove(*id)));
        (id, forgotten.iter().filter_map(|id| Some(self.routes.remove(id)?.service)).collect())
    }

    pub fn count_flights(&mut self, id: BudgetId, change: isize) {
        self.routes.entry(id).and_modify(|route| route.flights = route.flights.strict_add_signed(change));
    }

    /// With their names. With no service, those of all.
    pub fn of(&self, service: Option<ServiceId>) -> Vec<(BudgetId, Box<[u8]>)> {
        let routes = self.routes.iter().filter(|(_, route)| service.is_none_or(|service| route.service == service));
        let mut routes = Vec::from_iter(routes.map(|(id, route)| (*id, route.name.clone())));
        // Hash order must not reach the lines, or a seed would not replay.
        routes.sort_unstable();
        routes
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.routes.values().all(|route| route.flights == 0)
    }
}

#[cfg(test)]
impl super::Admission {
    pub fn route_count(&self) -> usize {
        self.routes.routes.len()
    }
}
