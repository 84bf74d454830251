//! The order in which the flights of one lane start.

use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Visible,
    Ahead,
    Background,
}

impl Priority {
    pub const ALL: [Self; 3] = [Self::Visible, Self::Ahead, Self::Background];
}

/// Flights that come back for another attempt go first; then by priority; then first come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

impl Ticket {
    const ARRIVAL_BITS: u32 = 62;

    pub fn new(priority: Priority, arrival: u64) -> Self {
        Self((priority as u64 + 1) << Self::ARRIVAL_BITS | arrival)
    }

    /// Of a flight that has yet to be made, and so comes after all others.
    pub fn newest(priority: Priority) -> Self {
        Self::new(priority, (1 << Self::ARRIVAL_BITS) - 1)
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
