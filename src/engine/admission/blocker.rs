//! What holds a flight back, and for how long each thing has.

use serde::Serialize;

use crate::engine::time::{Span, Time};

/// In the order in which blame falls when two held a flight back equally long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Blocker {
    Pause,
    Breaker,
    LaneSlot,
    LaneRate,
    ServiceSlot,
    ServiceRate,
    TotalSlot,
    TotalRate,
    RouteSlot,
    RouteRate,
    Quota,
    /// A count that a server gave, or a pace learned from its throttles.
    Learned,
    Reserve,
    /// The process has no part yet of a limit that it shares with others.
    Share,
}

const BLOCKERS: [Blocker; 14] = {
    use Blocker::*;
    [
        Pause,
        Breaker,
        LaneSlot,
        LaneRate,
        ServiceSlot,
        ServiceRate,
        TotalSlot,
        TotalRate,
        RouteSlot,
        RouteRate,
        Quota,
        Learned,
        Reserve,
        Share,
    ]
};

/// A blocker, and when time alone will lift it.
#[derive(Clone, Copy, Debug)]
pub struct Blocked {
    pub by: Blocker,
    pub until: Time,
}

impl Blocker {
    pub fn until(self, until: Time) -> Blocked {
        Blocked { by: self, until }
    }
}

/// Running totals of time blocked. The difference of two readings explains one flight's wait, so a queue
/// of any length needs no work per flight when its blocker changes.
#[derive(Clone, Copy, Default)]
pub struct Totals([Span; BLOCKERS.len()]);

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }

    pub fn minus(self, earlier: Self) -> Self {
        Self(std::array::from_fn(|index| Span(self.0[index].0.saturating_sub(earlier.0[index].0))))
    }

    pub fn longest(self) -> Option<Blocker> {
        BLOCKERS.into_iter().rev().max_by_key(|by| self.0[*by as usize]).filter(|by| self.0[*by as usize] > Span::ZERO)
    }
}

#[derive(Default)]
pub struct Stopwatch {
    totals: Totals,
    blocker: Option<Blocker>,
    since: Time,
}

impl Stopwatch {
    pub fn switch(&mut self, now: Time, blocker: Option<Blocker>) {
        if blocker != self.blocker {
            *self = Self { totals: self.read(now), blocker, since: now };
        }
    }

    pub fn read(&self, now: Time) -> Totals {
        let mut totals = self.totals;
        if let Some(by) = self.blocker {
            totals.0[by as usize] = totals.0[by as usize] + (now - self.since);
        }
        totals
    }
}
