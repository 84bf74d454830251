//! A flight's way from the queue to a start.

use super::HeldUp;
use super::settle::Ending;
use crate::engine::admission::{Admission, Blocker, Demand, Displaced, Lender, Needs, Priority, Ticket};
use crate::engine::config::Rules;
use crate::engine::flights::{Plan, State};
use crate::engine::report::Event;
use crate::engine::{Action, Engine, FlightId, Full, LaneId, Reason, Start, Submission, Time};

pub enum Entrance {
    /// A flight with no lane needs nothing.
    Start(Option<Needs>),
    Queue(Blocker, Displaced),
    /// It finds one after that, if need be.
    LookOnDisk,
}

impl Engine {
    /// Starts every queued flight that can start.
    #[inline]
    pub fn dispatch(&mut self, now: Time) {
        if self.admission.may_start_any(now) {
            self.start_queued(now);
        }
        if self.admission.has_rung_leases() {
            self.send_asks(now);
        }
    }

    fn start_queued(&mut self, now: Time) {
        while let Some((id, needs)) = self.admission.next(now) {
            if !self.admission.is_up_to_date(&needs, || self.flights[id].demand()) {
                self.requeue(now, id);
                continue;
            }
            self.leave_state(now, id);
            if now < self.flights[id].backoff_until() {
                // A pause shorter than its backoff took its slots away. It gets them back and waits on.
                self.take_slots(id, &needs);
                self.back_off(now, id);
            } else {
                self.start(now, id, Some(&needs));
            }
        }
    }

    /// What is due starts first, so that a new flight cannot overtake a queued one. A refusal leaves no trace.
    #[inline]
    pub(super) fn find_entrance(
        &mut self,
        now: Time,
        plan: &Plan,
        submission: &Submission,
        lenders: &[Lender],
    ) -> Result<Entrance, Full> {
        self.dispatch(now);
        self.entrance_for(now, &plan.demand(&submission.costs), plan.priority, lenders)
    }

    /// True once all that is due has started.
    #[inline]
    pub(super) fn entrance_for(
        &self,
        now: Time,
        demand: &Demand,
        priority: Priority,
        lenders: &[Lender],
    ) -> Result<Entrance, Full> {
        let Some(needs) = self.admission.needs(demand) else { return Ok(Entrance::Start(None)) };
        let ticket = Ticket::newest(priority);
        let Some(blocker) = self.admission.blocker(now, &needs, ticket) else {
            return Ok(Entrance::Start(Some(needs)));
        };
        if let Some(borrowing) =
            lenders.iter().find_map(|lender| self.admission.borrow_now(now, &needs, ticket, lender))
        {
            return Ok(Entrance::Start(Some(borrowing)));
        }
        Ok(Entrance::Queue(blocker, self.admission.find_room(&needs, ticket)?))
    }

    /// `change` says whether starts now need other budgets.
    pub(in crate::engine) fn reconfigure(&mut self, now: Time, change: impl FnOnce(&mut Admission) -> bool) {
        if change(&mut self.admission) {
            self.admission.queued_at(None).into_iter().for_each(|id| self.requeue(now, id));
        }
        self.lend_again();
    }

    /// Moves a queued flight, with its ticket, to the line for what it needs now.
    pub(super) fn requeue(&mut self, now: Time, id: FlightId) {
        if let State::Queued(place) = &self.flights[id].state {
            let ticket = place.ticket();
            self.leave_state(now, id);
            self.enqueue(now, id, ticket);
        }
    }

    /// For a flight that has not started before.
    #[inline]
    pub(super) fn enter(&mut self, now: Time, id: FlightId, entrance: Entrance) {
        match entrance {
            Entrance::Start(needs) => self.start(now, id, needs.as_ref()),
            Entrance::LookOnDisk => self.look_on_disk(now, id),
            Entrance::Queue(waiting_on, displaced) => {
                for (loser, full) in displaced {
                    self.end_flight(now, loser, Ending::Cancelled(Reason::QueueFull(full)));
                }
                self.announce_flight(id, Event::Queued { waiting_on });
                self.enqueue(now, id, Ticket::new(self.flights[id].priority, self.flights[id].arrival));
            }
        }
    }

    /// Moves the flight up to `lane`, if its own promotes to that and there is room.
    pub(super) fn promote(&mut self, now: Time, id: FlightId, lane: LaneId) {
        let flight = &self.flights[id];
        if !flight.next_lane().is_some_and(|current| self.admission.lane(current).promotions.contains(&lane)) {
            return;
        }
        match &flight.state {
            State::Queued(place) if !flight.has_started() => {
                let Some(needs) = self.admission.needs(&Demand { lane: Some(lane), ..flight.demand() }) else { return };
                let entrance = match self.admission.blocker(now, &needs, place.ticket()) {
                    None => Entrance::Start(Some(needs)),
                    Some(blocker) => {
                        let Ok(displaced) = self.admission.find_room_in_lane(&needs, place.ticket()) else { return };
                        Entrance::Queue(blocker, displaced)
                    }
                };
                self.leave_state(now, id);
                self.flights.promote(id, lane);
                self.flights.move_to_next_lane(id);
                self.enter(now, id, entrance);
            }
            State::Queued(_) if !self.admission.is_resting(id, flight.service) => {
                self.flights.promote(id, lane);
                self.come_back(now, id);
            }
            _ => self.flights.promote(id, lane),
        }
    }

    /// Gives each flight whose priority changes with this one's its new place in line.
    pub(super) fn update_priority(&mut self, id: FlightId) {
        for id in self.flights.update_priority(id) {
            let ticket = Ticket::new(self.flights[id].priority, self.flights[id].arrival);
            if let Some(place) = self.flights.place_mut(id).filter(|place| !place.ticket().is_returning()) {
                self.admission.change_ticket(id, place, ticket);
            }
        }
    }

    /// Puts a flight that has started before at the front, where it is neither refused nor displaced.
    pub(super) fn come_back(&mut self, now: Time, id: FlightId) {
        self.leave_state(now, id);
        let flight = &self.flights[id];
        if !flight.is_limited() {
            return self.start(now, id, None);
        }
        if self.is_paused(now, id) || self.is_cut_off(now, id) {
            self.held_up.push(HeldUp::Flight(id));
        }
        if !self.admission.is_resting(id, self.flights[id].service) {
            self.flights.move_to_next_lane(id);
        }
        self.enqueue(now, id, Ticket::returning(self.flights[id].arrival));
    }

    pub(super) fn enqueue(&mut self, now: Time, id: FlightId, ticket: Ticket) {
        let flight = &self.flights[id];
        let Some(needs) = &self.admission.needs(&flight.demand()) else { return };
        let place = self.admission.enqueue(id, flight.service, needs, ticket);
        flight.lenders().for_each(|lender| self.admission.queue_for_loan(id, &place, lender));
        self.reports.enter_line(now, id, || self.admission.blocked_totals(now, &place));
        self.flights.enter_state(id, State::Queued(place), Time::NEVER);
    }

    pub(super) fn needs_of(&self, id: FlightId) -> Option<Needs> {
        self.admission.needs(&self.flights[id].demand())
    }

    /// Takes the flight out of whatever it was waiting in.
    #[inline]
    pub(super) fn leave_state(&mut self, now: Time, id: FlightId) {
        match self.flights.leave_state(id) {
            State::Queued(place) => {
                self.reports.leave_line(id, || self.admission.blocked_totals(now, &place));
                self.admission.dequeue(id, place);
            }
            State::Looking(_) => self.gatherings.release(id),
            State::AwaitingRefresh(_) => {
                let flight = &self.flights[id];
                self.scopes.account_mut(flight.scope).into_iter().for_each(|it| it.stop_waiting(flight.arrival));
            }
            _ => {}
        }
    }

    pub(super) fn start(&mut self, now: Time, id: FlightId, needs: Option<&Needs>) {
        if let Some(needs) = needs {
            self.take_slots(id, needs);
            self.admission.spend(now, id, needs);
            if self.rules == Rules::DropIn {
                self.tell_of_start(now, id, needs);
            }
        }
        let flight = &self.flights[id];
        let (policy, lane, service, is_counted) =
            (flight.policy, flight.lane, flight.service, !flight.work.is_silent());
        let (account, is_keyed) = (self.scopes.account(flight.scope), flight.claim.is_some());
        let credentials =
            account.filter(|_| flight.work.is_exchange() && policy.takes_credentials).and_then(|it| it.headers());
        let entry = flight.record().filter(|_| policy.may_revalidate).and_then(|record| self.cache.entry(now, record));
        let revalidates = entry.map(|entry| &entry.value).filter(|value| value.etag.is_some()).cloned();

        let attempt = self.flights.begin_attempt(now, id, account.map_or(0, |it| it.version()), revalidates.clone());
        self.flights.enter_state(id, State::Running, now + policy.timeout);
        if is_keyed {
            self.flights.claim_mut(id).into_iter().for_each(|claim| self.cache.note_start(claim, Some(id)));
        }

        let traffic = self.traffic(lane, service);
        traffic.started += u64::from(is_counted);
        traffic.retried += u64::from(is_counted && attempt > 1);
        let (waited, waited_on) = self.reports.end_wait(now, id);
        if self.reports.is_listening() {
            self.announce_flight(id, Event::Started { attempt, waited: waited.as_millis(), waited_on });
        }
        self.actions.push_back(Action::Start(Start { flight: id, attempt, credentials, revalidates }));
    }

    #[inline]
    pub(super) fn take_slots(&mut self, id: FlightId, needs: &Needs) {
        let permit = self.admission.take_slots(id, self.flights[id].service, needs);
        self.flights.hold(id, permit);
    }

    /// Those that it holds now, or keeps for its next attempt.
    #[inline]
    pub(super) fn release_slots(&mut self, id: FlightId) {
        let permit = self.flights.take_permit(id).or_else(|| self.admission.stop_resting(id, self.flights[id].service));
        permit.into_iter().for_each(|permit| self.admission.release(permit));
    }
}
