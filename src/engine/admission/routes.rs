//! Parts of services with limits of their own. A route is made on first use, apart for each scope.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::budget::{Budget, Budgets};
use crate::engine::table::{BudgetId, FlightId, Id, Names, ScopeId, ServiceId};
use crate::engine::time::Time;

struct Route {
    service: ServiceId,
    name: Rc<[u8]>,
    /// Flights that name it, whatever they are doing.
    flights: usize,
    /// Those that keep slots between attempts.
    resting: BTreeSet<FlightId>,
}

/// A route is known by its budget.
#[derive(Default)]
pub struct Routes {
    routes: HashMap<BudgetId, Route>,
    names: Names<BudgetId>,
    /// So that a change to some routes looks at no others.
    in_order: BTreeSet<(ServiceId, Rc<[u8]>, BudgetId)>,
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
        let name = Rc::<[u8]>::from(name);
        self.in_order.insert((service, name.clone(), id));
        self.routes.insert(id, Route { service, name, flights: 0, resting: BTreeSet::new() });
        let is_needed = |id| self.routes[&id].flights > 0 || !budgets[id].is_as_new(now, Time::ZERO);
        let forgotten = self.names.add(&self.sought, id, is_needed);
        let services = forgotten.into_iter().filter_map(|id| {
            let Route { service, name, .. } = self.routes.remove(&id)?;
            self.in_order.remove(&(service, name, id));
            budgets.remove(id);
            Some(service)
        });
        (id, services.collect())
    }

    pub fn count_flights(&mut self, id: BudgetId, change: isize) {
        self.routes.entry(id).and_modify(|route| route.flights = route.flights.strict_add_signed(change));
    }

    pub fn note_rest(&mut self, id: BudgetId, flight: FlightId, is_resting: bool) {
        let Some(Route { resting, .. }) = self.routes.get_mut(&id) else { return };
        _ = if is_resting { resting.insert(flight) } else { resting.remove(&flight) };
    }

    pub fn resting_at(&self, id: BudgetId) -> Vec<FlightId> {
        self.routes.get(&id).into_iter().flat_map(|route| &route.resting).copied().collect()
    }

    /// With their names. With no service, those of all.
    pub fn of(&self, service: Option<ServiceId>) -> Vec<(BudgetId, Rc<[u8]>)> {
        let routes = self.in_order.range((service.unwrap_or(ServiceId::FIRST), Rc::default(), BudgetId::FIRST)..);
        let routes = routes.take_while(|(own, ..)| service.is_none_or(|service| *own == service));
        routes.map(|(_, name, id)| (*id, name.clone())).collect()
    }

    /// The route of that name in each scope.
    pub fn named(&self, service: ServiceId, name: &[u8]) -> Vec<(BudgetId, Rc<[u8]>)> {
        let [first, last] = [BudgetId::FIRST, BudgetId::LAST].map(|id| (service, Rc::from(name), id));
        self.in_order.range(first..=last).map(|(_, name, id)| (*id, name.clone())).collect()
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.routes.values().all(|route| route.flights == 0 && route.resting.is_empty())
    }
}

#[cfg(test)]
impl super::Admission {
    pub fn route_count(&self) -> usize {
        self.routes.routes.len()
    }
}
