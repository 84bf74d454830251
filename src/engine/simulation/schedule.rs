//! Checks every start against the limits and against a plain search for who is next, and that none is overdue.

use super::budget::Budget;
use super::draw::SERVICES;
use super::model::{Flight, Model, Phase};
use crate::engine::report::Stats;
use crate::engine::{FlightId, Full, Id, Priority, Span, Time};

const STARVATION: Span = Span::millis(2_000);

/// The flights that wait for the same things.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    lane: usize,
    service: usize,
    needs_slot: bool,
}

impl Line {
    pub fn new(lane: usize, service: usize) -> Self {
        Self { lane, service, needs_slot: true }
    }
}

impl Flight {
    fn line(&self) -> Option<Line> {
        let lane = self.lane.filter(|_| matches!(self.phase, Phase::Queued | Phase::Returning))?;
        Some(Line { lane, service: self.service, needs_slot: !self.holds_slot })
    }

    /// Those that come back go first, then by priority, then first come.
    fn place(&self) -> impl Ord + use<> {
        ((self.phase == Phase::Queued).then_some(self.priority), self.arrival)
    }
}

impl Model {
    fn starving_since(&self, now: Time, line: Line) -> Option<Time> {
        self.passed_over.get(&line).copied().filter(|since| *since + STARVATION <= now)
    }

    fn admits(&self, now: Time, line: Line, may_take_reserve: bool) -> bool {
        let service = if line.service == 1 { &self.config.services[0].1 } else { &self.config.default_service };
        let keeps_reserve = self.config.lanes[line.lane].yields && !may_take_reserve;
        self.lanes[line.lane].admits(now, line.needs_slot, 0)
            && self.services[line.service].admits(now, line.needs_slot, if keeps_reserve { service.reserve } else { 0 })
    }

    pub fn admits_newcomer(&self, line: Line) -> bool {
        self.admits(self.now, line, false)
    }

    /// By rank and place, unless a lane is starving at the service where that start would go.
    fn next_in_line(&self, now: Time) -> Option<FlightId> {
        let ready = || {
            let waiting = self.flights.iter().filter_map(|(id, flight)| Some((*id, flight, flight.line()?)));
            waiting.filter(|(_, _, line)| self.admits(now, *line, self.starving_since(now, *line).is_some()))
        };
        let rank = |line: &Line| self.config.lanes[line.lane].rank as i64;
        let (best, _, best_line) = ready().min_by_key(|(_, flight, line)| (rank(line), flight.place()))?;
        let starving = ready()
            .filter(|(_, _, line)| line.service == best_line.service)
            .filter_map(|(id, flight, line)| Some((self.starving_since(now, line)?, flight.place(), id)));
        Some(starving.min().map_or(best, |(_, _, id)| id))
    }

    /// Who starts next. On the way, flights whose pause ended before their backoff get their slots back.
    pub fn call_next(&mut self) -> Option<FlightId> {
        loop {
            let id = self.next_in_line(self.now)?;
            if self.flights[&id].backoff_until <= self.now {
                return Some(id);
            }
            self.hold_slot(id, true);
            self.back_off(id);
            self.forget_empty_lines();
        }
    }

    pub fn pay_for_start(&mut self, id: FlightId, is_from_queue: bool) {
        let (now, flight) = (self.now, &self.flights[&id]);
        let (Some(lane), service) = (flight.lane, flight.service) else { return };
        if is_from_queue {
            assert_eq!(self.call_next(), Some(id), "a start is out of turn, in a pause or over a limit");
        } else {
            assert!(self.admits_newcomer(Line::new(lane, service)), "a start is in a pause or over a limit");
        }
        self.hold_slot(id, true);
        self.lanes[lane].spend_token(now);
        self.services[service].spend_token(now);

        self.passed_over.retain(|line, _| (line.lane, line.service) != (lane, service));
        for line in self.flights.values().filter_map(Flight::line) {
            if line.service == service && line.lane != lane && self.lanes[line.lane].admits(now, line.needs_slot, 0) {
                self.passed_over.entry(line).or_insert(now);
            }
        }
    }

    pub fn forget_empty_lines(&mut self) {
        self.passed_over.retain(|line, _| self.flights.values().any(|flight| flight.line() == Some(*line)));
    }

    pub fn hold_slot(&mut self, id: FlightId, holds: bool) {
        let flight = self.flight(id);
        let (Some(lane), service) = (flight.lane, flight.service) else { return };
        let held = std::mem::replace(&mut flight.holds_slot, holds);
        for budget in [&mut self.lanes[lane], &mut self.services[service]] {
            budget.running = budget.running + usize::from(holds) - usize::from(held);
        }
    }

    pub fn back_off(&mut self, id: FlightId) {
        let (now, flight) = (self.now, self.flight(id));
        (flight.phase, flight.due, flight.idle_until) = (Phase::BackingOff, flight.backoff_until, Time::NEVER);
        let (is_due, has_lane, service) = (flight.backoff_until <= now, flight.lane.is_some(), flight.service);
        let is_paused = has_lane && now < self.services[service].paused_until;
        if is_paused {
            self.hold_slot(id, false);
        }
        if is_due || is_paused {
            self.come_back(id);
        }
    }

    pub fn come_back(&mut self, id: FlightId) {
        let flight = self.flight(id);
        (flight.phase, flight.due) = (Phase::Returning, Time::NEVER);
        if !flight.holds_slot {
            flight.lane = flight.promotion.take().or(flight.lane);
        }
    }

    pub fn pause(&mut self, service: usize, duration: Span) {
        self.services[service].pause(self.now, duration);
        self.free_paused_slots();
    }

    /// Begins the pause that the flight's reply asked for, if it did.
    pub fn throttle(&mut self, id: FlightId) {
        let flight = self.flight(id);
        let (service, is_stream) = (flight.service, flight.work.is_exchange() && flight.lane.is_none());
        if let Some(duration) = flight.throttle.take().filter(|_| service != 0 && !is_stream) {
            self.pause(service, duration.min(self.config.max_pause));
        }
    }

    fn free_paused_slots(&mut self) {
        let is_idle =
            |flight: &Flight| flight.holds_slot && matches!(flight.phase, Phase::BackingOff | Phase::Returning);
        for id in self.flights_where(|flight| is_idle(flight) && self.now < self.services[flight.service].paused_until)
        {
            self.hold_slot(id, false);
            self.come_back(id);
        }
    }

    /// Passes priorities from calls to flights, and on to inner calls and loads, until nothing changes.
    pub fn spread_priorities(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let slots = self.flights.last_key_value().map_or(0, |(id, _)| id.index() + 1);
            let mut best: Vec<Option<Priority>> = vec![None; slots];
            let mut want = |id: FlightId, priority: Priority| {
                let best = &mut best[id.index()];
                *best = Some(best.unwrap_or(priority).min(priority));
            };
            for call in self.calls.values_mut() {
                if let Some(outer) = call.outer.filter(|_| call.follows_outer) {
                    call.priority = self.flights[&outer].priority;
                }
                want(call.flight, call.priority);
            }
            for (id, flight) in &self.flights {
                flight.pin.into_iter().for_each(|priority| want(*id, priority));
                if let Phase::Loading(load) = flight.phase {
                    want(load, flight.priority);
                }
            }
            for (id, flight) in &mut self.flights {
                let best = best[id.index()];
                assert_eq!(best.is_none(), flight.phase == Phase::Settled, "wanted exactly until settled: {flight:?}");
                let best = best.unwrap_or(flight.priority);
                has_changed |= std::mem::replace(&mut flight.priority, best) != best;
            }
        }
    }

    /// How many flights are in the queue of the lane, and in that of the service.
    pub fn queued(&self, lane: usize, service: usize) -> [usize; 2] {
        let lines = self.flights.values().filter_map(Flight::line).filter(|line| line.needs_slot);
        lines.fold([0, 0], |[in_lane, in_service], line| {
            [in_lane + usize::from(line.lane == lane), in_service + usize::from(line.service == service)]
        })
    }

    pub fn check_refusal(&self, line: Line, full: Full) {
        assert!(!self.admits_newcomer(line), "a call that could start was refused");
        let [in_lane, in_service] = self.queued(line.lane, line.service);
        match full {
            Full::Lane(_) => assert!(in_lane >= self.lanes[line.lane].limits.max_queued, "the lane had room"),
            Full::Service(_) => assert!(in_service >= self.services[line.service].limits.max_queued, "it had room"),
            other => panic!("{other:?} has no queue"),
        }
    }

    /// A queue that is over its bound, after a retry or a lower limit, may stay so but not grow.
    pub fn check_queue_bounds(&self, lane: usize, service: usize, before: [usize; 2]) {
        let bounds = [&self.lanes[lane], &self.services[service]].map(|budget| budget.limits.max_queued);
        for ((after, before), bound) in self.queued(lane, service).into_iter().zip(before).zip(bounds) {
            assert!(after <= bound.max(before), "a queue grew past its bound");
        }
    }

    /// After a dispatch: nothing can start now, and the engine does not sleep past the moment when something can.
    pub fn check_nothing_is_overdue(&mut self, deadline: Time) {
        assert_eq!(self.call_next(), None, "a flight waits while all it needs is free");
        let asleep_until = Time(deadline.0.saturating_sub(1)).max(self.now);
        assert_eq!(self.next_in_line(asleep_until), None, "the next deadline is late for a start");
        assert!(self.flights.values().all(|flight| deadline <= flight.due), "the next deadline is late for a flight");
        let mut holders = self.flights.values().filter(|flight| flight.holds_slot);
        assert!(holders.all(|flight| deadline <= flight.idle_until), "the next deadline is late for a slot");
    }

    pub fn check_stats(&self, stats: &Stats) {
        for (index, lane) in self.config.lanes.iter().enumerate() {
            let told = &stats.lanes[&*lane.name];
            assert_eq!((told.running, told.queued), (self.lanes[index].running, self.queued(index, 0)[0]));
        }
        for (number, name) in (1..).zip(SERVICES) {
            let Some(told) = stats.services.get(name) else { continue };
            let Budget { running, paused_until, .. } = self.services[number];
            assert_eq!((told.running, told.queued), (running, self.queued(0, number)[1]));
            assert_eq!(told.paused_for, (paused_until - self.now).as_millis());
        }
        assert!(
            stats.cache.entries <= self.config.cache.max_entries && stats.cache.bytes <= self.config.cache.max_bytes
        );
    }
}
