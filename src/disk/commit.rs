//! Moves pending changes into an open write transaction.

use std::time::Instant;

use super::crypto::Keys;
use super::entry::{EntryKeys, Label};
use super::index::Index;
use super::pending::{Draft, Pending};
use super::problem::Result;
use super::rows::NewRow;
use super::scopes::Scopes;
use super::upkeep::Budget;

/// Writes every invalidation and use, and the oldest changes until time runs out. Gives the number of those changes.
pub fn write_pending(
    pending: &mut Pending,
    index: &mut Index,
    scopes: &mut Scopes,
    keys: &Keys,
    budget: Budget,
    until: Instant,
) -> Result<usize> {
    // A folder that is over its bound must not grow. Shrinking it is left to upkeep.
    let allowed_bytes = index.rows().used_bytes()?.max(budget.entry_bytes);
    pending.drop_invalidated_drafts();
    if !pending.invalidations().is_empty() {
        index.append_invalidations(pending.invalidations())?;
    }
    let mut rows = index.rows();
    for &(row, used_us) in pending.uses() {
        rows.mark_used(row, used_us)?;
    }
    let mut written = 0;
    for (id, change) in pending.changes() {
        rows.remove(id)?;
        let fits = |draft: &&Draft| draft.size_on_disk() <= budget.entry_bytes;
        if let Some(draft) = change.draft.as_ref().filter(fits)
            && let Some(keys) = EntryKeys::gather(&draft.sources, scopes, keys)?
        {
            let label = Label::seal(id, rows.ledger.last_invalidation, &draft.sources, &keys.own)?;
            let payload = keys.seal_payload(&label, &draft.meta, &draft.body)?;
            let (used_us, expires_us) = (draft.used_us, draft.expires_us);
            rows.insert(NewRow { id, life: keys.own.life, used_us, expires_us, label: &label, payload })?;
            while rows.used_bytes()? > allowed_bytes && rows.evict()? {}
        }
        written += 1;
        if Instant::now() >= until {
            break;
        }
    }
    Ok(written)
}
