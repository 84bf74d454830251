//! Forgetting keys, and keeping out answers that were already on their way.

use super::Engine;
use super::table::RecordId;

/// The first bytes of the keys to forget.
pub type Prefix = Box<[u8]>;

impl Engine {
    /// In every scope, unless one is named.
    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<&[u8]>) {
        let scope = match scope.map(|name| self.scopes.find(name)) {
            Some(None) => return,
            found => found.flatten(),
        };
        let covered = self.cache.with_prefix(prefix, scope);
        self.invalidate_records(covered);
    }

    pub(super) fn invalidate_all(&mut self, prefixes: &[Prefix]) {
        prefixes.iter().for_each(|prefix| self.invalidate(prefix, None));
    }

    pub(super) fn invalidate_records(&mut self, records: Vec<RecordId>) {
        for record in records {
            self.cache.invalidate(record, self.first_starts, |flight| self.flights[flight].has_started());
        }
    }
}
