//! Numbered invalidations. The index cannot be searched by prefix, since its keys are digests. So each read checks
//! its entry's keys against these, until upkeep has checked every entry and retires them.

use std::collections::{BTreeSet, HashMap};

use super::crypto::ScopeId;
use super::entry::Source;
use super::fields::{Reader, Writer};

const BOOKKEEPING_BYTES: u64 = 80;

#[derive(Default)]
pub struct Tombstones {
    /// The highest number of each prefix, for one scope or for all.
    numbers: HashMap<Option<ScopeId>, HashMap<Box<[u8]>, i64>>,
    /// A key needs looking up only at these lengths.
    lengths: BTreeSet<usize>,
    bytes: u64,
}

impl Tombstones {
    /// The number of a prefix must not go down.
    pub fn add(&mut self, scope: Option<ScopeId>, prefix: Box<[u8]>, number: i64) {
        self.bytes += prefix.len() as u64 + BOOKKEEPING_BYTES;
        self.lengths.insert(prefix.len());
        self.numbers.entry(scope).or_default().insert(prefix, number);
    }

    pub fn retire(&mut self, up_to: i64) {
        for (scope, numbers) in std::mem::take(self).numbers {
            for (prefix, number) in numbers.into_iter().filter(|&(_, number)| number > up_to) {
                self.add(scope, prefix, number);
            }
        }
    }

    /// About what they take on disk, where a repeated prefix takes room again.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    pub fn scopes(&self) -> impl Iterator<Item = Option<ScopeId>> {
        self.numbers.keys().copied()
    }

    /// Whether one with a number above `after` covers any of the sources.
    pub fn cover(&self, sources: &[Source], after: i64) -> bool {
        sources.iter().any(|Source { life, part }| {
            [None, Some(life.scope)].iter().filter_map(|scope| self.numbers.get(scope)).any(|numbers| {
                let mut prefixes = self.lengths.range(..=part.key.len()).map(|&length| &part.key[..length]);
                prefixes.any(|prefix| numbers.get(prefix).is_some_and(|&number| number > after))
            })
        })
    }

    /// Leaves out the numbers: what is written together gets one number.
    pub fn encode(&self) -> Vec<u8> {
        let mut fields = Writer::default();
        for (scope, numbers) in &self.numbers {
            for prefix in numbers.keys() {
                fields.bytes(scope.as_ref().map_or(&[], |scope| &scope.0)).bytes(prefix);
            }
        }
        fields.0
    }

    pub fn add_encoded(&mut self, encoded: &[u8], number: i64) -> Option<()> {
        let mut fields = Reader(encoded);
        while !fields.is_empty() {
            let scope = fields.bytes()?.try_into().ok().map(ScopeId);
            self.add(scope, fields.bytes()?.into(), number);
        }
        Some(())
    }
}
