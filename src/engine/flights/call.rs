//! A caller's place among a flight's waiters.

use crate::engine::action::Source;
use crate::engine::admission::Priority;
use crate::engine::cache::{IdentityBytes, Prefix, Taking};
use crate::engine::table::{FlightId, LaneId};
use crate::engine::watches::Run;

/// Who makes a call, and on what terms.
pub struct Caller {
    /// The flight that it is a part of, and is cancelled with: the one whose context it was made through, or the
    /// member that waits for its load through it.
    pub outer: Option<FlightId>,
    /// The flight in whose operation it was made, by any method. That flight only lends it slots.
    pub encloser: Option<FlightId>,
    pub lane: Option<LaneId>,
    pub priority: Priority,
    /// Whether its priority is that of its outer flight, as that changes.
    pub follows_outer: bool,
    pub source: Source,
    pub on_end: Option<Box<EndTerms>>,
}

impl Caller {
    pub fn plain(priority: Priority) -> Self {
        Self {
            outer: None,
            encloser: None,
            lane: None,
            priority,
            follows_outer: false,
            source: Source::Network,
            on_end: None,
        }
    }

    #[inline]
    pub fn watched(&self) -> Option<&(Run, IdentityBytes)> {
        self.on_end.as_ref()?.watched.as_ref()
    }

    pub(super) fn outer_flights(&self) -> impl Iterator<Item = FlightId> + use<> {
        self.outer.into_iter().chain(self.encloser)
    }
}

/// What few calls ask to have done when they end.
#[derive(Default)]
pub struct EndTerms {
    pub taking: Taking,
    pub invalidates: Vec<Prefix>,
    /// For a call inside a watch, which is to hear what it gets.
    pub watched: Option<(Run, IdentityBytes)>,
}

pub struct Call {
    pub flight: FlightId,
    pub caller: Caller,
    pub(super) arrival: u64,
    /// Its index among the flight's waiters.
    pub(super) position: u32,
}
