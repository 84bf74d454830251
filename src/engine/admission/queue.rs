//! The flights of one lane that wait for one service.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::blocker::Stopwatch;
use crate::engine::table::{FlightId, LaneId};
use crate::engine::time::{Span, Time};

/// How long a lane may be passed over at a service before it gets the next start there.
const STARVATION: Span = Span::millis(2_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Visible,
    Ahead,
    Background,
}

impl Priority {
    pub const ALL: [Self; 3] = [Self::Visible, Self::Ahead, Self::Background];
}

/// What a waiting flight still needs. One that kept its slot between attempts needs only tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Tokens,
    SlotAndTokens,
}

/// A place in line: flights that come back for another attempt, then by priority, then first come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

impl Ticket {
    const ARRIVAL_BITS: u32 = 62;

    pub fn new(priority: Priority, arrival: u64) -> Self {
        Self((priority as u64 + 1) << Self::ARRIVAL_BITS | arrival)
    }

    pub fn returning(arrival: u64) -> Self {
        Self(arrival)
    }

    pub fn is_returning(self) -> bool {
        self.0 >> Self::ARRIVAL_BITS == 0
    }

    pub fn urgency(self) -> impl Ord {
        Reverse(self.0 >> Self::ARRIVAL_BITS)
    }
}

pub struct Queue {
    pub lane: LaneId,
    pub need: Need,
    pub flights: BTreeMap<Ticket, FlightId>,
    /// The tickets under which the lane's two indexes list this queue.
    pub listed_first: Option<Ticket>,
    pub listed_last: Option<Ticket>,
    /// When another lane first got a start here that this one could have used.
    pub passed_over_at: Option<Time>,
    pub stopwatch: Stopwatch,
}

impl Queue {
    pub fn new(lane: LaneId, need: Need) -> Self {
        Self {
            lane,
            need,
            flights: BTreeMap::new(),
            listed_first: None,
            listed_last: None,
            passed_over_at: None,
            stopwatch: Stopwatch::default(),
        }
    }

    pub fn starves_at(&self) -> Time {
        self.passed_over_at.map_or(Time::NEVER, |at| at + STARVATION)
    }
}
