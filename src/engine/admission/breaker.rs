//! Stops calling a service that is down, and finds out with one call when it is back.

use serde::Serialize;

use crate::engine::config::BreakerConfig;
use crate::engine::table::FlightId;
use crate::engine::time::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BreakerState {
    Closed,
    /// One call may go, or is on its way.
    HalfOpen,
    Open,
}

pub struct Breaker {
    config: BreakerConfig,
    failures: u32,
    /// Until when, and for how long that was.
    open: Option<(Time, Span)>,
    probe: Option<FlightId>,
}

impl Breaker {
    pub fn new(config: BreakerConfig) -> Self {
        Self { config, failures: 0, open: None, probe: None }
    }

    pub fn state(&self, now: Time) -> BreakerState {
        match self.open {
            None => BreakerState::Closed,
            Some((until, _)) if now < until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// `None` when an attempt may start now.
    pub fn wait(&self, now: Time) -> Option<Time> {
        let (until, _) = self.open?;
        if self.probe.is_some() { Some(Time::NEVER) } else { Some(until).filter(|until| now < *until) }
    }

    pub fn probe(&self) -> Option<FlightId> {
        self.probe
    }

    pub fn note_start(&mut self, flight: FlightId) {
        self.probe = self.open.and(Some(flight));
    }

    /// However the attempt ends. If it shows nothing, the next call is the probe.
    pub fn note_end(&mut self, flight: FlightId) -> bool {
        self.probe.take_if(|probe| *probe == flight).is_some()
    }

    pub fn close(&mut self) {
        *self = Self::new(self.config);
    }

    /// Says whether that opens it.
    pub fn note_failure(&mut self, now: Time, was_probe: bool, longest: Span) -> bool {
        self.failures = self.failures.saturating_add(1);
        let span = match self.open {
            None if self.failures >= self.config.failures => self.config.open_for,
            Some((_, last)) if was_probe => (last + last).min(longest).max(self.config.open_for),
            _ => return false,
        };
        self.open = Some((now + span, span));
        true
    }
}
