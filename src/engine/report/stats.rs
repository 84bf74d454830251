//! A snapshot of what is running, queued and cached, and of what has happened so far.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Reports;
use crate::engine::admission::Admission;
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
    pub lanes: BTreeMap<&'a str, LaneStats>,
    pub services: BTreeMap<&'a str, ServiceStats>,
    pub traffic: Vec<TrafficRow<'a>>,
    pub cache: CacheStats,
}

#[derive(Debug, Serialize)]
pub struct LaneStats {
    pub running: usize,
    pub queued: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStats {
    pub running: usize,
    pub queued: usize,
    pub paused_for: f64,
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
        let mut stats = Self { lanes, services, traffic, cache: CacheStats { entries, bytes } };
        for lane in admission.lanes() {
            let budget = admission.budget(lane.budget);
            stats.lanes.insert(&lane.name, LaneStats { running: budget.running(), queued: budget.queued() });
        }
        for (id, service) in admission.services().iter() {
            if let Some(name) = &service.name {
                let budget = admission.budget(service.budget);
                let paused_for = (budget.paused_until() - now).as_millis();
                stats
                    .services
                    .insert(name, ServiceStats { running: budget.running(), queued: budget.queued(), paused_for });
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
