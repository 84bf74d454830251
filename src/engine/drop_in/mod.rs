//! What the engine knows of a flight only when it stands behind the drop-in.
//!
//! The class that the drop-in replaces has the same budgets, lines and cache as `Coordinator`, but its flights begin
//! and end by other rules. Those steps are in [`super::life`], and this is their state.

mod waits;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use self::waits::{QueueEvent, QueueNotice, Waits};
use super::action::Reason;
use super::table::FlightId;
use super::time::{Span, Time};
use super::value::Value;

/// What a request of the drop-in may ask beside a [`super::Submission`]. The first caller's govern the flight.
#[derive(Clone, Copy, Debug)]
pub struct DropInTerms {
    /// It needs its route alone, and its lane only orders it.
    pub is_route_only: bool,
    /// Whether a keyed flight stops when its last caller leaves.
    pub cancels_unobserved: bool,
    /// Whether the host wants its [`QueueEvent`]s.
    pub tells_queue: bool,
    /// For the whole flight, queue and waits included.
    pub deadline: Span,
}

pub struct DropInFlight {
    pub terms: DropInTerms,
    pub is_keyed: bool,
    /// How many of its callers asked on the interactive lane.
    pub interactive_callers: u32,
    /// Why it was told to stop. An operation that is running keeps its outcome all the same.
    pub interruption: Option<Reason>,
    /// Once its scope has ended, the error that takes the place of a success.
    pub stale_error: Option<Value>,
    expires_at: Time,
}

#[derive(Default)]
pub struct DropIn {
    flights: HashMap<FlightId, DropInFlight>,
    expiries: BTreeSet<(Time, FlightId)>,
    pub waits: Waits,
}

impl DropIn {
    pub fn add(&mut self, now: Time, id: FlightId, terms: DropInTerms, is_keyed: bool) {
        let expires_at = now + terms.deadline;
        if expires_at != Time::NEVER {
            self.expiries.insert((expires_at, id));
        }
        let (interruption, stale_error) = (None, None);
        let flight = DropInFlight { terms, is_keyed, interactive_callers: 0, interruption, stale_error, expires_at };
        self.flights.insert(id, flight);
    }

    pub fn flight(&mut self, id: FlightId) -> &mut DropInFlight {
        self.flights.get_mut(&id).expect("each flight of the drop-in is listed until it ends")
    }

    pub fn remove(&mut self, id: FlightId) {
        if let Some(flight) = self.flights.remove(&id).filter(|flight| flight.expires_at != Time::NEVER) {
            self.expiries.remove(&(flight.expires_at, id));
        }
    }

    /// Says whether this is the first reason, which alone counts.
    pub fn interrupt(&mut self, id: FlightId, reason: Reason) -> bool {
        let flight = self.flight(id);
        let is_first = flight.interruption.is_none();
        flight.interruption.get_or_insert(reason);
        let expires_at = std::mem::replace(&mut flight.expires_at, Time::NEVER);
        self.expiries.remove(&(expires_at, id));
        is_first
    }

    #[inline]
    pub fn next_expiry(&self) -> Time {
        self.expiries.first().map_or(Time::NEVER, |(at, _)| *at)
    }

    pub fn pop_expired(&mut self, now: Time) -> Option<FlightId> {
        (self.next_expiry() <= now).then(|| self.expiries.pop_first())?.map(|(_, id)| id)
    }
}
