//! The upstreams: those that the host declared, and those met on the way.

use std::ops::Index;

use super::budget::{Budget, Budgets, Owner};
use crate::engine::config::{Config, ServiceConfig};
use crate::engine::table::{BudgetId, Id, Names, ServiceId, Table};
use crate::engine::time::{Span, Time};

pub struct Service {
    /// `None` for the stand-in, without limits or pauses, that calls with no service go through.
    pub name: Option<Box<str>>,
    pub budget: BudgetId,
    /// What its calls have unless they say otherwise.
    pub timeout: Option<Span>,
    pub retries: u32,
    pub is_classified: bool,
    /// Declared or configured by the host, and so never forgotten.
    pub is_pinned: bool,
    /// Flights that name this service, whatever they are doing.
    pub flights: usize,
}

pub struct Services {
    table: Table<ServiceId, Service>,
    names: Names<ServiceId>,
    none: ServiceId,
    /// How many the configuration has.
    declared: usize,
    default: ServiceConfig,
    /// The pause that a service met for the first time starts under.
    all_paused_until: Time,
}

impl Index<ServiceId> for Services {
    type Output = Service;

    fn index(&self, id: ServiceId) -> &Service {
        &self.table[id]
    }
}

impl Services {
    pub(super) fn new(config: &Config, budgets: &mut Budgets) -> Self {
        let table = Table::default();
        let (none, names, declared) = (table.next_id(), Names::default(), config.services.len());
        let mut services =
            Self { table, names, none, declared, default: config.new_service(), all_paused_until: Time::ZERO };
        services.insert(None, ServiceConfig::NONE, budgets);
        for (name, config) in &config.services {
            let id = services.add(Time::ZERO, name.as_bytes(), *config, budgets);
            services.pin(id);
        }
        services
    }

    /// The stand-in for calls with no service.
    pub fn none(&self) -> ServiceId {
        self.none
    }

    pub fn iter(&self) -> impl Iterator<Item = (ServiceId, &Service)> {
        self.table.iter()
    }

    /// The place in the configuration of the service with that name.
    pub fn declared_as(&self, name: &[u8]) -> Option<usize> {
        // Declared services fill the table in order, just after the stand-in.
        Some(self.names.get(name)?.index() - 1).filter(|place| *place < self.declared)
    }

    /// The service of that name, made from the defaults if it is new.
    pub(super) fn named(&mut self, now: Time, name: &[u8], budgets: &mut Budgets) -> ServiceId {
        self.names.get(name).unwrap_or_else(|| self.add(now, name, self.default, budgets))
    }

    fn add(&mut self, now: Time, name: &[u8], config: ServiceConfig, budgets: &mut Budgets) -> ServiceId {
        let id = self.insert(Some(String::from_utf8_lossy(name).into()), config, budgets);
        let differs_from_new = |id| {
            let service: &Service = &self.table[id];
            let budget = &budgets[service.budget];
            service.is_pinned
                || service.flights > 0
                || budget.paused_until().max(now) != self.all_paused_until.max(now)
                || !budget.has_all_tokens(now)
        };
        for forgotten in self.names.add(name, id, differs_from_new) {
            budgets.remove(self.table.remove(forgotten).budget);
        }
        id
    }

    fn insert(&mut self, name: Option<Box<str>>, config: ServiceConfig, budgets: &mut Budgets) -> ServiceId {
        let ServiceConfig { limits, reserve, timeout, retries, is_classified } = config;
        let budget = budgets.insert(Budget::new(Owner::Service(self.table.next_id()), limits, reserve));
        budgets[budget].set_pause(self.all_paused_until);
        self.table.insert(Service { name, budget, timeout, retries, is_classified, is_pinned: false, flights: 0 })
    }

    pub(super) fn pin(&mut self, id: ServiceId) {
        self.table[id].is_pinned = true;
    }

    pub(super) fn count_flights(&mut self, id: ServiceId, change: isize) {
        let flights = &mut self.table[id].flights;
        *flights = flights.strict_add_signed(change);
    }

    /// Changes the pause of services not met yet, and gives those that have been.
    pub(super) fn change_pause_of_new(&mut self, change: impl FnOnce(Time) -> Time) -> Vec<ServiceId> {
        self.all_paused_until = change(self.all_paused_until);
        self.table.iter().map(|(id, _)| id).filter(|id| *id != self.none).collect()
    }
}
