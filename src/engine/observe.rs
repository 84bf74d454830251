//! The life of each flight, told to whoever is listening. It holds no key, URL, header or scope.

use foldhash::HashMap;
use serde::Serialize;

use super::Engine;
use super::action::{Action, Reason};
use super::admission::{Blocker, Need, Seat, Totals};
use super::flight::Work;
use super::table::{FlightId, LaneId, ServiceId};
use super::time::Time;

#[derive(Debug, Serialize)]
pub struct Observation {
    #[serde(flatten)]
    pub event: Event,
    /// Unlike a `FlightId`, never used twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flight: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<Box<str>>,
}

/// Durations are milliseconds.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    Queued {
        waiting_on: Blocker,
    },
    Started {
        attempt: u32,
        waited: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        waited_on: Option<Blocker>,
    },
    Joined,
    Retried {
        delay: f64,
    },
    Settled {
        outcome: Conclusion,
    },
    Refused,
    CacheHit {
        stale: bool,
    },
    Pause {
        duration: f64,
    },
    Resume,
    ScopeEnded,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Success,
    Failure,
    Aborted,
    Displaced,
    StaleAccount,
    Closed,
}

impl From<Reason> for Conclusion {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Error(_) => Self::Aborted,
            Reason::QueueFull(_) => Self::Displaced,
            Reason::StaleAccount => Self::StaleAccount,
            Reason::Closed => Self::Closed,
            Reason::RefreshOverdue | Reason::Cycle => Self::Failure,
        }
    }
}

pub struct Wait {
    since: Time,
    seat: Seat,
    need: Need,
    /// Those of its queue when it got there.
    on_arrival: Totals,
    /// What held it back in the queues that it was in before.
    earlier: Totals,
}

#[derive(Default)]
pub struct Observer {
    pub is_listening: bool,
    /// For each flight queued while someone listened.
    pub waits: HashMap<FlightId, Wait>,
}

impl Engine {
    pub fn set_observed(&mut self, is_listening: bool) {
        self.observer.is_listening = is_listening;
    }

    #[inline]
    pub(super) fn observe(&mut self, lane: Option<LaneId>, service: ServiceId, event: Event) {
        if self.observer.is_listening {
            self.publish(None, lane, service, event);
        }
    }

    /// A batch is told of by its loads, and not id by id.
    #[inline]
    pub(super) fn observe_flight(&mut self, id: FlightId, event: Event) {
        if self.observer.is_listening && self.flights[id].work != Work::Member {
            self.publish(Some(id), self.flights[id].lane, self.flights[id].service, event);
        }
    }

    /// A flight that moves to another queue keeps its wait.
    pub(super) fn observe_wait(&mut self, now: Time, id: FlightId, seat: Seat) {
        if self.observer.is_listening {
            let before = self.observer.waits.get(&id).map(|wait| (wait.since, self.explain(now, wait)));
            let ((since, earlier), need) = (before.unwrap_or((now, Totals::default())), self.flights[id].need());
            let on_arrival = self.admission.blocked_totals(now, seat, need);
            self.observer.waits.insert(id, Wait { since, seat, need, on_arrival, earlier });
        }
    }

    fn explain(&self, now: Time, wait: &Wait) -> Totals {
        self.admission.blocked_totals(now, wait.seat, wait.need).minus(wait.on_arrival).plus(wait.earlier)
    }

    pub(super) fn observe_start(&mut self, now: Time, id: FlightId) {
        let wait = self.end_observed_wait(id);
        if self.observer.is_listening {
            let waited = wait.as_ref().map_or(0.0, |wait| (now - wait.since).as_millis());
            let waited_on = wait.and_then(|wait| self.explain(now, &wait).longest());
            self.observe_flight(id, Event::Started { attempt: self.flights[id].attempts, waited, waited_on });
        }
    }

    pub(super) fn end_observed_wait(&mut self, id: FlightId) -> Option<Wait> {
        if self.observer.waits.is_empty() { None } else { self.observer.waits.remove(&id) }
    }

    #[cold]
    fn publish(&mut self, flight: Option<FlightId>, lane: Option<LaneId>, service: ServiceId, event: Event) {
        let observation = Box::new(Observation {
            event,
            flight: flight.map(|id| self.flights[id].arrival),
            lane: lane.map(|lane| self.admission.lane(lane).name.clone()),
            service: self.admission.services[service].name.clone(),
        });
        self.actions.push_back(Action::Observe { flight, observation });
    }
}
