//! The life of a call, a file to each step.
//!
//! A call is [`submit`]ted and gets a [`plan`]. It is answered from the cache, joins a flight or makes one. The flight
//! may [`restore`] its value from disk. Otherwise it queues and [`start`]s, perhaps on slots that an outer operation
//! can [`lend`]; a [`batch`] starts its members together. The host reports on the [`attempt`], from whose reply the
//! engine may [`learn`]. If that should [`fail`], the service may [`pause`], the account may [`refresh`], and the
//! flight may go again. In the end the flight [`settle`]s, and the engine may [`keep`] its value for as long as
//! [`accounts`] and scopes last. An operation may [`compose`] its value of others, and a [`watch`] does so again
//! when they change. The [`drop_in`] has steps of its own in place of some.

mod accounts;
mod attempt;
mod batch;
mod compose;
mod drop_in;
mod fail;
mod keep;
mod learn;
mod lend;
mod pause;
mod plan;
mod refresh;
mod restore;
mod settle;
mod share;
mod start;
mod submit;
mod watch;
mod watched_read;

pub(super) use self::pause::HeldUp;
use super::Engine;
use super::action::Action;
use super::report::{Event, Observation, Traffic};
use super::table::{FlightId, LaneId, ServiceId};

impl Engine {
    /// The services of accounts count together.
    #[inline]
    fn traffic(&mut self, lane: Option<LaneId>, service: ServiceId) -> &mut Traffic {
        self.reports.traffic(lane, self.admission.services()[service].stands_for.unwrap_or(service))
    }

    #[inline]
    fn count_hit(&mut self, lane: Option<LaneId>, service: ServiceId, stale: bool) {
        self.traffic(lane, service).cache_hits += 1;
        self.announce(lane, service, Event::CacheHit { stale });
    }

    #[inline]
    fn announce(&mut self, lane: Option<LaneId>, service: ServiceId, event: Event) {
        if self.reports.is_listening() {
            self.publish(None, lane, service, event);
        }
    }

    pub(super) fn announce_all(&mut self, event: Event) {
        self.announce(None, self.admission.services().none(), event);
    }

    /// A flight that the disk answers is told of as hits.
    #[inline]
    fn announce_flight(&mut self, id: FlightId, event: Event) {
        if self.reports.is_listening() && !self.flights[id].work.is_silent() && !self.flights[id].is_looking() {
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
