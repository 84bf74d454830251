//! A caller's place among a flight's waiters. The most urgent sets the flight's priority, and the last to
//! leave cancels it.

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};

use super::Engine;
use super::action::{Action, Reason, Source};
use super::admission::{Priority, Ticket};
use super::flight::State;
use super::invalidate::Prefix;
use super::settle::Ending;
use super::table::{CallId, FlightId, LaneId, Position};
use super::time::{Span, Time};
use super::value::ValueId;

#[derive(Clone, Copy)]
pub enum Caller {
    Host,
    /// Made through the context of this flight, and listed among its children at this position.
    Context(FlightId, Position),
    /// The engine's own call, by which this member waits for its load.
    Member(FlightId),
}

pub struct Call {
    pub flight: FlightId,
    /// Its index among the flight's waiters.
    pub position: u32,
    pub arrival: u64,
    pub caller: Caller,
    pub lane: Option<LaneId>,
    pub priority: Priority,
    pub follows_caller: bool,
    pub source: Source,
    pub wishes: Option<Box<Wishes>>,
}

/// What few calls ask to have done when they end.
pub struct Wishes {
    pub ttl: Span,
    pub stale_if_error: Span,
    pub invalidates: Vec<Prefix>,
}

impl Engine {
    /// A waiter with nothing particular about it; the caller fills in what is.
    pub(super) fn add_call(&mut self, flight_id: FlightId, priority: Priority) -> CallId {
        let arrival = self.next_arrival();
        let flight = &mut self.flights[flight_id];
        let id = self.calls.insert(Call {
            flight: flight_id,
            position: flight.waiters.len() as u32,
            arrival,
            caller: Caller::Host,
            lane: flight.lane,
            priority,
            follows_caller: false,
            source: Source::Network,
            wishes: None,
        });
        flight.waiters.push(id);
        flight.demand[priority as usize] += 1;
        id
    }

    /// The callers give up, with a reason that the host holds.
    pub fn abort(&mut self, now: Time, calls: impl IntoIterator<Item = CallId>, reason: ValueId) {
        let reason = self.values.hold(reason, 0, None);
        self.leaving.extend(calls.into_iter().map(|call| (call, Reason::Error(reason.id))));
        self.leaving.reverse();
        self.see_leavers_out(now);
    }

    /// Cancelling a flight makes its inner calls leave too. A list, since they can nest deeper than the stack.
    pub(super) fn see_leavers_out(&mut self, now: Time) {
        while let Some((id, reason)) = self.leaving.pop() {
            let Some(&Call { flight: flight_id, position, priority, .. }) = self.calls.get(id) else { continue };
            let flight = &mut self.flights[flight_id];
            flight.waiters.swap_remove(position as usize);
            flight.demand[priority as usize] -= 1;
            if let Some(moved) = flight.waiters.get(position as usize) {
                self.calls[*moved].position = position;
            }
            self.settle_call(id, Err(reason));
            if self.flights[flight_id].is_wanted() {
                self.update_priority(now, flight_id);
            } else {
                self.end_flight(now, flight_id, Ending::Cancelled(reason));
            }
        }
    }

    /// The one way out for a call, which its flight no longer lists.
    pub(super) fn settle_call(&mut self, id: CallId, result: Result<(ValueId, Source), Reason>) {
        let call = self.calls.remove(id);
        match call.caller {
            Caller::Host => {}
            Caller::Context(outer, position) => drop(self.flights[outer].rare().children.remove(position)),
            Caller::Member(member) => return self.end_loading(member, id),
        }
        let flight = &self.flights[call.flight];
        let (service, sent) = (flight.service, flight.sends > 0);
        match result {
            Err(Reason::StaleAccount) => self.traffic(call.lane, service).stale_dropped += 1,
            Err(Reason::QueueFull(_)) => self.traffic(call.lane, service).queue_rejected += 1,
            _ => {}
        }
        self.actions.push_back(match result {
            Ok((value, source)) => Action::Resolve { call: id, value, source },
            Err(reason) => Action::Reject { call: id, reason, sent },
        });
        if let Some(wishes) = call.wishes {
            self.invalidate_all(&wishes.invalidates);
            self.flights[call.flight].rare().invalidates.extend(wishes.invalidates);
        }
    }

    /// Brings the flight's place in line, and that of the flights it waits for, up to date with its waiters.
    pub(super) fn update_priority(&mut self, now: Time, id: FlightId) {
        let mut changed: SmallVec<[FlightId; 4]> = smallvec![id];
        while let Some(id) = changed.pop() {
            let flight = &mut self.flights[id];
            let priority = flight.best_demand();
            if std::mem::replace(&mut flight.priority, priority) == priority {
                continue;
            }
            if let (State::Queued(old), Some(seat)) = (flight.state, flight.seat())
                && !old.is_returning()
            {
                let new = Ticket::new(priority, flight.arrival);
                flight.state = State::Queued(new);
                // In this order the queue is never empty, and so remembers having been passed over.
                self.admission.enqueue(now, seat, flight.need(), new, id);
                self.admission.dequeue(now, seat, flight.need(), old);
            }
            for call in flight.inner_calls().collect::<SmallVec<[CallId; 4]>>() {
                let call = &mut self.calls[call];
                if call.follows_caller {
                    let demand = &mut self.flights[call.flight].demand;
                    demand[std::mem::replace(&mut call.priority, priority) as usize] -= 1;
                    demand[priority as usize] += 1;
                    changed.push(call.flight);
                }
            }
        }
    }

    /// Whether `outer` is `inner`, or waits for it through calls made of calls.
    pub(super) fn waits_for(&self, outer: FlightId, inner: FlightId) -> bool {
        let (mut unvisited, mut seen): (SmallVec<[FlightId; 4]>, _) = (smallvec![outer], HashSet::default());
        while let Some(id) = unvisited.pop() {
            if id == inner {
                return true;
            }
            let next = self.flights[id].inner_calls().map(|call| self.calls[call].flight);
            unvisited.extend(next.filter(|id| self.flights[*id].lane.is_none() && seen.insert(*id)));
        }
        false
    }
}
