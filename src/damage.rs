//! Damaged input, for the property tests of parsers. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make those a long check.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Up to three edits. Each cuts a few bytes and puts others there.
#[derive(Clone, Debug)]
pub struct Damage(Vec<(Index, usize, Vec<u8>)>);

impl Damage {
    pub fn any() -> impl Strategy<Value = Self> {
        const SIGNS: &[u8] = b"0123456789-+.,:;=/*\"\\[]{} eEZ\0\x01";
        let numbers = [0, 1, 1 << 53, i64::MAX as u64, 1 << 63, u64::MAX];
        let junk = prop_oneof![
            4 => prop::collection::vec(select(SIGNS), 0..3),
            2 => prop::collection::vec(any::<u8>(), 0..3),
            1 => select(numbers.map(|number| number.to_string().into_bytes()).to_vec()),
            1 => select(numbers.map(|number| number.to_le_bytes().to_vec()).to_vec()),
            1 => Just("é".into()),
        ];
        // Most edits keep the length, so that what follows them is still read.
        let edit = (any::<Index>(), prop::option::weighted(0.4, 0..9usize), junk);
        prop::collection::vec(edit.prop_map(|(at, cut, junk)| (at, cut.unwrap_or(junk.len()), junk)), 0..4)
            .prop_map(Self)
    }

    pub fn to_bytes(&self, whole: &[u8]) -> Vec<u8> {
        let mut bytes = whole.to_vec();
        for (at, cut, junk) in &self.0 {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + cut), junk.iter().copied());
        }
        bytes
    }

    pub fn to_text(&self, whole: &str) -> String {
        String::from_utf8_lossy(&self.to_bytes(whole.as_bytes())).into()
    }
}
