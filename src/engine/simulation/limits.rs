//! The model's account of every limit, and of which of them a flight answers to.

use std::collections::BTreeMap;

use super::breaker::Breaker;
use super::budget::Budget;
use super::draw::SERVICES;
use super::quota::Quota;
use crate::engine::config::{Config, Limits, LimitsPatch, ServiceConfig, ServicePatch};
use crate::engine::{Cost, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub service: usize,
    pub scope: usize,
    pub name: &'static [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Lane(usize),
    Total,
    Service(usize),
    /// The service, and the quota's place among those of that service.
    Quota(usize, usize),
    Route(Route),
}

/// What a call says of itself.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub lane: Option<usize>,
    pub service: usize,
    pub route: Option<Route>,
    pub costs: Vec<Cost>,
}

/// What each start takes besides its lane's slot and token, with the cost, from the widest limit to the narrowest.
pub type Needs = Vec<(Limit, u64)>;

pub struct Service {
    pub config: ServiceConfig,
    pub budget: Budget,
    pub quotas: Vec<(String, Quota)>,
    pub breaker: Breaker,
}

pub struct Ledger {
    pub lanes: Vec<Budget>,
    pub total: Option<Budget>,
    pub services: Vec<Service>,
    pub routes: BTreeMap<Route, Budget>,
}

impl Ledger {
    pub fn new(config: &Config) -> Self {
        let declared = |name| config.services.iter().find(|service| service.0 == name).map(|service| service.1.clone());
        let named = SERVICES.map(|name| declared(name).unwrap_or(config.new_service()));
        let service = |config: ServiceConfig| Service {
            budget: Budget::new(config.limits),
            quotas: config.quotas.iter().map(|(name, limit)| (name.clone(), Quota::new(*limit))).collect(),
            breaker: Breaker::default(),
            config,
        };
        Self {
            lanes: config.lanes.iter().map(|lane| Budget::new(lane.limits)).collect(),
            total: config.total.map(Budget::new),
            services: [ServiceConfig::none()].into_iter().chain(named).map(service).collect(),
            routes: BTreeMap::new(),
        }
    }

    /// `None` for a quota, which has no slots, tokens or queue.
    pub fn budget(&self, limit: Limit) -> Option<&Budget> {
        match limit {
            Limit::Lane(lane) => Some(&self.lanes[lane]),
            Limit::Total => self.total.as_ref(),
            Limit::Service(service) => Some(&self.services[service].budget),
            Limit::Quota(..) => None,
            Limit::Route(route) => self.routes.get(&route),
        }
    }

    pub fn budget_mut(&mut self, limit: Limit) -> Option<&mut Budget> {
        match limit {
            Limit::Lane(lane) => Some(&mut self.lanes[lane]),
            Limit::Total => self.total.as_mut(),
            Limit::Service(service) => Some(&mut self.services[service].budget),
            Limit::Quota(..) => None,
            Limit::Route(route) => self.routes.get_mut(&route),
        }
    }

    pub fn meet_route(&mut self, route: Route) {
        self.routes.entry(route).or_insert_with(|| Budget::new(self.services[route.service].config.route(route.name)));
    }

    pub fn needs(&self, demand: &Demand) -> Needs {
        let mut needs = Needs::new();
        if demand.lane.is_some() {
            needs.extend(self.total.as_ref().map(|_| (Limit::Total, 1)));
            needs.push((Limit::Service(demand.service), 1));
            for (place, (name, _)) in self.services[demand.service].quotas.iter().enumerate() {
                let cost = demand.costs.iter().find(|cost| *cost.0 == **name).map_or(1, |cost| cost.1);
                needs.extend((cost > 0).then_some((Limit::Quota(demand.service, place), cost)));
            }
        }
        needs.extend(demand.route.map(|route| (Limit::Route(route), 1)));
        needs
    }

    pub fn is_too_dear(&self, demand: &Demand) -> bool {
        self.needs(demand).into_iter().any(|(limit, cost)| match limit {
            Limit::Quota(service, place) => cost > self.services[service].quotas[place].1.limit.limit,
            _ => false,
        })
    }

    /// Says whether the total is new. Then each flight that holds a lane's slot holds one of the total's too.
    pub fn configure_total(&mut self, now: Time, patch: LimitsPatch) -> bool {
        let is_new = self.total.is_none();
        let total = self.total.get_or_insert(Budget::new(Limits::NONE));
        total.configure(now, patch);
        total.running = self.lanes.iter().map(|lane| lane.running).sum();
        is_new
    }

    /// Says whether there is a new quota.
    pub fn configure_service(&mut self, now: Time, number: usize, patch: &ServicePatch) -> bool {
        let Service { config, budget, quotas, .. } = &mut self.services[number];
        config.patch(patch);
        budget.configure(now, patch.limits);
        for (route, budget) in self.routes.iter_mut().filter(|(route, _)| route.service == number) {
            budget.set_limits(now, config.route(route.name));
        }
        let before = quotas.len();
        for (name, limit) in &patch.quotas {
            match quotas.iter_mut().find(|quota| quota.0 == *name) {
                Some((_, quota)) => quota.limit = *limit,
                None => quotas.push((name.clone(), Quota::new(*limit))),
            }
        }
        quotas.len() > before
    }

    pub fn resume(&mut self, number: usize) {
        let Service { budget, breaker, .. } = &mut self.services[number];
        *breaker = Breaker::default();
        let routes = self.routes.iter_mut().filter(|(route, _)| route.service == number).map(|(_, budget)| budget);
        routes.chain([budget]).for_each(|budget| budget.paused_until = Time::ZERO);
    }
}
