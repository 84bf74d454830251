//! One process of the fleet: a real engine, and callers that keep it busy.

use std::ops::Range;

use crate::engine::config::{Config, Limits, LimitsPatch, QuotaLimit, ServiceConfig, ServicePatch};
use crate::engine::{Command, Engine, LaneId, Span, Submission, Time, tests};

pub const SERVICE: &[u8] = b"api";
/// A call costs the first what its work says, and the second 1.
pub const QUOTAS: [&str; 2] = ["points", "requests"];

#[derive(Clone, Copy, Debug, Default)]
pub struct Shared {
    pub limits: LimitsPatch,
    pub quotas: [Option<QuotaLimit>; 2],
}

impl Shared {
    pub fn rate(per_second: f64, burst: f64) -> Self {
        let limits = LimitsPatch { starts_per_second: Some(per_second), burst: Some(burst), ..LimitsPatch::default() };
        Self { limits, quotas: [None; 2] }
    }

    pub fn slots(self, concurrency: usize) -> Self {
        Self { limits: LimitsPatch { concurrency: Some(concurrency), ..self.limits }, ..self }
    }

    pub fn quota(self, limit: u64, per_millis: u64) -> Self {
        Self { quotas: [Some(QuotaLimit { limit, per: Span::millis(per_millis) }), self.quotas[0]], ..self }
    }

    pub fn patch(self) -> ServicePatch {
        let quotas = QUOTAS.into_iter().zip(self.quotas).filter_map(|(name, quota)| Some((name.into(), quota?)));
        ServicePatch { limits: self.limits, quotas: quotas.collect(), ..ServicePatch::default() }
    }
}

/// Each caller makes a call, waits for its end, rests, and makes the next. Durations are milliseconds.
#[derive(Clone, Debug)]
pub struct Work {
    pub callers: usize,
    pub takes: Range<u64>,
    pub rests: Range<u64>,
    pub costs: Range<u64>,
    pub yields: bool,
}

impl Work {
    pub const BUSY: Self = Self { callers: 30, takes: 2..10, rests: 0..1, costs: 1..2, yields: false };
    pub const ONE_CALL: Self = Self { callers: 1, rests: 3_600_000..3_600_001, ..Self::BUSY };
}

pub struct Process {
    pub engine: Engine,
    pub work: Work,
    /// Its own time is 0 then.
    pub born_at: Time,
    pub is_alive: bool,
    pub is_closed: bool,
    /// Nothing runs in it until then.
    pub stalled_until: Time,
    pub wakes_at: Time,
    pub waiting: usize,
    pub running: usize,
    /// The network loses nothing of its until then.
    pub spared_until: Time,
    pub events: Vec<serde_json::Value>,
}

impl Process {
    pub fn new(now: Time, shared: Shared, work: Work) -> Self {
        let mut config = Config { has_share: true, ..Config::default() };
        config.lanes.iter_mut().for_each(|lane| lane.limits = Limits::NONE);
        let mut service = ServiceConfig { is_shared: true, reserve: 1, ..ServiceConfig::none() };
        service.patch(&shared.patch());
        config.services.push((String::from_utf8_lossy(SERVICE).into(), service));
        let mut engine = Engine::new(&config, 1).unwrap();
        engine.command(Time::ZERO, Command::Listen(true));
        Self {
            engine,
            work,
            born_at: now,
            is_alive: true,
            is_closed: false,
            stalled_until: now,
            wakes_at: Time::NEVER,
            waiting: 0,
            running: 0,
            spared_until: now + Span::millis(1_000),
            events: Vec::new(),
        }
    }

    pub fn time(&self, now: Time) -> Time {
        Time::ZERO + (now - self.born_at)
    }

    pub fn call(&self, cost: u64, yields: bool) -> Submission<'static> {
        let lane = LaneId(if yields { 3 } else { 2 });
        let (costs, timeout) = (vec![(QUOTAS[0].into(), cost)], Some(Span::FOREVER));
        Submission { lane: Some(lane), service: Some(SERVICE), costs, timeout, ..tests::run() }
    }

    /// The state of each `share` event so far.
    pub fn notices(&self) -> Vec<&str> {
        self.events.iter().filter_map(|event| event["state"].as_str()).collect()
    }
}
