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
    pub fn find_room(&self, seat: Seat, ticket: Ticket) -> Result<Displaced, Full> {
        let (lane_full, service_full) = (Full::Lane(seat.lane), Full::Service(seat.service));
        let less_urgent_at = |service| {
            let (last, flight) = self.last_displaceable(Seat { service, ..seat })?;
            (last.urgency() < ticket.urgency()).then_some(flight)
        };
        let in_lane = || self.lane(seat.lane).last_service().and_then(less_urgent_at).ok_or(lane_full);
        let in_service = || self.last_yielding(seat).or_else(|| less_urgent_at(seat.service)).ok_or(service_full);

        match (self.lane(seat.lane).budget.has_queue_room(), self.services[seat.service].budget.has_queue_room()) {
            (true, true) => Ok(smallvec![]),
            (false, true) => Ok(smallvec![(in_lane()?, lane_full)]),
            (true, false) => Ok(smallvec![(in_service()?, service_full)]),
            (false, false) => match less_urgent_at(seat.service) {
                Some(in_both) => Ok(smallvec![(in_both, lane_full)]),
                None => Ok(smallvec![(in_lane()?, lane_full), (in_service()?, service_full)]),
            },
        }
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
