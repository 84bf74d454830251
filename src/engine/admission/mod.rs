//! Who starts next.
//!
//! A start needs a slot and a token from both its lane and its service. One queue per lane would let a
//! paused service hold up the rest, and scanning the services would make each start cost as much as there
//! are origins. So there is a queue per lane and service, and each lane lists only the queues whose service
//! would admit them now. [`Admission::review`] keeps those lists true, and follows every change to a service.

mod blocker;
mod bucket;
mod budget;
mod lane;
mod overflow;
mod queue;
mod service;

use std::collections::BTreeSet;

use self::blocker::Blocked;
pub use self::blocker::{Blocker, Totals};
use self::lane::Lane;
pub use self::overflow::{Displaced, Full};
pub use self::queue::{Need, Priority, Ticket};
use self::service::Service;
use super::config::{Config, ConfigError, Limits, LimitsPatch, ServiceConfig};
use super::table::{FlightId, Id, LaneId, Names, ServiceId, Table};
use super::time::Time;

pub const NO_SERVICE: ServiceId = ServiceId(0);

/// The lane and the service that a flight spends from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub lane: LaneId,
    pub service: ServiceId,
}

pub struct Admission {
    pub lanes: Vec<Lane>,
    pub services: Table<ServiceId, Service>,
    names: Names<ServiceId>,
    default_service: ServiceConfig,
    /// The pause that a service met for the first time starts under.
    all_paused_until: Time,
    service_wakes: BTreeSet<(Time, ServiceId)>,
    lane_wake: Time,
    waiting: usize,
    /// Changed, at that time, since its last review. One start makes several changes to the same service.
    unreviewed: Option<(ServiceId, Time)>,
}

impl Admission {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let lanes = config.lanes.iter().cloned().zip(config.promotions()?);
        let mut admission = Self {
            lanes: lanes.map(|(lane, promotions)| Lane::new(lane, promotions)).collect(),
            services: Table::default(),
            names: Names::default(),
            default_service: config.default_service,
            all_paused_until: Time::ZERO,
            service_wakes: BTreeSet::new(),
            lane_wake: Time::NEVER,
            waiting: 0,
            unreviewed: None,
        };
        admission.services.insert(Service::new(None, ServiceConfig { limits: Limits::NONE, reserve: 0 }));
        for (name, config) in &config.services {
            let id = admission.add_service(Time::ZERO, name.as_bytes(), *config);
            admission.services[id].is_pinned = true;
        }
        Ok(admission)
    }

    pub fn lane(&self, lane: LaneId) -> &Lane {
        &self.lanes[lane.index()]
    }

    /// The service of that name, made from the defaults if it is new.
    pub fn service_named(&mut self, now: Time, name: &[u8]) -> ServiceId {
        self.names.get(name).unwrap_or_else(|| self.add_service(now, name, self.default_service))
    }

    fn add_service(&mut self, now: Time, name: &[u8], config: ServiceConfig) -> ServiceId {
        self.catch_up();
        let paused_until = self.all_paused_until;
        let service = Service { paused_until, ..Service::new(Some(String::from_utf8_lossy(name).into()), config) };
        self.names.add(&mut self.services, name, service, |_, service| service.is_needed(now, paused_until))
    }

    /// What stops a new flight from starting. When nothing does, no queued flight can be ahead of it,
    /// provided that [`Admission::next`] has run dry at this `now`.
    pub fn blocker(&self, now: Time, seat: Seat) -> Option<Blocker> {
        let lane = self.lane(seat.lane);
        let at_service = self.services[seat.service].blocked(now, Need::SlotAndTokens, lane.yields);
        let paused = at_service.filter(|blocked| blocked.by == Blocker::Pause);
        paused.or_else(|| lane.blocked(now, Need::SlotAndTokens)).or(at_service).map(|blocked| blocked.by)
    }

    pub fn enqueue(&mut self, now: Time, seat: Seat, need: Need, ticket: Ticket, flight: FlightId) {
        self.services[seat.service].queue_mut(seat.lane, need).flights.insert(ticket, flight);
        self.count_waiting(now, seat, need, 1);
    }

    pub fn dequeue(&mut self, now: Time, seat: Seat, need: Need, ticket: Ticket) {
        let queue = self.services[seat.service].queue_mut(seat.lane, need);
        queue.flights.remove(&ticket);
        queue.passed_over_at.take_if(|_| queue.flights.is_empty());
        self.count_waiting(now, seat, need, -1);
    }

    fn count_waiting(&mut self, now: Time, seat: Seat, need: Need, change: isize) {
        for waiting in [&mut self.waiting, &mut self.lanes[seat.lane.index()].waiting] {
            *waiting = waiting.saturating_add_signed(change);
        }
        if need == Need::SlotAndTokens {
            for budget in self.budgets(seat) {
                budget.queued = budget.queued.saturating_add_signed(change);
            }
        }
        self.note_change(now, seat.service);
    }

    fn budgets(&mut self, seat: Seat) -> [&mut budget::Budget; 2] {
        [&mut self.lanes[seat.lane.index()].budget, &mut self.services[seat.service].budget]
    }

    /// The queued flight that should start now. The caller dequeues it and takes what it needs.
    pub fn next(&mut self, now: Time) -> Option<FlightId> {
        self.catch_up();
        self.lane_wake = Time::NEVER;
        if self.waiting == 0 {
            return None;
        }
        while let Some(&(_, service)) = self.service_wakes.first().filter(|(at, _)| *at <= now) {
            self.review(now, service);
        }
        let (seat, need) = self.best_ready(now)?;
        let service = &self.services[seat.service];
        let starving = (service.queues.iter())
            .filter(|queue| queue.listed_first.is_some() && queue.starves_at() <= now)
            .filter(|queue| self.lane(queue.lane).blocked(now, queue.need).is_none())
            .min_by_key(|queue| (queue.passed_over_at, queue.listed_first));
        starving.or(service.queue(seat.lane, need))?.flights.values().next().copied()
    }

    /// The first queue by rank and ticket that both its lane and its service admit.
    fn best_ready(&mut self, now: Time) -> Option<(Seat, Need)> {
        let mut best = None;
        for (index, lane) in self.lanes.iter_mut().enumerate().filter(|(_, lane)| lane.waiting > 0) {
            for need in [Need::Tokens, Need::SlotAndTokens] {
                let first = lane.first_ready(need);
                let is_waiting = if need == Need::Tokens { first.is_some() } else { lane.budget.queued > 0 };
                let blocked = is_waiting.then(|| lane.blocked(now, need)).flatten();
                lane.stopwatches[need as usize].switch(now, blocked.map(|blocked| blocked.by));
                let Some((ticket, service)) = first else { continue };
                if let Some(blocked) = blocked {
                    self.lane_wake = self.lane_wake.min(blocked.until);
                } else if best.is_none_or(|(order, _)| (lane.rank, ticket) < order) {
                    best = Some(((lane.rank, ticket), (Seat { lane: LaneId::from_index(index), service }, need)));
                }
            }
        }
        best.map(|(_, choice)| choice)
    }

    pub fn take_slot(&mut self, now: Time, seat: Seat) {
        self.budgets(seat).into_iter().for_each(|budget| budget.running += 1);
        self.note_change(now, seat.service);
    }

    pub fn release_slot(&mut self, now: Time, seat: Seat) {
        self.budgets(seat).into_iter().for_each(|budget| budget.running -= 1);
        self.note_change(now, seat.service);
    }

    /// Pays for one start, which passes over every other lane that could have used it.
    pub fn take_tokens(&mut self, now: Time, seat: Seat) {
        self.budgets(seat).into_iter().for_each(|budget| budget.bucket.take(now));
        for queue in &mut self.services[seat.service].queues {
            if queue.lane == seat.lane {
                queue.passed_over_at = None;
            } else if !queue.flights.is_empty() && self.lanes[queue.lane.index()].blocked(now, queue.need).is_none() {
                queue.passed_over_at.get_or_insert(now);
            }
        }
        self.note_change(now, seat.service);
    }

    fn note_change(&mut self, now: Time, service: ServiceId) {
        if self.unreviewed != Some((service, now)) {
            self.catch_up();
            self.unreviewed = Some((service, now));
        }
    }

    /// Comes before any use of the lanes' lists.
    fn catch_up(&mut self) {
        if let Some((service, changed_at)) = self.unreviewed.take() {
            self.review(changed_at, service);
        }
    }

    /// Lists each of the service's queues with its lane or takes it off the list, and sets the service's wake-up.
    fn review(&mut self, now: Time, id: ServiceId) {
        let service = &mut self.services[id];
        let mut wake_at = Time::NEVER;
        for index in 0..service.queues.len() {
            let queue = &service.queues[index];
            let lane = &mut self.lanes[queue.lane.index()];
            let starves_at = queue.starves_at();
            let is_waiting = !queue.flights.is_empty();
            let blocked =
                is_waiting.then(|| service.blocked(now, queue.need, lane.yields && now < starves_at)).flatten();
            if let Some(Blocked { by, until }) = blocked {
                wake_at = wake_at.min(if by == Blocker::Reserve { until.min(starves_at) } else { until });
            }
            let queue = &mut service.queues[index];
            queue.stopwatch.switch(now, blocked.map(|blocked| blocked.by));
            lane.relist(id, queue, blocked.is_none());
        }
        if wake_at != service.wake_at {
            self.service_wakes.remove(&(std::mem::replace(&mut service.wake_at, wake_at), id));
            if wake_at != Time::NEVER {
                self.service_wakes.insert((wake_at, id));
            }
        }
    }

    /// When time alone may next allow a start. True once [`Admission::next`] has run dry.
    pub fn next_deadline(&self) -> Time {
        self.service_wakes.first().map_or(Time::NEVER, |(at, _)| *at).min(self.lane_wake)
    }

    pub fn is_paused(&self, now: Time, service: ServiceId) -> bool {
        now < self.services[service].paused_until
    }

    pub fn set_pause(&mut self, now: Time, service: ServiceId, until: Time) {
        self.services[service].paused_until = until;
        self.note_change(now, service);
    }

    /// Changes the pause of services not met yet, and gives those that have been.
    pub fn set_pause_of_new_services(&mut self, change: impl FnOnce(Time) -> Time) -> Vec<ServiceId> {
        self.all_paused_until = change(self.all_paused_until);
        self.services.iter().map(|(id, _)| id).filter(|id| *id != NO_SERVICE).collect()
    }

    pub fn configure_lane(&mut self, now: Time, lane: LaneId, patch: LimitsPatch) {
        self.lanes[lane.index()].budget.configure(now, patch);
    }

    pub fn configure_service(&mut self, now: Time, name: &[u8], patch: LimitsPatch) {
        let id = self.service_named(now, name);
        self.services[id].is_pinned = true;
        self.services[id].budget.configure(now, patch);
        self.note_change(now, id);
    }

    /// How long each blocker has held back the flights queued at this seat with this need.
    pub fn blocked_totals(&self, now: Time, seat: Seat, need: Need) -> Totals {
        let queue = self.services[seat.service].queue(seat.lane, need);
        let at_service = queue.map_or_else(Totals::default, |queue| queue.stopwatch.read(now));
        self.lane(seat.lane).stopwatches[need as usize].read(now).plus(at_service)
    }
}
