use std::sync::{Arc, LazyLock};

use http::header;
use proptest::prelude::*;

use super::identity::Identity;
use super::ledger::{Ledger, STRETCH_BYTES};
use super::open_file::OpenFile;
use crate::damage::{Damage, seeded};
use crate::http::resume::Validator;

const STRETCH: usize = STRETCH_BYTES as usize;
static BODY: LazyLock<Vec<u8>> = LazyLock::new(|| (0..STRETCH + 100).map(|at| (at % 251) as u8).collect());

fn file_of(bytes: &[u8]) -> Arc<OpenFile> {
    let file = OpenFile::new(tempfile::tempfile().unwrap()).unwrap();
    file.write_at(0, bytes).unwrap();
    Arc::new(file)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_record_confirms_only_true_bytes_under_the_true_validator(
        written in prop_oneof![50 => 0..100usize, 1 => STRETCH - 2..STRETCH + 100],
        missing in prop::option::of(0..3u64),
        name in prop::sample::select(vec![header::ETAG, header::LAST_MODIFIED]),
        resource in 1..3u8,
        (to_record, to_partial) in (Damage::any(), prop::option::weighted(0.2, Damage::any())),
    ) {
        let (identity, own_resource, body) = (Identity([9; 32]), [1; 32], &BODY[..written]);
        let length = missing.map(|missing| written as u64 + missing);
        let validator = Validator { resource: [resource; 32], name, value: "\"1\"".parse().unwrap(), length };
        let file = file_of(&[]);
        Ledger::begin(file.clone(), identity, &validator, &own_resource).unwrap().add(body).unwrap();
        let mut record = vec![0; file.with(|file| file.metadata()).unwrap().len() as usize];
        file.read_at(0, &mut record).unwrap();

        let (damaged, partial) = (to_record.to_bytes(&record), to_partial.map_or(body.into(), |it| it.to_bytes(body)));
        let mut covered = 0;
        if let Some((mut ledger, found)) = Ledger::open(file_of(&damaged), identity, &own_resource) {
            covered = ledger.confirm(&file_of(&partial), || true).unwrap() as usize;
            let facts = |it: Validator| (it.resource, it.name, it.value, it.length);
            prop_assert!(covered == 0 || facts(found) == facts(validator));
        }
        let most = if missing == Some(0) { written.saturating_sub(1) } else { written };
        prop_assert!(covered <= most && partial[..covered] == body[..covered]);
        prop_assert!(covered == most || damaged != record || partial != body);
    }
}
