//! The model's account of one service's breaker.

use crate::engine::config::BreakerConfig;
use crate::engine::{FlightId, Span, Time};

#[derive(Default)]
pub struct Breaker {
    failures: u32,
    /// When it last opened, and for how long.
    opened: Option<(Time, Span)>,
    probe: Option<FlightId>,
}

impl Breaker {
    pub fn is_closed(&self) -> bool {
        self.opened.is_none()
    }

    pub fn is_open(&self, now: Time) -> bool {
        self.opened.is_some_and(|(at, span)| now < at + span)
    }

    pub fn admits(&self, now: Time) -> bool {
        !self.is_open(now) && self.probe.is_none()
    }

    pub fn note_start(&mut self, flight: FlightId) {
        self.probe = (!self.is_closed()).then_some(flight);
    }

    /// For an attempt that shows nothing of the service.
    pub fn note_silence(&mut self, flight: FlightId) {
        self.probe.take_if(|probe| *probe == flight);
    }

    pub fn note_failure(&mut self, now: Time, flight: FlightId, config: BreakerConfig, max_pause: Span) {
        self.failures += 1;
        let was_probe = self.probe.take_if(|probe| *probe == flight).is_some();
        match self.opened {
            None if self.failures == config.failures => self.opened = Some((now, config.open_for)),
            Some((_, span)) if was_probe => self.opened = Some((now, Span(span.0 * 2).min(max_pause).max(span))),
            _ => {}
        }
    }
}
