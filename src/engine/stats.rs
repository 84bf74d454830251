//! A snapshot of what is running, queued and cached, and of what has happened so far.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Engine;
use super::time::Time;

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

impl Engine {
    pub fn stats(&mut self, now: Time) -> Stats<'_> {
        self.cache.evict(now);
        let mut stats = Stats {
            lanes: BTreeMap::new(),
            services: BTreeMap::new(),
            traffic: Vec::new(),
            cache: CacheStats { entries: self.cache.entries.len(), bytes: self.cache.entries.bytes() },
        };
        for lane in &self.admission.lanes {
            stats.lanes.insert(&lane.name, LaneStats { running: lane.budget.running, queued: lane.budget.queued });
        }
        for (_, service) in self.admission.services.iter() {
            if let Some(name) = &service.name {
                let (running, queued) = (service.budget.running, service.budget.queued);
                let paused_for = (service.paused_until - now).as_millis();
                stats.services.insert(name, ServiceStats { running, queued, paused_for });
            }
            stats.traffic.extend(service.traffic.iter().map(|(lane, counts)| TrafficRow {
                lane: lane.map(|lane| self.admission.lane(lane).name.as_str()),
                service: service.name.as_deref(),
                counts: *counts,
            }));
        }
        stats
    }
}
