//! The ids that are being gathered into loads.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::table::{FlightId, ScopeId};
use crate::engine::time::{Span, Time};

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// The host's name for the batch.
    pub id: u64,
    pub max_size: usize,
    /// Zero gathers until the end of the host's turn.
    pub window: Span,
}

/// A batch, a scope, and the refresh that asks for the members, if one does.
type GatheringId = (u64, ScopeId, Option<FlightId>);

pub struct Gathering {
    pub max_size: usize,
    /// Some may have been cancelled since.
    pub members: Vec<FlightId>,
}

#[derive(Default)]
pub struct Gatherings {
    open: BTreeMap<GatheringId, Gathering>,
    deadlines: BTreeSet<(Time, GatheringId)>,
    ending_with_turn: Vec<GatheringId>,
    /// Closed ones, each under a member that is still looking on disk.
    waiting: BTreeMap<FlightId, Gathering>,
    /// Those whose member has stopped looking.
    released: Vec<Gathering>,
}

impl Gatherings {
    pub fn add(&mut self, now: Time, batch: Batch, scope: ScopeId, refresh: Option<FlightId>, member: FlightId) {
        let id = (batch.id, scope, refresh);
        let gathering = self.open.entry(id).or_insert_with(|| {
            if batch.window == Span::ZERO {
                self.ending_with_turn.push(id);
            } else {
                self.deadlines.insert((now + batch.window, id));
            }
            Gathering { max_size: batch.max_size, members: Vec::new() }
        });
        gathering.members.push(member);
    }

    pub fn next_deadline(&self) -> Time {
        if self.released.is_empty() { self.deadlines.first().map_or(Time::NEVER, |(at, _)| *at) } else { Time::ZERO }
    }

    /// So that the ids which the disk lacks are loaded together.
    pub fn wait_for(&mut self, member: FlightId, gathering: Gathering) {
        self.waiting.insert(member, gathering);
    }

    pub fn release(&mut self, member: FlightId) {
        self.released.extend(self.waiting.remove(&member));
    }

    pub fn close_due(&mut self, now: Time) -> Vec<Gathering> {
        let due = std::iter::from_fn(|| {
            self.deadlines.first().filter(|(at, _)| *at <= now).copied().and_then(|_| self.deadlines.pop_first())
        });
        self.released.drain(..).chain(due.filter_map(|(_, id)| self.open.remove(&id))).collect()
    }

    pub fn close_with_turn(&mut self) -> Vec<Gathering> {
        self.ending_with_turn.drain(..).filter_map(|id| self.open.remove(&id)).collect()
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        let are_all_closed = self.open.is_empty() && self.deadlines.is_empty() && self.ending_with_turn.is_empty();
        are_all_closed && self.waiting.is_empty() && self.released.is_empty()
    }
}
