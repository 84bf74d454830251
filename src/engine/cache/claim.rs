//! A flight's right to store its outcome under a key.

use super::editions::Version;
use super::entry::Retention;
use super::readings::Reading;
use crate::engine::stored::StoredName;
use crate::engine::table::RecordId;
use crate::engine::time::Span;

/// It keeps the record until it goes to [`super::Cache::give_up`].
#[must_use]
pub struct Claim {
    pub(super) record: RecordId,
    pub(super) retention: Retention,
    pub(super) replaces_entry: bool,
    /// The number of its flight's first start; 0 until then.
    pub(super) start: u64,
    pub(super) extras: Option<Box<Extras>>,
}

/// What few claims need.
#[derive(Default)]
pub(super) struct Extras {
    pub name: Option<StoredName>,
    pub persists: bool,
    pub reading: Option<Reading>,
    /// After a 304.
    pub confirms: Option<Version>,
}

impl Claim {
    pub fn record(&self) -> RecordId {
        self.record
    }

    pub fn cooldown(&self) -> Span {
        self.retention.cooldown
    }

    /// The outcome is kept for the longest that any of the flight's callers asks.
    pub fn extend(&mut self, retention: Retention, replaces_entry: bool) {
        self.retention.extend(retention);
        self.replaces_entry |= replaces_entry;
    }

    /// Its success is to replace what the disk has under that name, and to be stored there if any caller persists.
    pub fn reach_disk(&mut self, name: StoredName, persists: bool) {
        let extras = self.extras.get_or_insert_default();
        (extras.name, extras.persists) = (Some(name), extras.persists || persists);
    }

    pub fn stored_name(&self) -> Option<&StoredName> {
        self.extras.as_ref()?.name.as_ref()
    }

    pub(super) fn persists(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.persists)
    }

    pub fn reading(&self) -> Option<Reading> {
        self.extras.as_ref()?.reading.clone()
    }
}
