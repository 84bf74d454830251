//! What a host can configure, and the defaults that its settings patch.

use std::collections::BTreeMap;

use super::table::LaneId;
use super::time::Span;

/// A count of `usize::MAX` and an infinite rate mean no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub concurrency: usize,
    pub starts_per_second: f64,
    pub burst: Burst,
    pub max_queued: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Burst {
    /// Stays as it is when the rate changes.
    Own(f64),
    /// Stays as it is until a rate is given.
    Inherited(f64),
    /// One second's starts, at least 1 and at most this.
    WithinRate(f64),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LimitsPatch {
    pub concurrency: Option<usize>,
    pub starts_per_second: Option<f64>,
    pub burst: Option<f64>,
    pub max_queued: Option<usize>,
}

impl Limits {
    pub const NONE: Self = Self {
        concurrency: usize::MAX,
        starts_per_second: f64::INFINITY,
        burst: Burst::WithinRate(f64::INFINITY),
        max_queued: usize::MAX,
    };

    const fn new(concurrency: usize, starts_per_second: f64, burst: f64, max_queued: usize) -> Self {
        Self { concurrency, starts_per_second, burst: Burst::Inherited(burst), max_queued }
    }

    pub fn burst(&self) -> f64 {
        match self.burst {
            Burst::Own(burst) | Burst::Inherited(burst) => burst,
            Burst::WithinRate(most) => self.starts_per_second.max(1.0).min(most),
        }
    }

    pub fn patch(&mut self, patch: LimitsPatch) {
        self.concurrency = patch.concurrency.unwrap_or(self.concurrency);
        self.starts_per_second = patch.starts_per_second.unwrap_or(self.starts_per_second);
        self.burst = match (patch.burst, self.burst) {
            (Some(burst), _) => Burst::Own(burst),
            (None, Burst::Inherited(most)) if patch.starts_per_second.is_some() => Burst::WithinRate(most),
            (None, burst) => burst,
        };
        self.max_queued = patch.max_queued.unwrap_or(self.max_queued);
    }
}

#[derive(Clone, Debug)]
pub struct LaneConfig {
    pub name: String,
    pub limits: Limits,
    pub rank: f64,
    pub yields: bool,
    pub mutations: bool,
    pub promotes_to: Option<LaneId>,
}

impl LaneConfig {
    fn added(name: &str) -> Self {
        let limits = Limits { max_queued: 1_024, ..Limits::NONE };
        Self { name: name.into(), limits, rank: 5.0, yields: false, mutations: false, promotes_to: None }
    }
}

pub(super) const INTERACTIVE_READ: LaneId = LaneId(2);
pub(super) const BACKGROUND_READ: LaneId = LaneId(3);

/// The service that holds the drop-in's routes, which all services share. No host can give this name.
pub(super) const ALL_SERVICES: &[u8] = b"";

/// Slots and tokens of the total that lanes which yield must leave free.
pub(super) const TOTAL_RESERVE: usize = 1;

/// At most `limit` in any span of `per`.
#[derive(Clone, Copy, Debug)]
pub struct QuotaLimit {
    pub limit: u64,
    pub per: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct BreakerConfig {
    /// In a row.
    pub failures: u32,
    pub open_for: Span,
}

impl Default for BreakerConfig {
    fn default() -> Self {
        Self { failures: 5, open_for: Span::millis(5_000) }
    }
}

#[derive(Clone, Debug)]
pub struct ServiceConfig {
    pub limits: Limits,
    /// Slots and tokens that lanes which yield must leave free.
    pub reserve: usize,
    pub routes: BTreeMap<Box<[u8]>, Limits>,
    pub default_route: Limits,
    pub quotas: BTreeMap<String, QuotaLimit>,
    pub learns: bool,
    /// Whether each account has its limits, quotas and pauses to itself.
    pub is_per_account: bool,
    /// Whether its limits, quotas and pauses are those of all processes together, if there is a `share`.
    pub is_shared: bool,
    /// For a throttle that does not say how long.
    pub default_pause: Span,
    pub breaker: Option<BreakerConfig>,
    /// For its calls that name none.
    pub timeout: Option<Span>,
    pub retries: u32,
    /// Whether it has a hook that sees the failures of its calls.
    pub is_classified: bool,
}

/// What can change in a service at any time.
#[derive(Clone, Debug, Default)]
pub struct ServicePatch {
    pub limits: LimitsPatch,
    pub routes: Vec<(String, LimitsPatch)>,
    pub default_route: Option<LimitsPatch>,
    pub quotas: Vec<(String, QuotaLimit)>,
}

impl ServiceConfig {
    /// With no limits, and learning none.
    pub fn none() -> Self {
        Self {
            limits: Limits::NONE,
            reserve: 0,
            routes: BTreeMap::new(),
            default_route: Limits::NONE,
            quotas: BTreeMap::new(),
            learns: false,
            is_per_account: false,
            is_shared: false,
            default_pause: Span::millis(5_000),
            breaker: None,
            timeout: None,
            retries: 0,
            is_classified: false,
        }
    }

    pub fn patch(&mut self, patch: &ServicePatch) {
        self.limits.patch(patch.limits);
        for (name, limits) in &patch.routes {
            self.routes.entry(name.as_bytes().into()).or_insert(Limits::NONE).patch(*limits);
        }
        self.default_route.patch(patch.default_route.unwrap_or_default());
        self.quotas.extend(patch.quotas.iter().cloned());
    }

    pub fn route(&self, name: &[u8]) -> Limits {
        *self.routes.get(name).unwrap_or(&self.default_route)
    }
}

/// Where the drop-in keeps to the class that it replaces, and so differs from `Coordinator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Coordinator,
    DropIn,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub max_entries: usize,
    pub max_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub lanes: Vec<LaneConfig>,
    pub services: Vec<(String, ServiceConfig)>,
    pub default_service: ServiceConfig,
    pub total: Option<Limits>,
    pub cache: Bounds,
    pub max_pause: Span,
    pub has_disk: bool,
    pub has_share: bool,
    pub rules: Rules,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("lanes.{0}.promotesTo leads back to a lane that it came from")]
    PromotionCycle(String),
    #[error("lanes.{0}.promotesTo cannot involve a mutations lane, whose calls are never shared")]
    PromotedMutations(String),
}

impl Default for Config {
    fn default() -> Self {
        let lane = |name, rank, limits| LaneConfig { rank, limits, ..LaneConfig::added(name) };
        Self {
            lanes: vec![
                lane("auth", 0.0, Limits::new(1, 4.0, 4.0, 16)),
                LaneConfig { mutations: true, ..lane("write", 1.0, Limits::new(4, 5.0, 8.0, 128)) },
                lane("interactive-read", 2.0, Limits::new(4, 6.0, 10.0, 128)),
                LaneConfig {
                    yields: true,
                    promotes_to: Some(INTERACTIVE_READ),
                    ..lane("background-read", 3.0, Limits::new(2, 2.0, 4.0, 256))
                },
                LaneConfig { yields: true, ..lane("image", 4.0, Limits::new(4, 8.0, 12.0, 256)) },
            ],
            services: Vec::new(),
            default_service: ServiceConfig {
                limits: Limits::new(6, 8.0, 12.0, 512),
                reserve: 1,
                learns: true,
                ..ServiceConfig::none()
            },
            total: None,
            cache: Bounds { max_entries: 10_000, max_bytes: 64 << 20 },
            max_pause: Span::millis(60_000),
            has_disk: false,
            has_share: false,
            rules: Rules::Coordinator,
        }
    }
}

impl Config {
    /// The class keeps no reserve, takes keys on writes, pauses without bound, learns nothing and never lowers a burst.
    pub fn for_drop_in() -> Self {
        let mut config = Self { max_pause: Span::FOREVER, rules: Rules::DropIn, ..Self::default() };
        config.default_service.learns = false;
        config.default_service.default_route = Limits::new(1, 5.0, 1.0, 128);
        config.lanes.iter_mut().for_each(|lane| (lane.yields, lane.mutations) = (false, false));
        let lanes = config.lanes.iter_mut().map(|lane| &mut lane.limits);
        for limits in lanes.chain([&mut config.default_service.limits, &mut config.default_service.default_route]) {
            limits.burst = Burst::Own(limits.burst());
        }
        config
    }

    /// What a service starts from.
    pub fn new_service(&self) -> ServiceConfig {
        let mut service = self.default_service.clone();
        for limits in service.routes.values_mut().chain([&mut service.limits, &mut service.default_route]) {
            if let (Burst::Own(burst), Rules::Coordinator) = (limits.burst, self.rules) {
                limits.burst = Burst::Inherited(burst);
            }
        }
        service
    }

    pub fn find_lane(&self, name: &str) -> Option<LaneId> {
        self.lanes.iter().position(|lane| lane.name == name).map(|index| LaneId(index as u32))
    }

    /// The lane of that name, added if there is none yet.
    pub fn lane_mut(&mut self, name: &str) -> &mut LaneConfig {
        let index = self.find_lane(name).map_or(self.lanes.len(), LaneId::index);
        if index == self.lanes.len() {
            self.lanes.push(LaneConfig::added(name));
        }
        &mut self.lanes[index]
    }

    /// For each lane, the lanes that its flights can move up to, nearest first.
    pub(super) fn promotions(&self) -> Result<Vec<Vec<LaneId>>, ConfigError> {
        let chain_from = |lane: &LaneConfig| {
            let chain: Vec<LaneId> = std::iter::successors(lane.promotes_to, |id| self.lanes[id.index()].promotes_to)
                .take(self.lanes.len())
                .collect();
            if chain.len() == self.lanes.len() {
                Err(ConfigError::PromotionCycle(lane.name.clone()))
            } else if chain.iter().any(|id| lane.mutations || self.lanes[id.index()].mutations) {
                Err(ConfigError::PromotedMutations(lane.name.clone()))
            } else {
                Ok(chain)
            }
        };
        self.lanes.iter().map(chain_from).collect()
    }
}
