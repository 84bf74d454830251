//! The upstreams: those that the host declared, and those met on the way.

use std::collections::BTreeSet;
use std::ops::Index;
use std::rc::Rc;

use super::breaker::Breaker;
use super::budget::{Budget, Budgets, Owner};
use super::lease::Leases;
use super::quota::Quota;
use crate::engine::config::{Config, ServiceConfig, ServicePatch};
use crate::engine::table::{BudgetId, Id, Names, ServiceId, Table};
use crate::engine::time::Time;

pub struct Service {
    /// `None` for the stand-in, without limits or pauses, that calls with no service go through.
    pub name: Option<Box<str>>,
    pub budget: BudgetId,
    pub quotas: Vec<BudgetId>,
    /// Its limits now are in its budgets.
    pub config: Rc<ServiceConfig>,
    pub has_plain_replies: bool,
    /// Declared or configured by the host, and so never forgotten.
    pub is_pinned: bool,
    /// The flights and routes that name it.
    pub users: usize,
    /// With `perAccount`, each account has a service of its own, which stands for this one.
    pub stands_for: Option<ServiceId>,
    of_accounts: BTreeSet<ServiceId>,
    /// The end of the host's own pause, which an account that comes later is under too.
    held_until: Time,
}

pub struct Services {
    table: Table<ServiceId, Service>,
    names: Names<ServiceId>,
    none: ServiceId,
    /// How many the configuration has.
    declared: usize,
    default: Rc<ServiceConfig>,
    /// The pause that a service met for the first time starts under.
    all_paused_until: Time,
    is_asleep: bool,
    /// With `share`.
    leases: Option<Box<Leases>>,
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
        let (default, leases) = (config.new_service().into(), config.has_share.then(Box::default));
        let mut services =
            Self { table, names, none, declared, default, all_paused_until: Time::ZERO, is_asleep: false, leases };
        services.insert(None, ServiceConfig::none().into(), budgets);
        for (name, config) in &config.services {
            let id = services.add(Time::ZERO, name.as_bytes(), config.clone().into(), budgets);
            services.table[id].is_pinned = true;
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

    pub(super) fn has(&self, id: ServiceId) -> bool {
        self.table.get(id).is_some()
    }

    #[inline]
    pub(super) fn leases(&self) -> Option<&Leases> {
        self.leases.as_deref()
    }

    pub(super) fn leases_mut(&mut self) -> &mut Leases {
        self.leases.as_mut().expect("there is no lease without `share`")
    }

    /// The place in the configuration of the service with that name.
    pub fn declared_as(&self, name: &[u8]) -> Option<usize> {
        // Declared services fill the table in order, just after the stand-in.
        Some(self.names.get(name)?.index() - 1).filter(|place| *place < self.declared)
    }

    /// The service of that name, made from the defaults if it is new.
    pub(super) fn named(&mut self, now: Time, name: &[u8], budgets: &mut Budgets) -> ServiceId {
        self.names.get(name).unwrap_or_else(|| self.add(now, name, self.default.clone(), budgets))
    }

    /// It goes by the account's name, since a server does not forget a quota when someone signs in again.
    pub(super) fn of_account(
        &mut self,
        now: Time,
        base: ServiceId,
        account: &[u8],
        budgets: &mut Budgets,
    ) -> ServiceId {
        // No text begins with this byte.
        let name = [&[0xff][..], &base.to_bytes(), account].concat();
        self.names.get(&name).unwrap_or_else(|| {
            let id = self.insert(self.table[base].name.clone(), self.table[base].config.clone(), budgets);
            budgets[self.table[id].budget].set_pause(self.table[base].held_until);
            self.table[id].stands_for = Some(base);
            self.table[base].of_accounts.insert(id);
            self.list(now, &name, id, budgets)
        })
    }

    /// The service, and those that stand for it.
    pub(super) fn family(&self, id: ServiceId) -> Vec<ServiceId> {
        std::iter::once(id).chain(self.table[id].of_accounts.iter().copied()).collect()
    }

    fn add(&mut self, now: Time, name: &[u8], config: Rc<ServiceConfig>, budgets: &mut Budgets) -> ServiceId {
        let id = self.insert(Some(String::from_utf8_lossy(name).into()), config, budgets);
        self.list(now, name, id, budgets)
    }

    fn list(&mut self, now: Time, name: &[u8], id: ServiceId, budgets: &mut Budgets) -> ServiceId {
        let differs_from_new = |id| {
            let service: &Service = &self.table[id];
            let paused_until = service.stands_for.map_or(self.all_paused_until, |base| self.table[base].held_until);
            service.is_pinned
                || service.users > 0
                || !service.of_accounts.is_empty()
                || !budgets[service.budget].is_as_new(now, paused_until)
                || service.quotas.iter().any(|quota| !budgets[*quota].is_as_new(now, Time::ZERO))
        };
        for forgotten in self.names.add(name, id, differs_from_new) {
            let Service { budget, quotas, stands_for, .. } = self.table.remove(forgotten);
            stands_for.inspect(|base| _ = self.table[*base].of_accounts.remove(&forgotten));
            quotas.into_iter().chain([budget]).for_each(|budget| drop(budgets.remove(budget)));
        }
        id
    }

    fn insert(&mut self, name: Option<Box<str>>, config: Rc<ServiceConfig>, budgets: &mut Budgets) -> ServiceId {
        let lease = self.leases().filter(|_| config.is_shared).map(|leases| leases.lease(self.table.next_id()));
        let budget = Budget::new(Owner::Service(self.table.next_id()), config.limits, config.reserve).with_lease(lease);
        let budget = budgets.insert(budget.learning(config.learns).with_breaker(config.breaker.map(Breaker::new)));
        budgets[budget].set_pause(self.all_paused_until);
        budgets[budget].set_asleep(self.is_asleep);
        let quotas =
            config.quotas.iter().map(|(name, limit)| budgets.insert(Budget::for_quota(Quota::new(name, *limit))));
        let quotas = quotas.collect();
        self.table.insert(Service {
            name,
            budget,
            quotas,
            config,
            has_plain_replies: false,
            is_pinned: false,
            users: 0,
            stands_for: None,
            of_accounts: BTreeSet::new(),
            held_until: self.all_paused_until,
        })
    }

    pub(super) fn configure(&mut self, id: ServiceId, patch: &ServicePatch) {
        self.table[id].is_pinned = self.table[id].stands_for.is_none();
        Rc::make_mut(&mut self.table[id].config).patch(patch);
        self.leases().filter(|_| self.table[id].config.is_shared).inspect(|leases| leases.ring(id));
    }

    pub(super) fn add_quota(&mut self, id: ServiceId, quota: BudgetId) {
        self.table[id].quotas.push(quota);
    }

    pub(super) fn note_plain_reply(&mut self, id: ServiceId) {
        self.table[id].has_plain_replies = true;
    }

    pub(super) fn count_users(&mut self, id: ServiceId, change: isize) {
        let users = &mut self.table[id].users;
        *users = users.strict_add_signed(change);
    }

    /// Changes the pause of services not met yet, and gives those that have been.
    pub(super) fn change_pause_of_new(&mut self, change: impl Fn(Time) -> Time) -> Vec<ServiceId> {
        self.all_paused_until = change(self.all_paused_until);
        let met = Vec::from_iter(self.table.iter().map(|(id, _)| id).filter(|id| *id != self.none));
        met.iter().for_each(|id| _ = self.change_hold(*id, &change));
        met
    }

    /// For services not met yet. Gives those that have been.
    pub(super) fn set_asleep(&mut self, is_asleep: bool) -> Vec<ServiceId> {
        self.is_asleep = is_asleep;
        self.change_pause_of_new(|old| old)
    }

    /// Changes the host's own pause of the service, and gives its family.
    pub(super) fn change_hold(&mut self, id: ServiceId, change: impl Fn(Time) -> Time) -> Vec<ServiceId> {
        self.table[id].held_until = change(self.table[id].held_until);
        self.family(id)
    }
}
