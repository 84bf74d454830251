//! Anyone can seal for a folder with no key, so what is inside a seal is damaged here too.

use std::rc::Rc;

use proptest::prelude::*;

use crate::damage::{Damage, seeded};
use crate::disk::Part;
use crate::disk::crypto::{Keys, ScopeId};
use crate::disk::entry::{EntryId, EntryKeys, Label, Source};
use crate::disk::scopes::{Life, ScopeKey};
use crate::disk::tombstones::Tombstones;

const ID: EntryId = EntryId([1; 32]);

thread_local! {
    static KEY: Rc<ScopeKey> = Rc::new(ScopeKey {
        life: Life { scope: ID.scope(), id: 1 },
        secret: [2; 32],
        cipher: Keys::new(None).cipher("entries", &[2; 32]),
    });
}

fn bytes() -> impl Strategy<Value = Vec<u8>> + Clone {
    prop::collection::vec(any::<u8>(), 0..12)
}

fn source(scope: u8, id: i64, key: &[u8]) -> Source {
    Source { life: Life { scope: ScopeId([scope; 16]), id }, part: Part { scope: [scope].into(), key: key.into() } }
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn a_label_opens_only_as_what_its_bytes_say(
        after: i64,
        sources in prop::collection::vec((any::<u8>(), any::<i64>(), bytes()), 0..3),
        damage in Damage::any(),
    ) {
        let key = KEY.with(Rc::clone);
        let sources: Vec<_> = sources.iter().map(|(scope, id, key)| source(*scope, *id, key)).collect();
        let sealed = Label::seal(ID, after, &sources, &key).unwrap();
        let damaged = damage.to_bytes(&sealed);
        prop_assert_eq!(Label::open(ID, &damaged, &key).is_some(), damaged == sealed);

        let contents = damage.to_bytes(&key.cipher.open(&ID.0, sealed).unwrap());
        if let Some(label) = Label::open(ID, &key.cipher.seal(&ID.0, contents.clone()).unwrap(), &key) {
            let again = Label::seal(ID, label.after, &label.sources, &key).unwrap();
            prop_assert_eq!(key.cipher.open(&ID.0, again), Some(contents));
        }
    }

    #[test]
    fn a_payload_opens_only_as_what_its_bytes_say(meta in bytes(), body in bytes(), damage in Damage::any()) {
        let keys = EntryKeys::of_one(KEY.with(Rc::clone));
        let open = |sealed| keys.open_payload(b"label", sealed, Vec::new()).ok().map(|it| (it.meta, it.body));
        let sealed = keys.seal_payload(b"label", &meta, &body).unwrap();
        let damaged = damage.to_bytes(&sealed);
        prop_assert_eq!(open(damaged.clone()), (damaged == sealed).then_some((meta, body)));

        let cipher = &keys.own.cipher;
        let contents = damage.to_bytes(&cipher.open(b"label", sealed).unwrap());
        if let Some((meta, body)) = open(cipher.seal(b"label", contents.clone()).unwrap()) {
            prop_assert_eq!(cipher.open(b"label", keys.seal_payload(b"label", &meta, &body).unwrap()), Some(contents));
        }
    }

    #[test]
    fn stored_invalidations_cover_the_same_keys_and_damage_cannot_inflate_them(
        prefixes in prop::collection::vec((prop::option::of(0..2u8), prop::collection::vec(0..2u8, 0..4)), 0..4),
        key in prop::collection::vec(0..2u8, 0..5),
        damage in Damage::any(),
    ) {
        let (mut written, mut read, mut damaged) = <(Tombstones, Tombstones, Tombstones)>::default();
        for (scope, prefix) in &prefixes {
            written.add(scope.map(|scope| ScopeId([scope; 16])), prefix[..].into(), 1);
        }
        prop_assert!(read.add_encoded(&written.encode(), 1).is_some());
        let is_covered = prefixes.iter().any(|(scope, prefix)| *scope != Some(1) && key.starts_with(prefix));
        prop_assert_eq!(read.cover(&[source(0, 1, &key)], 0), is_covered);

        let bytes = damage.to_bytes(&written.encode());
        damaged.add_encoded(&bytes, 1);
        prop_assert!(damaged.encode().len() <= bytes.len());
    }
}
