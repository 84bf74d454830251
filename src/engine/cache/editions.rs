//! Tells one value of a key from the next, for watches.

use super::{Cache, Claim, Entry, IdentityBytes, Reading};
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
}

impl Claim {
    pub fn version(&self) -> Version {
        self.extras.as_ref().and_then(|extras| extras.confirms).unwrap_or(self.start)
    }

    pub fn edition(&self, value: &Value) -> Edition {
        Edition { version: self.version(), value: value.clone(), reading: self.reading() }
    }
}

impl Cache {
    /// Of the entry, however old.
    pub fn edition_of(&mut self, now: Time, identity: &[u8]) -> Option<Edition> {
        let Entry { version, value, reading, .. } = self.entry(now, *self.by_identity.get(identity)?)?.clone();
        Some(Edition { version, value, reading })
    }

    /// The server has said that the entry is still good.
    pub fn confirm(&mut self, now: Time, claim: &mut Claim) {
        claim.extras.get_or_insert_default().confirms = Some(self.entry(now, claim.record).map_or(0, |it| it.version));
    }

    /// For a success that is about to be stored. It is no news if it was overtaken, or leaves an older entry standing.
    pub fn news(&mut self, now: Time, claim: &Claim, value: &Value) -> Option<(IdentityBytes, Edition)> {
        let is_news = claim.start > self.records[claim.record].floor
            && (claim.replaces_entry || claim.retention.keeps_successes() || self.entry(now, claim.record).is_none());
        is_news.then(|| (self.records[claim.record].identity.clone(), claim.edition(value)))
    }
}
