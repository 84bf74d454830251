//! The life of a call, a file to each step.
//!
//! A call is [`submit`]ted, and is answered from the cache, joins a flight or makes one. The flight queues and
//! [`start`]s, perhaps on slots that an outer operation can [`lend`]; a [`batch`] starts its members together. The
//! host reports on the [`attempt`], from whose reply the engine may [`learn`]. If that should [`fail`], the service may
//! [`pause`], the account may [`refresh`], and the flight may go again. In the end the flight [`settle`]s, and its
//! callers hear of it. The [`drop_in`] has steps of its own in place of some.

mod attempt;
mod batch;
mod drop_in;
mod fail;
mod learn;
mod lend;
mod pause;
mod refresh;
mod settle;
mod start;
mod submit;

pub(super) use self::pause::HeldUp;
use super::Engine;
use super::action::Action;
use super::flights::Work;
use super::report::{Event, Observation};
use super::table::{FlightId, LaneId, ServiceId};

impl Engine {
    #[inline]
    fn announce(&mut self, lane: Option<LaneId>, service: ServiceId, event: Event) {
        if self.reports.is_listening() {
            self.publish(None, lane, service, event);
        }
    }

    /// A batch is told of by its loads, and not id by id.
    #[inline]
    fn announce_flight(&mut self, id: FlightId, event: Event) {
        if self.reports.is_listening() && self.flights[id].work != Work::Member {
            self.publish(Some(id), self.flights[id].lane, self.flights[id].service, event);
        }
    }

    #[cold]
    fn publish(&mut self, flight: Option<FlightId>, lane: Option<LaneId>, service: ServiceId, event: Event) {
        let observation = Box::new(Observation {
            event,
            flight: flight.map(|id| self.flights[id].arrival),
            lane: lane.map(|lane| self.admission.lane(lane).name.clone()),
            service: self.admission.services()[service].name.clone(),
        });
        self.actions.push_back(Action::Observe { flight, observation });
    }
}
