//! A snapshot of what is running, queued and cached, and of what has happened so far.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Reports;
use crate::engine::admission::lease::{Lease, LeaseStats};
use crate::engine::admission::{Admission, BreakerState, Budget};
use crate::engine::cache::Cache;
use crate::engine::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub started: u64,
    pub joined: u64,
    pub cache_hits: u64,
    pub cooldown_skips: u64,
    pub stale_dropped: u64,
    pub queue_rejected: u64,
    pub retried: u64,
}

#[derive(Debug, Serialize)]
pub struct Stats<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<LaneStats>,
    pub lanes: BTreeMap<&'a str, LaneStats>,
    pub services: BTreeMap<&'a str, ServiceStats<'a>>,
    pub traffic: Vec<TrafficRow<'a>>,
    pub cache: CacheStats,
}

#[derive(Debug, Serialize)]
pub struct LaneStats {
    pub running: usize,
    pub queued: usize,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStats<'a> {
    pub running: usize,
    pub queued: usize,
    pub paused_for: f64,
    /// Of several with one name, the one with the least left.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub quotas: BTreeMap<&'a str, QuotaStats>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breaker: Option<BreakerState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<LeaseStats>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaStats {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    pub remaining: u64,
    pub reset_in: f64,
    pub learned: bool,
}

#[derive(Debug, Serialize)]
pub struct TrafficRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<&'a str>,
    #[serde(flatten)]
    pub counts: Traffic,
}

#[derive(Debug, Serialize)]
pub struct CacheStats {
    pub entries: usize,
    pub bytes: usize,
}

impl<'a> Stats<'a> {
    pub fn new(now: Time, admission: &'a Admission, cache: &Cache, reports: &Reports) -> Self {
        let (entries, bytes) = cache.size();
        let (lanes, services, traffic) = Default::default();
        let load = |id| LaneStats { running: admission.budget(id).running(), queued: admission.budget(id).queued() };
        let (total, cache) = (admission.total().map(load), CacheStats { entries, bytes });
        let mut stats = Self { total, lanes, services, traffic, cache };
        stats.lanes.extend(admission.lanes().iter().map(|lane| (lane.name.as_str(), load(lane.budget))));
        let mut learned = BTreeMap::<_, Vec<_>>::new();
        admission.learned_counts().for_each(|(service, count)| learned.entry(service).or_default().push(count));
        for (id, service) in admission.services().iter() {
            if let Some(name) = &service.name {
                let quotas = service.quotas.iter().chain(learned.get(&id).into_iter().flatten());
                let quotas = quotas.map(|quota| admission.budget(*quota));
                stats.services.entry(name).or_default().add(now, admission.budget(service.budget), quotas);
            }
            stats.traffic.extend(reports.traffic_at(id).iter().map(|(lane, counts)| TrafficRow {
                lane: lane.map(|lane| admission.lane(lane).name.as_str()),
                service: service.name.as_deref(),
                counts: *counts,
            }));
        }
        stats
    }
}

impl<'a> ServiceStats<'a> {
    /// The services of several accounts show as one: their work summed, and the worst of their limits.
    fn add(&mut self, now: Time, budget: &Budget, quotas: impl Iterator<Item = &'a Budget>) {
        self.running += budget.running();
        self.queued += budget.queued();
        self.paused_for = self.paused_for.max((budget.paused_until() - now).as_millis());
        self.learned_rate = self.learned_rate.into_iter().chain(budget.learned_rate(now)).reduce(f64::min);
        self.breaker = self.breaker.max(budget.breaker().map(|breaker| breaker.state(now)));
        self.share = budget.lease().map(Lease::stats);
        for budget in quotas {
            let declared = budget.quota().and_then(|quota| {
                let (own, shared) = (quota.state(now), quota.portion().map(|portion| portion.state(now)));
                let (limit, remaining) = shared.unwrap_or((u64::MAX, u64::MAX));
                // One that came from another process has no limit once that has gone.
                let limit = Some(limit.min(quota.limit())).filter(|limit| *limit < u64::MAX)?;
                Some((&*quota.name, Some(limit), (own.0.min(remaining), own.1), false))
            });
            let learned = budget.count().map(|count| (count.name(), count.limit(), count.state(now), true));
            let Some((name, limit, (remaining, reset_in), learned)) = declared.or(learned) else { continue };
            if self.quotas.get(name).is_none_or(|other| remaining < other.remaining) {
                self.quotas.insert(name, QuotaStats { limit, remaining, reset_in: reset_in.as_millis(), learned });
            }
        }
    }
}
