//! The last few things that the disk was told to forget.
//!
//! Nobody knows which keys a stored composite read until the disk answers, so only then can it be told whether one of
//! them went meanwhile.

use std::collections::VecDeque;

use super::stored::{DiskOrder, ScopeName, StoredPart};

/// Bounds the work for each part of a composite.
const REMOVALS_KEPT: usize = 256;

struct Removal {
    prefix: Box<[u8]>,
    /// With none, in all.
    scope: Option<ScopeName>,
}

#[derive(Default)]
pub struct Removals {
    latest: VecDeque<Removal>,
    count: u64,
}

impl Removals {
    pub fn note(&mut self, order: &DiskOrder) {
        let (prefix, scope) = match order {
            DiskOrder::Invalidate { prefix, scope } => (prefix.clone(), scope.clone()),
            DiskOrder::Erase(scope) => (Box::default(), Some(scope.clone())),
            // Only the disk knows whom that erases.
            DiskOrder::SetLogin(_) => (Box::default(), None),
            _ => return,
        };
        if self.latest.len() == REMOVALS_KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(Removal { prefix, scope });
        self.count += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether one of the parts may have gone since there were that many.
    pub fn may_cover(&self, since: u64, parts: &[StoredPart]) -> bool {
        let later = (self.count - since) as usize;
        parts.iter().any(|(of, key)| {
            let covers = |it: &Removal| key.starts_with(&it.prefix) && it.scope.as_ref().is_none_or(|it| it == of);
            later > self.latest.len() || self.latest.iter().rev().take(later).any(covers)
        })
    }
}
