//! A flight's way from the queue to a start.

use super::Engine;
use super::action::{Action, Reason, Start};
use super::admission::{Blocker, Displaced, Full, Seat, Ticket};
use super::flight::{Plan, State, Work};
use super::observe::Event;
use super::settle::Ending;
use super::table::{FlightId, LaneId};
use super::time::Time;

pub enum Entrance {
    Start,
    Queue(Blocker, Displaced),
}

impl Engine {
    /// Starts every queued flight that can start.
    pub fn dispatch(&mut self, now: Time) {
        while let Some(id) = self.admission.next(now) {
            self.leave_state(now, id);
            if self.flights[id].rare.as_ref().is_some_and(|rare| now < rare.backoff_until) {
                // A pause shorter than its backoff took its slot away; it gets that back and waits on.
                self.take_slot(now, id);
                self.back_off(now, id);
            } else {
                self.start(now, id);
            }
        }
    }

    pub(super) fn find_entrance(&mut self, now: Time, plan: &Plan) -> Result<Entrance, Full> {
        let Some(lane) = plan.lane else { return Ok(Entrance::Start) };
        let seat = Seat { lane, service: plan.service };
        let Some(blocker) = self.admission.blocker(now, seat) else { return Ok(Entrance::Start) };
        Ok(Entrance::Queue(blocker, self.admission.find_room(seat, Ticket::new(plan.priority, 0))?))
    }

    /// For a flight that has not started before.
    pub(super) fn enter(&mut self, now: Time, id: FlightId, entrance: Entrance) {
        let Entrance::Queue(waiting_on, displaced) = entrance else { return self.start(now, id) };
        for (loser, full) in displaced {
            self.end_flight(now, loser, Ending::Cancelled(Reason::QueueFull(full)));
        }
        self.observe_flight(id, Event::Queued { waiting_on });
        self.enqueue(now, id, Ticket::new(self.flights[id].priority, self.flights[id].arrival));
    }

    /// Moves the flight up to `lane`, if its own promotes to that and there is room.
    pub(super) fn promote(&mut self, now: Time, id: FlightId, lane: LaneId) {
        let flight = &mut self.flights[id];
        let current = flight.rare.as_ref().and_then(|rare| rare.promotion).or(flight.lane);
        if !current.is_some_and(|current| self.admission.lane(current).promotions.contains(&lane)) {
            return;
        }
        match flight.state {
            State::Queued(ticket) if !flight.has_started() => {
                let seat = Seat { lane, service: flight.service };
                // It has its place in the service's queue already, so only the new lane can lack room.
                let entrance = match self.admission.blocker(now, seat) {
                    None => Entrance::Start,
                    Some(blocker) => {
                        let Ok(displaced) = self.admission.find_room_in_lane(seat.lane, ticket) else { return };
                        Entrance::Queue(blocker, displaced)
                    }
                };
                self.leave_state(now, id);
                self.flights[id].lane = Some(lane);
                self.enter(now, id, entrance);
            }
            State::Queued(_) if !flight.holds_slot => {
                flight.rare().promotion = Some(lane);
                self.come_back(now, id);
            }
            _ => flight.rare().promotion = Some(lane),
        }
    }

    /// Puts a flight that has started before at the front, where it is neither refused nor displaced.
    pub(super) fn come_back(&mut self, now: Time, id: FlightId) {
        self.leave_state(now, id);
        let flight = &mut self.flights[id];
        if flight.lane.is_none() {
            return self.start(now, id);
        }
        if !flight.holds_slot {
            flight.lane = flight.rare().promotion.take().or(flight.lane);
        }
        let ticket = Ticket::returning(flight.arrival);
        self.enqueue(now, id, ticket);
    }

    fn enqueue(&mut self, now: Time, id: FlightId, ticket: Ticket) {
        let flight = &mut self.flights[id];
        let Some(seat) = flight.seat() else { return };
        flight.state = State::Queued(ticket);
        self.admission.enqueue(now, seat, flight.need(), ticket, id);
        self.observe_wait(now, id, seat);
    }

    pub(super) fn start(&mut self, now: Time, id: FlightId) {
        self.take_slot(now, id);
        self.mark_started(id);
        let flight = &mut self.flights[id];
        flight.state = State::Running;
        flight.is_busy = true;
        flight.attempts += 1;
        flight.sends += 1;
        let (attempt, lane, service, work) = (flight.attempts, flight.lane, flight.service, flight.work);
        if let Some(seat) = flight.seat() {
            self.admission.take_tokens(now, seat);
        }
        if attempt > 1 {
            self.idle_holders.remove(&(service, id));
        }
        let traffic = self.traffic(lane, service);
        traffic.started += 1;
        traffic.retried += u64::from(attempt > 1);
        self.expect_progress(now, id);
        self.observe_start(now, id);

        let mut start = Start { flight: id, attempt, credentials: None, revalidates: None };
        if work == Work::Exchange {
            start.credentials = self.credentials_for(id);
            start.revalidates = self.offer_revalidation(now, id);
        }
        self.actions.push_back(Action::Start(start));
    }

    pub(super) fn mark_started(&mut self, id: FlightId) {
        if !self.flights[id].has_started() {
            self.first_starts += 1;
            self.flights[id].first_start = self.first_starts;
        }
    }

    /// The flight holds on to the entry's value, so that a 304 has an answer even after an eviction.
    fn offer_revalidation(&mut self, now: Time, id: FlightId) -> Option<super::value::Value> {
        let flight = &mut self.flights[id];
        if let Some(rare) = &mut flight.rare {
            rare.revalidates = None;
        }
        let record = flight.record.filter(|_| flight.policy.may_revalidate && !flight.is_fresh)?;
        let value =
            self.cache.entries.get(now, record).map(|entry| &entry.value).filter(|value| value.etag.is_some())?;
        Some(flight.rare().revalidates.insert(value.clone()).clone())
    }

    fn take_slot(&mut self, now: Time, id: FlightId) {
        let flight = &mut self.flights[id];
        if let Some(seat) = flight.seat()
            && !std::mem::replace(&mut flight.holds_slot, true)
        {
            self.admission.take_slot(now, seat);
        }
    }

    pub(super) fn release_slot(&mut self, now: Time, id: FlightId) {
        let flight = &mut self.flights[id];
        if let Some(seat) = flight.seat()
            && std::mem::take(&mut flight.holds_slot)
        {
            self.admission.release_slot(now, seat);
            self.idle_holders.remove(&(seat.service, id));
        }
    }

    /// Takes the flight out of whatever it was waiting in.
    pub(super) fn leave_state(&mut self, now: Time, id: FlightId) {
        self.set_deadline(id, Time::NEVER);
        let flight = &mut self.flights[id];
        match (std::mem::replace(&mut flight.state, State::Moving), flight.seat()) {
            (State::Queued(ticket), Some(seat)) => self.admission.dequeue(now, seat, flight.need(), ticket),
            (State::AwaitingRefresh, _) => drop(self.account.waiting.remove(&flight.arrival)),
            _ => {}
        }
    }
}
