//! How outcomes get into the cache: from a flight, or from the disk.

use super::{Cache, Claim, Cooldown, Entry};
use crate::engine::stored::{Lifetime, StoredName};
use crate::engine::table::{LaneId, RecordId};
use crate::engine::time::{Span, Time};
use crate::engine::value::{Value, ValueId};

impl Cache {
    /// Keeps a success, if any caller asked for that. If the disk must follow, gives the name and what it is to hold.
    pub fn store(
        &mut self,
        now: Time,
        claim: &Claim,
        lane: Option<LaneId>,
        value: &Value,
    ) -> Option<(StoredName, Option<Entry>)> {
        let (id, retention) = (claim.record, claim.retention);
        if claim.start <= self.records[id].floor || !(claim.replaces_entry || retention.keeps_successes()) {
            return None;
        }
        (self.records[id].floor, self.records[id].awaits_disk) = (claim.start, false);
        self.drop_cooldown(id);
        let lifetime = match retention.keeps_successes() {
            true => Some(Lifetime { age: Span::ZERO, ttl: retention.ttl, stale: retention.stale }),
            false => self.entry(now, id).map(|old| Lifetime { age: Span::ZERO, ..old.lifetime }),
        };
        let (reading, is_on_disk, version) = (claim.reading(), claim.persists(), claim.version());
        let entry = lifetime.map(|lifetime| Entry {
            value: value.clone(),
            reading,
            is_on_disk,
            version,
            arrived_at: now,
            lifetime,
        });
        let for_disk = claim.stored_name().map(|name| (name.clone(), entry.clone().filter(|_| is_on_disk)));
        self.records[id].held = None;
        entry.into_iter().for_each(|entry| self.replace(now, id, lane, entry));
        for_disk
    }

    /// From now on an invalidation or a newer value makes worthless what the disk will say.
    pub fn note_look(&mut self, id: RecordId) {
        self.records[id].awaits_disk = true;
        self.index.add(id, &mut self.records[id]);
    }

    /// Takes what the disk had, unless it has been outdated since the look began.
    pub fn restore(&mut self, now: Time, id: RecordId, lane: Option<LaneId>, entry: Entry) {
        if std::mem::take(&mut self.records[id].awaits_disk) && now < entry.expires_at() {
            self.records[id].held = Some(Box::new(entry.clone()));
            self.replace(now, id, lane, entry);
        }
    }

    /// Gives the entry.
    pub fn mark_on_disk(&mut self, now: Time, id: RecordId) -> Option<Entry> {
        self.entries.get(now, self.records[id].entry?).map(|entry| (entry.is_on_disk = true, entry.clone()).1)
    }

    fn replace(&mut self, now: Time, id: RecordId, lane: Option<LaneId>, entry: Entry) {
        self.take_entry(id);
        self.put(now, id, lane.map_or(0, |lane| lane.0 + 1), entry.value.bytes, entry);
    }

    fn put(&mut self, now: Time, id: RecordId, group: u32, value_bytes: usize, entry: Entry) {
        let value = entry.value.id.0 as usize;
        if self.by_value.len() <= value {
            self.by_value.resize(value + 1, None);
        }
        self.by_value[value] = Some(id);
        let own_bytes =
            self.records[id].identity.len() + entry.reading.as_ref().map_or(0, |it| self.readings.bytes(it));
        let expires_at = entry.expires_at();
        self.records[id].entry = self.entries.put(id, group, entry, value_bytes.saturating_add(own_bytes), expires_at);
        self.forget_if_unused(id);
        self.evict(now);
    }

    /// The value now takes that much memory. Nothing happens unless it is an entry's.
    pub fn resize(&mut self, now: Time, value: ValueId, bytes: usize) {
        let id = self.by_value.get(value.0 as usize).copied().flatten().filter(|id| self.records.get(*id).is_some());
        if let Some(id) = id.filter(|id| self.entry(now, *id).is_some_and(|entry| entry.value.id == value))
            && let Some((entry, group)) = self.take_entry(id)
        {
            self.put(now, id, group, bytes, entry);
        }
    }

    /// Keeps a failure for that long.
    pub fn cool_down(&mut self, now: Time, claim: &Claim, cooldown: Cooldown, duration: Span) {
        let (id, record) = (claim.record, &self.records[claim.record]);
        if claim.start > record.floor {
            let bytes = cooldown.error.bytes.saturating_add(record.identity.len());
            self.drop_cooldown(id);
            self.records[id].cooldown = self.cooldowns.put(id, 0, cooldown, bytes, now + duration);
            self.evict(now);
        }
    }
}
