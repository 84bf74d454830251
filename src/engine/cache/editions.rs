//! Tells one value of a key from the next, for watches.

use super::{Cache, Claim, Entry, IdentityBytes, Reading, Survey};
use crate::engine::table::RecordId;
use crate::engine::time::Time;
use crate::engine::value::Value;

/// The number of the start that brought a value; 0 for one from the disk. A 304 keeps the version that it confirms.
pub type Version = u64;

#[derive(Clone)]
pub struct Edition {
    pub version: Version,
    pub value: Value,
    /// For a composite.
    pub reading: Option<Reading>,
    /// Whether it was past its `ttl` when it was given out.
    pub is_stale: bool,
}

impl Claim {
    pub fn version(&self) -> Version {
        self.extras.as_ref().and_then(|extras| extras.confirms).unwrap_or(self.start)
    }

    pub fn edition(&self, value: &Value) -> Edition {
        Edition { version: self.version(), value: value.clone(), reading: self.reading(), is_stale: false }
    }
}

impl Cache {
    /// Of the entry, however old. This is no use of it.
    pub fn edition_of(&self, now: Time, identity: &[u8]) -> Option<Edition> {
        let Entry { version, value, reading, .. } = self.peek(now, identity)?.clone();
        Some(Edition { version, value, reading, is_stale: false })
    }

    fn peek(&self, now: Time, identity: &[u8]) -> Option<&Entry> {
        let record = &self.records[*self.by_identity.get(identity)?];
        let entry = record.entry.map(|spot| self.entries.peek(spot)).or(record.held.as_deref());
        entry.filter(|entry| now < entry.expires_at())
    }

    /// What a composite that is cooling down had read.
    pub fn failed_reading(&mut self, now: Time, id: RecordId) -> Option<Reading> {
        self.records.get(id)?;
        self.cooldown(now, id)?.reading.clone()
    }

    /// The server has said that the entry is still good.
    pub fn confirm(&mut self, now: Time, claim: &mut Claim) {
        claim.extras.get_or_insert_default().confirms = Some(self.entry(now, claim.record).map_or(0, |it| it.version));
    }

    /// For a success that is about to be stored. It is no news if it has been overtaken or invalidated.
    pub fn news(&self, claim: &Claim, value: &Value) -> Option<(IdentityBytes, Edition)> {
        let record = &self.records[claim.record];
        (claim.start > record.floor).then(|| (record.identity.clone(), claim.edition(value)))
    }

    /// Whether the composite got an older value of some part than its entry has, or than `known` says there is.
    pub fn is_outdated(
        &self,
        now: Time,
        reading: &Reading,
        survey: &mut Survey,
        known: impl Fn(&[u8]) -> Option<Version>,
    ) -> bool {
        let newest = |part: &[u8]| known(part).max(self.peek(now, part).map(|entry| entry.version));
        self.readings.has_older(reading, survey, newest)
    }

    /// What it and its inner composites got, less that of the composites which the survey has followed.
    pub fn unfollowed_parts(&self, reading: &Reading, survey: &mut Survey) -> Vec<(IdentityBytes, Version)> {
        self.readings.follow(reading, survey)
    }
}
