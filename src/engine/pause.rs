//! Stopping a service: because it asked for that, or because the host did.

use super::Engine;
use super::admission::NO_SERVICE;
use super::flight::Work;
use super::observe::Event;
use super::table::{FlightId, ServiceId};
use super::time::{Span, Time};

/// For a reply that asks for a pause and does not say how long.
const DEFAULT_PAUSE: Span = Span::millis(5_000);

impl Engine {
    /// The running attempt's reply has a status outside 200–299. If that asks for a pause, it begins now, while
    /// the body may still be on its way, unless a hook has yet to have its say.
    pub fn note_status(&mut self, now: Time, id: FlightId, status: u16, retry_after: Option<Span>) {
        if matches!(status, 429 | 503) && self.is_running(id) {
            self.flights[id].rare().throttle = Some(retry_after.unwrap_or(DEFAULT_PAUSE));
            if !self.flights[id].policy.is_classified {
                self.apply_throttle(now, id);
            }
        }
    }

    pub(super) fn apply_throttle(&mut self, now: Time, id: FlightId) {
        let flight = &mut self.flights[id];
        let Some(duration) = flight.rare.as_mut().and_then(|rare| rare.throttle.take()) else { return };
        let (service, is_outside_budget) = (flight.service, flight.work == Work::Exchange && flight.lane.is_none());
        if service != NO_SERVICE && !is_outside_budget {
            self.pause_one(now, service, duration.min(self.max_pause));
        }
    }

    /// With no name, every service, those not met yet too.
    pub fn pause(&mut self, now: Time, name: Option<&[u8]>, duration: Span) {
        if let Some(name) = name {
            let service = self.admission.service_named(now, name);
            return self.pause_one(now, service, duration);
        }
        self.observe(None, NO_SERVICE, Event::Pause { duration: duration.as_millis() });
        for service in self.admission.set_pause_of_new_services(|until| until.max(now + duration)) {
            self.extend_pause(now, service, now + duration);
        }
    }

    pub fn resume(&mut self, now: Time, name: Option<&[u8]>) {
        let named = name.map(|name| self.admission.service_named(now, name));
        self.observe(None, named.unwrap_or(NO_SERVICE), Event::Resume);
        for service in named.map_or_else(|| self.admission.set_pause_of_new_services(|_| Time::ZERO), |id| vec![id]) {
            self.admission.set_pause(now, service, Time::ZERO);
        }
    }

    fn pause_one(&mut self, now: Time, service: ServiceId, duration: Span) {
        if self.extend_pause(now, service, now + duration) {
            self.observe(None, service, Event::Pause { duration: duration.as_millis() });
        }
    }

    /// A shorter pause never cuts a longer one.
    fn extend_pause(&mut self, now: Time, service: ServiceId, until: Time) -> bool {
        if until <= now.max(self.admission.services[service].paused_until) {
            return false;
        }
        self.admission.set_pause(now, service, until);
        let at_service = (service, FlightId(0))..=(service, FlightId(u32::MAX));
        while let Some(&(_, holder)) = self.idle_holders.range(at_service.clone()).next() {
            self.wait_out_pause(now, holder);
        }
        true
    }

    /// A flight between attempts gives its slot back, so that a paused service holds up no other.
    pub(super) fn wait_out_pause(&mut self, now: Time, id: FlightId) {
        self.leave_state(now, id);
        self.release_slot(now, id);
        self.come_back(now, id);
    }
}
