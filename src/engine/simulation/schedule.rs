//! Checks every start against the limits and against a plain search for who is next, and that none is overdue.
//!
//! The model does not work out what a service learns. Where one does learn, starts must still keep to all other limits,
//! and the other services must still not wait in vain, but the order of starts goes unchecked.

use std::collections::BTreeSet;

use super::limits::{Limit, Needs};
use super::model::{Flight, Model, Phase};
use crate::engine::{FlightId, Priority, Span, Time};

const STARVATION: Span = Span::millis(2_000);
/// Of flights that have only a route.
const RANK_WITHOUT_LANE: i64 = 5;

/// The flights of one lane that wait for the same limits, up to the last of these.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    lane: Option<usize>,
    needs_slot: bool,
    limits: Vec<Limit>,
}

/// A flight that waits to start, or a call that would.
#[derive(Clone, Copy, Debug)]
pub struct Waiter<'a> {
    pub id: Option<FlightId>,
    pub lane: Option<usize>,
    pub needs: &'a Needs,
    pub needs_slot: bool,
    /// Those that come back go first, then by priority, then first come.
    pub place: (Option<Priority>, u64),
}

impl Flight {
    fn as_waiter(&self, id: FlightId) -> Waiter<'_> {
        let place = ((self.phase != Phase::Returning).then_some(self.priority), self.arrival);
        Waiter { id: Some(id), lane: self.demand.lane, needs: &self.needs, needs_slot: !self.holds_slot, place }
    }
}

impl<'a> Waiter<'a> {
    pub fn newcomer(lane: Option<usize>, needs: &'a Needs, priority: Priority) -> Self {
        Self { id: None, lane, needs, needs_slot: true, place: (Some(priority), u64::MAX) }
    }

    pub fn limits(&self) -> impl Iterator<Item = Limit> + use<'a> {
        self.lane.map(Limit::Lane).into_iter().chain(self.needs.iter().map(|(limit, _)| *limit))
    }

    fn cost(&self, limit: Limit) -> Option<u64> {
        self.needs.iter().find(|need| need.0 == limit).map(|need| need.1)
    }

    fn line_at(&self, limit: Limit) -> Option<Line> {
        let depth = self.needs.iter().position(|need| need.0 == limit)?;
        let limits = self.needs[..=depth].iter().map(|need| need.0).collect();
        Some(Line { lane: self.lane, needs_slot: self.needs_slot, limits })
    }

    fn is_in(&self, line: &Line) -> bool {
        (self.lane, self.needs_slot) == (line.lane, line.needs_slot)
            && self.needs.iter().map(|need| &need.0).take(line.limits.len()).eq(&line.limits)
    }
}

impl Model {
    pub fn waiters(&self) -> impl Iterator<Item = Waiter<'_>> {
        let waiting = self.flights.iter().filter(|(_, it)| matches!(it.phase, Phase::Queued | Phase::Returning));
        waiting.filter(|(_, flight)| !flight.needs.is_empty()).map(|(id, flight)| flight.as_waiter(*id))
    }

    fn yields(&self, waiter: &Waiter) -> bool {
        waiter.lane.is_some_and(|lane| self.config.lanes[lane].yields)
    }

    fn standing(&self, waiter: &Waiter) -> impl Ord + use<> {
        (waiter.lane.map_or(RANK_WITHOUT_LANE, |lane| self.config.lanes[lane].rank as i64), waiter.place)
    }

    fn starving_since(&self, now: Time, waiter: &Waiter, limit: Limit) -> Option<Time> {
        let mut starving = self.passed_over.iter().filter(|(_, since)| **since + STARVATION <= now);
        starving.find(|(line, _)| line.limits.last() == Some(&limit) && waiter.is_in(line)).map(|(_, since)| *since)
    }

    /// Whether that one limit has enough for the waiter. One that is starving may take any reserve but a quota's.
    fn has_enough(&self, now: Time, waiter: &Waiter, limit: Limit, is_starving: bool) -> bool {
        let (services, yields) = (&self.ledger.services, self.yields(waiter));
        let reserve = match limit {
            Limit::Quota(service, place) => {
                return services[service].quotas[place].1.pays(now, waiter.cost(limit).unwrap(), yields);
            }
            Limit::Service(service) if !services[service].breaker.admits(now) => return false,
            Limit::Service(service) => services[service].config.reserve,
            Limit::Total => 1,
            Limit::Lane(_) | Limit::Route(_) => 0,
        };
        let reserve = if yields && !is_starving { reserve } else { 0 };
        self.ledger.budget(limit).unwrap().admits(now, waiter.needs_slot, reserve)
    }

    fn has_all(&self, now: Time, waiter: &Waiter, is_starving: bool) -> bool {
        waiter.limits().all(|limit| self.has_enough(now, waiter, limit, is_starving))
    }

    /// Whether one of `rivals` is ahead of the waiter at that quota, and short of it. To be short only of the reserve
    /// holds back only those that yield too.
    fn is_held_back(&self, now: Time, waiter: &Waiter, limit: Limit, rivals: &[Waiter]) -> bool {
        let Limit::Quota(service, place) = limit else { return false };
        let quota = &self.ledger.services[service].quotas[place].1;
        rivals.iter().filter(|rival| self.standing(rival) < self.standing(waiter)).any(|rival| {
            rival.cost(limit).is_some_and(|cost| !quota.pays(now, cost, self.yields(rival) && self.yields(waiter)))
        })
    }

    /// The waiters that could start, best first, and those that are up against each quota: in each line, the first that
    /// no narrower limit stops.
    fn sift(&self, now: Time) -> (Vec<Waiter<'_>>, Vec<(Limit, Vec<Waiter<'_>>)>) {
        let passes = |waiter: &Waiter, limit| {
            let is_starving = self.yields(waiter) && self.starving_since(now, waiter, limit).is_some();
            self.has_enough(now, waiter, limit, is_starving)
        };
        let (mut left, mut quotas, mut fronts) = (Vec::from_iter(self.waiters()), BTreeSet::new(), Vec::new());
        left.retain(|waiter| match waiter.needs[waiter.needs.len() - 1] {
            (route @ Limit::Route(_), _) => passes(waiter, route),
            _ => true,
        });
        left.sort_by_cached_key(|waiter| self.standing(waiter));
        quotas
            .extend(left.iter().flat_map(|it| it.needs).map(|need| need.0).filter(|it| matches!(it, Limit::Quota(..))));
        for quota in quotas.into_iter().rev() {
            let mut firsts = Vec::<Waiter>::new();
            left.retain(|waiter| {
                let Some(line) = waiter.line_at(quota) else { return true };
                let is_first = !firsts.iter().any(|first| first.is_in(&line));
                firsts.extend(is_first.then_some(*waiter));
                is_first && passes(waiter, quota) && !self.is_held_back(now, waiter, quota, &firsts)
            });
            fronts.push((quota, firsts));
        }
        left.retain(|waiter| waiter.limits().all(|limit| passes(waiter, limit)));
        (left, fronts)
    }

    /// `None` when that depends on what a service has learned.
    pub fn admits_newcomer(&self, waiter: &Waiter) -> Option<bool> {
        let is_held_back = |(limit, firsts): &(Limit, Vec<Waiter>)| {
            waiter.cost(*limit).is_some() && self.is_held_back(self.now, waiter, *limit, firsts)
        };
        match self.has_all(self.now, waiter, false) {
            true if self.may_be_held_by_learning(waiter) => None,
            has_all => Some(has_all && !self.sift(self.now).1.iter().any(is_held_back)),
        }
    }

    fn may_be_held_by_learning(&self, waiter: &Waiter) -> bool {
        waiter.limits().any(|limit| match limit {
            Limit::Service(service) => self.ledger.services[service].config.learns,
            Limit::Route(route) => self.ledger.services[route.service].config.learns,
            _ => false,
        })
    }

    /// By rank and place, unless a lane is starving at a limit that this start would take from.
    fn next_in_line(&self, now: Time) -> Option<FlightId> {
        // Most of the time there is plainly nobody, and the search is what a run spends its time on.
        self.waiters().find(|waiter| self.has_all(now, waiter, true))?;
        let (ready, _) = self.sift(now);
        let best = ready.first()?;
        let has_rivals = self.waiters().any(|other| (other.lane, other.needs_slot) != (best.lane, best.needs_slot));
        let starving = ready.iter().filter(|_| has_rivals).filter_map(|waiter| {
            let since = best.limits().filter_map(|limit| self.starving_since(now, waiter, limit)).min()?;
            Some((since, waiter.place, waiter.id))
        });
        starving.min().map_or(best.id, |(.., id)| id)
    }

    /// Who starts next. On the way, flights whose pause ended before their backoff get their slots back.
    fn call_next(&mut self) -> Option<FlightId> {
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
        if self.flights[&id].needs.is_empty() {
            return;
        }
        if is_from_queue && !self.has_learning {
            assert_eq!(self.call_next(), Some(id), "a start is out of turn, in a pause or over a limit");
        }
        let (now, flight) = (self.now, &self.flights[&id]);
        assert!(self.has_all(now, &flight.as_waiter(id), is_from_queue), "a start is in a pause or over a limit");
        assert!(flight.phase != Phase::New || flight.starts_at_once != Some(false), "a new call overtook another");

        let (lane, needs) = (flight.demand.lane, flight.needs.clone());
        self.hold_slot(id, true);
        for (limit, cost) in lane.map(|lane| (Limit::Lane(lane), 1)).into_iter().chain(needs.iter().copied()) {
            self.ledger.budget_mut(limit).into_iter().for_each(|budget| budget.spend_token(now));
            match limit {
                Limit::Service(service) => self.ledger.services[service].breaker.note_start(id),
                Limit::Quota(service, place) => self.ledger.services[service].quotas[place].1.spend(now, id, cost),
                _ => {}
            }
        }
        // Calls with no service do not compete for one.
        let contested = needs.into_iter().map(|(limit, _)| limit).filter(|limit| *limit != Limit::Service(0));
        contested.for_each(|limit| self.pass_over_others(lane, limit));
    }

    /// A start in that lane passes over all other lanes that wait for the limit, unless their own limits stop them.
    fn pass_over_others(&mut self, lane: Option<usize>, limit: Limit) {
        self.passed_over.retain(|line, _| (line.lane, line.limits.last()) != (lane, Some(&limit)));
        let is_willing = |waiter: &Waiter| {
            waiter.lane != lane
                && waiter.lane.is_none_or(|own| self.has_enough(self.now, waiter, Limit::Lane(own), false))
        };
        for line in Vec::from_iter(self.waiters().filter(is_willing).filter_map(|waiter| waiter.line_at(limit))) {
            self.passed_over.entry(line).or_insert(self.now);
        }
    }

    pub fn forget_empty_lines(&mut self) {
        let mut passed_over = std::mem::take(&mut self.passed_over);
        passed_over.retain(|line, _| self.waiters().any(|waiter| waiter.is_in(line)));
        self.passed_over = passed_over;
    }

    /// There is a new limit. Each flight in turn leaves its line, and joins that for what it needs now.
    pub fn update_needs(&mut self) {
        for id in self.flights_where(|_| true) {
            self.flight(id).needs.clear();
            self.forget_empty_lines();
            self.flight(id).needs = self.ledger.needs(&self.flights[&id].demand);
        }
    }

    /// After a dispatch: nothing can start now, and the engine does not sleep past the moment when something can.
    pub fn check_nothing_is_overdue(&mut self, deadline: Time) {
        let asleep_until = Time(deadline.0.saturating_sub(1)).max(self.now);
        if !self.has_learning {
            assert_eq!(self.call_next(), None, "a flight waits although it is next");
            assert_eq!(self.next_in_line(asleep_until), None, "the next deadline is late for a start");
        }
        self.check_none_waits_in_vain(self.now);
        self.check_none_waits_in_vain(asleep_until);
        assert!(self.flights.values().all(|flight| deadline <= flight.due), "the next deadline is late for a flight");
        let mut holders = self.flights.values().filter(|flight| flight.holds_slot);
        assert!(holders.all(|flight| deadline <= flight.idle_until), "the next deadline is late for a slot");
    }

    /// The promise itself, with no notion of lines: whoever waits lacks something, or lets a dearer call go first.
    fn check_none_waits_in_vain(&self, now: Time) {
        let waiters = Vec::from_iter(self.waiters());
        for waiter in waiters.iter().filter(|it| !self.may_be_held_by_learning(it) && self.has_all(now, it, false)) {
            let is_held_back = waiter.limits().any(|limit| self.is_held_back(now, waiter, limit, &waiters));
            assert!(is_held_back, "{waiter:?} waits while all it needs is free");
        }
    }
}
