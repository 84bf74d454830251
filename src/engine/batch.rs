//! Gathering ids into loads.
//!
//! Each id is a keyed flight of its own, so it is shared, cached and invalidated like any other. A load is one
//! more flight, which its members wait for as callers would. Priority and cancellation then need no new rules.

use std::collections::{BTreeMap, BTreeSet};

use super::Engine;
use super::action::Action;
use super::admission::NO_SERVICE;
use super::call::Caller;
use super::flight::{Plan, Policy, State, Work};
use super::table::{CallId, FlightId, ScopeId};
use super::time::{Span, Time};

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// The host's name for the batch.
    pub id: u64,
    pub max_size: usize,
    /// Zero gathers until [`Engine::end_turn`].
    pub window: Span,
}

type GatheringId = (u64, ScopeId);

struct Gathering {
    max_size: usize,
    /// With each one's arrival, since a member that was cancelled may have left its id to another flight.
    members: Vec<(FlightId, u64)>,
}

#[derive(Default)]
pub struct Gatherings {
    open: BTreeMap<GatheringId, Gathering>,
    deadlines: BTreeSet<(Time, GatheringId)>,
    ending_with_turn: Vec<GatheringId>,
}

impl Gatherings {
    pub fn next_deadline(&self) -> Time {
        self.deadlines.first().map_or(Time::NEVER, |(at, _)| *at)
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.deadlines.is_empty() && self.ending_with_turn.is_empty()
    }
}

impl Engine {
    pub(super) fn gather(&mut self, now: Time, member: FlightId, batch: Batch) {
        let flight = &mut self.flights[member];
        flight.state = State::Gathering;
        let id = (batch.id, flight.scope);
        let Gatherings { open, deadlines, ending_with_turn } = &mut self.gatherings;
        let gathering = open.entry(id).or_insert_with(|| {
            if batch.window == Span::ZERO {
                ending_with_turn.push(id);
            } else {
                deadlines.insert((now + batch.window, id));
            }
            Gathering { max_size: batch.max_size, members: Vec::new() }
        });
        gathering.members.push((member, flight.arrival));
    }

    /// The host's turn of the event loop is over.
    pub fn end_turn(&mut self, now: Time) {
        for id in std::mem::take(&mut self.gatherings.ending_with_turn) {
            self.close_gathering(now, id);
        }
    }

    pub(super) fn close_due_gatherings(&mut self, now: Time) {
        while self.gatherings.next_deadline() <= now
            && let Some((_, id)) = self.gatherings.deadlines.pop_first()
        {
            self.close_gathering(now, id);
        }
    }

    fn close_gathering(&mut self, now: Time, id: GatheringId) {
        let Some(Gathering { max_size, members }) = self.gatherings.open.remove(&id) else { return };
        let still_gathering = |(member, arrival)| {
            let flight = self.flights.get(member).filter(|flight| flight.arrival == arrival)?;
            Some((self.cache.identity(flight.record?), member))
        };
        // Identities differ first in their ids, which are encoded so that their bytes sort as they do.
        let mut members: Vec<(&[u8], FlightId)> = members.into_iter().filter_map(still_gathering).collect();
        members.sort_unstable();
        let members: Vec<FlightId> = members.into_iter().map(|(_, member)| member).collect();
        for members in members.chunks(max_size) {
            self.start_load(now, id.1, members);
        }
    }

    fn start_load(&mut self, now: Time, scope: ScopeId, members: &[FlightId]) {
        let Some(priority) = members.iter().map(|member| self.flights[*member].priority).min() else { return };
        let (work, policy) = (Work::Operation, Policy::default());
        let load = self.add_flight(&Plan {
            work,
            policy,
            lane: None,
            service: NO_SERVICE,
            scope,
            priority,
            is_in_refresh: false,
        });
        for &member in members {
            let call = self.add_call(load, self.flights[member].priority);
            self.calls[call].caller = Caller::Member(member);
            self.calls[call].follows_caller = true;
            self.mark_started(member);
            self.flights[member].state = State::Loading(call);
            self.flights[member].sends = 1;
            self.actions.push_back(Action::Load { load, member });
        }
        self.start(now, load);
    }

    /// The member's call on its load is over. Unless it was cancelled, the host now settles it.
    pub(super) fn end_loading(&mut self, member: FlightId, call: CallId) {
        if self.flights.get(member).is_some_and(|flight| flight.state == State::Loading(call)) {
            self.flights[member].state = State::Running;
        }
    }
}
