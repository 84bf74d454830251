//! Stopping a service: because it asked for that, or because the host did.

use crate::engine::admission::Priority;
use crate::engine::report::Event;
use crate::engine::table::ServiceId;
use crate::engine::{Cause, Engine, Failure, FlightId, Source, Span, Time};

/// For a reply that asks for a pause and does not say how long.
const DEFAULT_PAUSE: Span = Span::millis(5_000);

/// Whose waiting calls a pause has just begun to hold up.
#[derive(Clone, Copy)]
pub enum HeldUp {
    /// Its pause has begun.
    Service(ServiceId),
    /// Its attempt has failed in a pause.
    Flight(FlightId),
}

impl Engine {
    pub(super) fn note_status(&mut self, id: FlightId, status: u16, retry_after: Option<Span>) {
        if matches!(status, 429 | 503) {
            self.flights.recovery(id).set_throttle(retry_after.unwrap_or(DEFAULT_PAUSE));
        }
    }

    pub(super) fn pause_for(&mut self, now: Time, id: FlightId, failure: &Failure) {
        // An exchange has reported its status already.
        if let Cause::Status { status, retry_after } = failure.cause
            && !self.flights[id].work.is_exchange()
        {
            self.note_status(id, status, retry_after);
        }
        failure.verdict.pause.into_iter().for_each(|pause| self.flights.recovery(id).set_throttle(pause));
        self.apply_throttle(now, id);
    }

    /// Begins the pause that the flight's attempt asked for, if it did.
    #[inline]
    pub(super) fn apply_throttle(&mut self, now: Time, id: FlightId) {
        let Some(duration) = self.flights.take_throttle(id) else { return };
        let flight = &self.flights[id];
        let is_outside_limits = flight.work.is_exchange() && flight.lane.is_none();
        if flight.service != self.admission.services().none() && !is_outside_limits {
            self.pause_one(now, flight.service, duration.min(self.max_pause));
        }
    }

    pub(in crate::engine) fn pause(&mut self, now: Time, name: Option<&[u8]>, duration: Span) {
        if let Some(name) = name {
            let service = self.admission.service_named(now, name);
            return self.pause_one(now, service, duration);
        }
        self.announce(None, self.admission.services().none(), Event::Pause { duration: duration.as_millis() });
        for service in self.admission.pause_new_services(now + duration) {
            self.extend_pause(now, service, now + duration);
        }
    }

    pub(in crate::engine) fn resume(&mut self, now: Time, name: Option<&[u8]>) {
        let service = name.map(|name| self.admission.service_named(now, name));
        self.announce(None, service.unwrap_or(self.admission.services().none()), Event::Resume);
        self.admission.resume(service);
    }

    fn pause_one(&mut self, now: Time, service: ServiceId, duration: Span) {
        if self.extend_pause(now, service, now + duration) {
            self.announce(None, service, Event::Pause { duration: duration.as_millis() });
        }
    }

    fn extend_pause(&mut self, now: Time, service: ServiceId, until: Time) -> bool {
        let was_paused = self.admission.is_paused(now, service);
        let Some(dispossessed) = self.admission.pause(now, service, until) else { return false };
        dispossessed.into_iter().for_each(|flight| self.come_back(now, flight));
        if !was_paused {
            self.held_up.push(HeldUp::Service(service));
        }
        true
    }

    /// Calls that would take an old value in place of an error take it in place of a pause. Their flights stay, to
    /// renew the entries.
    pub(in crate::engine) fn serve_stale(&mut self, now: Time, held_up: HeldUp) {
        let calls = match held_up {
            HeldUp::Service(service) => self.flights.take_content_with_stale(service),
            HeldUp::Flight(id) if self.flights.table().get(id).is_some_and(|flight| !flight.is_running()) => {
                self.flights.waiters_by_arrival(id).into_vec()
            }
            HeldUp::Flight(_) => return,
        };
        for call in calls {
            let Some(value) = self.fallback_for(now, call) else { continue };
            let flight = self.flights.calls()[call].flight;
            self.flights.pin(flight, Priority::Background);
            self.settle_call(call, Ok((value.id, Source::Stale)));
            self.update_priority(flight);
        }
    }
}
