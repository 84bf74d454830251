//! All that one start takes, at one instant.

use smallvec::SmallVec;

use super::blocker::Blocker;
use super::budget::{Budgets, Charge};
use super::lane::Standing;
use crate::engine::time::Time;

/// Where a flight's slots are to come from. Of two ways that are open to it, it takes the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slots {
    /// It kept them from its last attempt.
    Kept,
    /// It waits for free ones. Only these flights take up room in a queue.
    Free,
    /// From an operation that is waiting for it.
    Borrowed,
}

#[derive(Clone, Debug)]
pub struct Needs {
    pub(super) standing: Standing,
    pub(super) slots: Slots,
    /// From the widest budget, which is the lane's, to the narrowest.
    pub(super) charges: SmallVec<[Charge; 4]>,
}

impl Needs {
    pub(super) fn with_slots_kept(&self) -> Self {
        let charges = self.charges.iter().map(|charge| Charge { needs_slot: false, ..*charge }).collect();
        Self { standing: self.standing, slots: Slots::Kept, charges }
    }

    /// The first thing that is missing; but a pause is named before all else.
    #[inline]
    pub(super) fn blocker(&self, now: Time, budgets: &Budgets) -> Option<Blocker> {
        let mut first = None;
        for charge in &self.charges {
            match budgets[charge.budget].blocked(now, *charge, self.standing.yields) {
                Some(blocked) if blocked.by == Blocker::Pause => return Some(Blocker::Pause),
                blocked => first = first.or(blocked),
            }
        }
        first.map(|blocked| blocked.by)
    }
}
