//! Each attempt of the drop-in enters the queue anew, in the lane that its callers want at that moment.

use crate::engine::admission::{Blocker, Demand, Needs, Owner, Priority, Ticket};
use crate::engine::config::{BACKGROUND_READ, INTERACTIVE_READ};
use crate::engine::drop_in::{QueueEvent, QueueNotice};
use crate::engine::flights::State;
use crate::engine::report::Event;
use crate::engine::{Action, Engine, FlightId, Full, LaneId, Reason, Time};

/// What a start needs, and what it must wait for first.
pub struct Entry(Needs, Option<Blocker>);

impl Engine {
    /// True once all that is due has started. Nobody is displaced, and a route's queue binds only flights that need
    /// nothing else.
    pub(super) fn find_entry(&self, now: Time, demand: &Demand) -> Result<Entry, Full> {
        let needs = self.admission.needs(demand).expect("each call of the drop-in has a lane");
        let blocker = self.admission.blocker(now, &needs, Ticket::newest(Priority::Visible));
        let queues = needs.budgets().filter(|_| blocker.is_some()).map(|budget| self.admission.budget(budget));
        let full = (queues.filter(|queue| !queue.has_queue_room()).map(|queue| queue.owner()))
            .find(|owner| demand.is_route_only || !matches!(owner, Owner::Route(_)));
        full.map_or(Ok(Entry(needs, blocker)), Err)
    }

    pub(super) fn take_turn(&mut self, now: Time, id: FlightId, Entry(needs, blocker): Entry) {
        if self.drop_in.flight(id).terms.tells_queue {
            let lane = self.admission.budget(self.admission.lane(self.lane_of(id)).budget);
            let service = self.admission.budget(self.admission.services()[self.flights[id].service].budget);
            let event = QueueEvent::Enter {
                queue_length: self.queue_length() + 1,
                lane_queued: lane.queued(),
                service_queued: service.queued(),
                lane_active: lane.running(),
                service_active: service.running(),
            };
            self.tell_queue(id, event);
            self.drop_in.waits.begin(now, id);
        }
        let Some(waiting_on) = blocker else { return self.start(now, id, Some(&needs)) };
        self.announce_flight(id, Event::Queued { waiting_on });
        let ticket = Ticket::new(Priority::Visible, self.flights.next_arrival());
        self.enqueue(now, id, ticket);
        self.watch_wait(now, id, &needs);
    }

    /// After the wait between two attempts.
    pub(in crate::engine::life) fn queue_anew(&mut self, now: Time, id: FlightId) {
        self.leave_state(now, id);
        self.flights.move_to_next_lane(id);
        self.dispatch(now);
        match self.find_entry(now, &self.flights[id].demand()) {
            Ok(entry) => self.take_turn(now, id, entry),
            Err(full) => {
                self.reports.traffic(self.flights[id].lane, self.flights[id].service).queue_rejected += 1;
                self.interrupt(now, id, Reason::QueueFull(full));
            }
        }
    }

    /// Moves a keyed read up or down. A queued one keeps its place in the order of arrival, and is never refused.
    pub(super) fn follow_callers(&mut self, now: Time, id: FlightId) {
        let wanted = if self.drop_in.flight(id).interactive_callers > 0 { INTERACTIVE_READ } else { BACKGROUND_READ };
        if !matches!(self.flights[id].next_lane(), Some(lane @ (INTERACTIVE_READ | BACKGROUND_READ)) if lane != wanted)
        {
            return;
        }
        self.flights.promote(id, wanted);
        if let State::Queued(_) = self.flights[id].state {
            self.flights.move_to_next_lane(id);
            self.requeue(now, id);
            self.needs_of(id).into_iter().for_each(|needs| self.watch_wait(now, id, &needs));
        }
    }

    fn watch_wait(&mut self, now: Time, id: FlightId, needs: &Needs) {
        self.drop_in.waits.watch(id, needs.budgets());
        self.drop_in.waits.look(now, needs.budgets(), &self.admission);
    }

    /// The start may leave its budgets short for others.
    pub(in crate::engine::life) fn tell_of_start(&mut self, now: Time, id: FlightId, needs: &Needs) {
        if let Some((queue_wait_ms, blocked_by)) = self.drop_in.waits.end(now, id) {
            self.tell_queue(id, QueueEvent::Start { queue_wait_ms, queue_length: self.queue_length(), blocked_by });
        }
        self.drop_in.waits.look(now, needs.budgets(), &self.admission);
    }

    pub(super) fn tell_of_cancel(&mut self, now: Time, id: FlightId) {
        if let Some((queue_wait_ms, blocked_by)) = self.drop_in.waits.end(now, id) {
            self.tell_queue(id, QueueEvent::Cancel { queue_wait_ms, blocked_by });
        }
    }

    fn tell_queue(&mut self, flight: FlightId, event: QueueEvent) {
        let lane = self.admission.lane(self.lane_of(flight)).name.clone();
        self.actions.push_back(Action::TellQueue { flight, notice: Box::new(QueueNotice { event, lane }) });
    }

    fn queue_length(&self) -> usize {
        let budgets = self.admission.lanes().iter().flat_map(|lane| [lane.budget, lane.stand_in]);
        budgets.map(|budget| self.admission.budget(budget).queued()).sum()
    }

    fn lane_of(&self, id: FlightId) -> LaneId {
        self.flights[id].lane.expect("each call of the drop-in has a lane")
    }
}
