//! What is kept of a success, in memory and on disk, and how that is forgotten.

use super::watch::News;
use crate::engine::cache::{Claim, Entry, Identity, Prefix};
use crate::engine::table::RecordId;
use crate::engine::value::Value;
use crate::engine::watches::Run;
use crate::engine::{Action, DiskOrder, Engine, FlightId, LaneId, ScopeChoice, StoredName, Time};

impl Engine {
    #[inline]
    pub(super) fn keep_result(&mut self, now: Time, id: FlightId, value: &Value) {
        let flight = &self.flights[id];
        let kept = flight.claim.as_ref().and_then(|claim| self.cache.store(now, claim, flight.lane, value));
        self.keep_on_disk(now, kept);
    }

    /// From now on no call joins the flight, and its outcome is not kept.
    #[inline]
    pub(super) fn give_up_claim(&mut self, id: FlightId) {
        self.flights.take_claim(id).into_iter().for_each(|claim| self.cache.give_up(claim, Some(id)));
    }

    /// `maker` is the run of a watch in which it is primed.
    pub(super) fn keep_primed(
        &mut self,
        now: Time,
        claim: &Claim,
        lane: Option<LaneId>,
        value: &Value,
        maker: Option<Run>,
    ) {
        let news = self.cache.news(claim, value);
        let kept = self.cache.store(now, claim, lane, value);
        self.keep_on_disk(now, kept);
        news.into_iter().for_each(|news| self.tell_watches(News(news, maker)));
    }

    /// For a call that persists, and finds the entry of one that did not.
    pub(super) fn persist_entry(&mut self, now: Time, record: RecordId, identity: &Identity) {
        let entry = self.cache.mark_on_disk(now, record);
        self.keep_on_disk(now, Some((self.stored_name(identity), entry)));
    }

    /// With no entry, an older one must go, or a restart would bring it back.
    #[inline]
    fn keep_on_disk(&mut self, now: Time, kept: Option<(StoredName, Option<Entry>)>) {
        match kept {
            None => {}
            Some((name, None)) => self.order(DiskOrder::Remove(name)),
            Some((name, Some(entry))) => {
                let parts = self.cache.parts_of(&entry).map(|(scope, key)| (self.scopes.name(scope), key)).collect();
                self.order(DiskOrder::Write { name, lifetime: entry.lifetime(now), value: entry.value, parts });
            }
        }
    }

    pub(super) fn stored_name(&self, identity: &Identity) -> StoredName {
        let lane = identity.lane.map(|lane| self.admission.lane(lane).name.as_bytes()).unwrap_or_default();
        StoredName {
            scope: self.scopes.name(identity.scope),
            key: identity.key.into(),
            service: identity.service.map(Box::from),
            rest: [&[identity.form][..], &(lane.len() as u32).to_le_bytes(), lane, identity.variant].concat(),
        }
    }

    /// In every scope, unless one is chosen.
    pub(in crate::engine) fn invalidate(&mut self, prefix: &[u8], choice: Option<ScopeChoice>) {
        let scope = choice.map(|choice| self.scopes.find(choice));
        if scope != Some(None) {
            self.cache
                .invalidate(prefix, scope.flatten())
                .into_iter()
                .for_each(|run| self.watches.note_invalidation(run));
        }
        if self.has_disk {
            let name = choice.map(|choice| self.scopes.name_of(choice));
            if name != Some(None) {
                self.order(DiskOrder::Invalidate { prefix: prefix.into(), scope: name.flatten() });
            }
        }
    }

    #[inline]
    pub(super) fn invalidate_each(&mut self, prefixes: &[Prefix]) {
        prefixes.iter().for_each(|prefix| self.invalidate(prefix, None));
    }

    /// What the calls that have yet to settle will invalidate.
    pub fn owed_invalidations(&self) -> impl Iterator<Item = &Prefix> {
        let terms = self.flights.calls().iter().filter_map(|(_, call)| call.caller.on_end.as_ref());
        terms.flat_map(|terms| &terms.invalidates)
    }

    pub(super) fn order(&mut self, order: DiskOrder) {
        if self.has_disk || matches!(order, DiskOrder::Erase(_)) {
            self.removals.note(&order);
            self.actions.push_back(Action::Disk(Box::new(order)));
        }
    }
}
