//! What the engine tells of itself: totals for `stats`, and events for whoever is listening.

mod event;
mod stats;

use foldhash::HashMap;

pub use self::event::{Conclusion, Event, Observation};
pub use self::stats::{Stats, Traffic};
use super::admission::{Blocker, Totals};
use super::table::{FlightId, Id, LaneId, ServiceId};
use super::time::{Span, Time};

type TrafficByLane = Vec<(Option<LaneId>, Traffic)>;

struct Wait {
    since: Time,
    /// What held it back in the lines that it has left.
    blocked: Totals,
    /// The totals of its present line when it got there.
    on_arrival: Totals,
}

#[derive(Default)]
pub struct Reports {
    is_listening: bool,
    /// For each flight queued while someone listened.
    waits: HashMap<FlightId, Wait>,
    /// By the index of the service, with the service that had that index then.
    traffic: Vec<(Option<ServiceId>, TrafficByLane)>,
}

impl Reports {
    pub fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub fn set_listening(&mut self, is_listening: bool) {
        self.is_listening = is_listening;
    }

    #[inline]
    pub fn traffic(&mut self, lane: Option<LaneId>, service: ServiceId) -> &mut Traffic {
        if self.traffic.len() <= service.index() {
            self.traffic.resize_with(service.index() + 1, Default::default);
        }
        let (owner, rows) = &mut self.traffic[service.index()];
        if owner.replace(service) != Some(service) {
            rows.clear();
        }
        let index = rows.iter().position(|row| row.0 == lane).unwrap_or_else(|| {
            rows.reserve_exact(1);
            rows.push((lane, Traffic::default()));
            rows.len() - 1
        });
        &mut rows[index].1
    }

    fn traffic_at(&self, service: ServiceId) -> &[(Option<LaneId>, Traffic)] {
        self.traffic.get(service.index()).filter(|(owner, _)| *owner == Some(service)).map_or(&[], |(_, rows)| rows)
    }

    /// A flight that moves to another line keeps its wait.
    #[inline]
    pub fn enter_line(&mut self, now: Time, flight: FlightId, totals: impl FnOnce() -> Totals) {
        if self.is_listening || self.waits.contains_key(&flight) {
            let (blocked, on_arrival) = Default::default();
            self.waits.entry(flight).or_insert(Wait { since: now, blocked, on_arrival }).on_arrival = totals();
        }
    }

    #[inline]
    pub fn leave_line(&mut self, flight: FlightId, totals: impl FnOnce() -> Totals) {
        if let Some(wait) = self.waits.get_mut(&flight) {
            wait.blocked = wait.blocked.plus(totals().minus(wait.on_arrival));
        }
    }

    /// Gives how long the flight waited, and what held it back for longest.
    #[inline]
    pub fn end_wait(&mut self, now: Time, flight: FlightId) -> (Span, Option<Blocker>) {
        let wait = if self.waits.is_empty() { None } else { self.waits.remove(&flight) };
        wait.map_or((Span::ZERO, None), |wait| (now - wait.since, wait.blocked.longest()))
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.waits.is_empty()
    }
}
