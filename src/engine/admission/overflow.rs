//! What happens when a flight must wait and a queue is full: it displaces a lesser one, or is refused.

use smallvec::{SmallVec, smallvec};

use super::{Admission, Need, Seat, Ticket};
use crate::engine::table::{FlightId, LaneId, ServiceId};

/// Whose queue had no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Full {
    Lane(LaneId),
    Service(ServiceId),
}

/// The flights that lose their place, each with the queue that it was lost to.
pub type Displaced = SmallVec<[(FlightId, Full); 2]>;

impl Admission {
    /// Plans how `ticket` gets a place at `seat`. Nobody is displaced unless that makes room in both queues.
    pub fn find_room(&mut self, seat: Seat, ticket: Ticket) -> Result<Displaced, Full> {
        if self.services[seat.service].budget.has_queue_room() {
            return self.find_room_in_lane(seat.lane, ticket);
        }
        if !self.lane(seat.lane).budget.has_queue_room()
            && let Some(in_both) = self.less_urgent_at(seat, ticket)
        {
            return Ok(smallvec![(in_both, Full::Lane(seat.lane))]);
        }
        let mut displaced = self.find_room_in_lane(seat.lane, ticket)?;
        let loser = self.last_yielding(seat).or_else(|| self.less_urgent_at(seat, ticket));
        displaced.push((loser.ok_or(Full::Service(seat.service))?, Full::Service(seat.service)));
        Ok(displaced)
    }

    pub fn find_room_in_lane(&mut self, lane: LaneId, ticket: Ticket) -> Result<Displaced, Full> {
        if self.lane(lane).budget.has_queue_room() {
            return Ok(smallvec![]);
        }
        self.catch_up();
        let last = self.lane(lane).last_service();
        let loser = last.and_then(|service| self.less_urgent_at(Seat { lane, service }, ticket));
        Ok(smallvec![(loser.ok_or(Full::Lane(lane))?, Full::Lane(lane))])
    }

    fn less_urgent_at(&self, seat: Seat, ticket: Ticket) -> Option<FlightId> {
        let (last, flight) = self.last_displaceable(seat)?;
        (last.urgency() < ticket.urgency()).then_some(flight)
    }

    fn last_displaceable(&self, seat: Seat) -> Option<(Ticket, FlightId)> {
        let queue = self.services[seat.service].queue(seat.lane, Need::SlotAndTokens)?;
        let (ticket, flight) = queue.flights.last_key_value()?;
        (!self.lane(seat.lane).mutations && !ticket.is_returning()).then_some((*ticket, *flight))
    }

    /// For a lane that does not yield, the newest, least urgent flight at its service in the lanes that do.
    fn last_yielding(&self, seat: Seat) -> Option<FlightId> {
        if self.lane(seat.lane).yields {
            return None;
        }
        let yielding = self.services[seat.service].queues.iter().filter(|queue| self.lane(queue.lane).yields);
        let last = yielding.filter_map(|queue| self.last_displaceable(Seat { lane: queue.lane, ..seat })).max();
        last.map(|(_, flight)| flight)
    }
}
