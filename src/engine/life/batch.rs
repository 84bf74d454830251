//! Starting the members of a batch together.
//!
//! Each id is a keyed flight of its own, so it is shared, cached and invalidated like any other. A load is one more
//! flight, which its members wait for as callers would. Priority and cancellation then need no new rules.

use crate::engine::flights::{Caller, Gathering, Plan, State};
use crate::engine::{Action, Batch, Engine, FlightId, Time, Work};

impl Engine {
    pub(super) fn gather(&mut self, now: Time, member: FlightId, batch: Batch) {
        self.gatherings.add(now, batch, self.flights[member].scope, self.flights[member].refresh(), member);
    }

    pub(in crate::engine) fn end_turn(&mut self, now: Time) {
        self.gatherings.close_with_turn().into_iter().for_each(|gathering| self.start_loads(now, gathering));
    }

    pub(in crate::engine) fn start_loads(&mut self, now: Time, gathering: Gathering) {
        // The disk answers in turn, so the last is the one to wait for.
        let is_looking = |id: &&FlightId| self.flights.table().get(**id).is_some_and(|member| member.is_looking());
        if let Some(&member) = gathering.members.iter().rfind(is_looking) {
            return self.gatherings.wait_for(member, gathering);
        }
        let Gathering { max_size, members } = gathering;
        let with_identity =
            |member| Some((&self.cache.identity(self.flights.table().get(member)?.record()?)[..], member));
        // Identities differ first in their ids, which are encoded so that their bytes sort as they do.
        let mut members: Vec<(&[u8], FlightId)> = members.into_iter().filter_map(with_identity).collect();
        members.sort_unstable();
        let members: Vec<FlightId> = members.into_iter().map(|(_, member)| member).collect();
        members.chunks(max_size).for_each(|members| self.start_load(now, members));
    }

    fn start_load(&mut self, now: Time, members: &[FlightId]) {
        let Some(first) = members.iter().map(|id| &self.flights[*id]).min_by_key(|member| member.priority) else {
            return;
        };
        let plan = Plan::of(Work::Load, first.service, first.scope, first.priority, first.refresh());
        let load = self.add_flight(&plan, None);
        for &member in members {
            let caller = Caller::plain(self.flights[member].priority);
            let call = self.flights.add_call(load, Caller { outer: Some(member), follows_outer: true, ..caller });
            self.flights.begin_attempt(now, member, 0, None);
            self.flights.enter_state(member, State::Loading(call), Time::NEVER);
            self.flights.claim_mut(member).into_iter().for_each(|claim| self.cache.note_start(claim, Some(member)));
            let lenders = self.lenders_inside(member);
            self.add_lenders(load, lenders);
            self.actions.push_back(Action::Load { load, member });
        }
        self.start(now, load, None);
    }
}
