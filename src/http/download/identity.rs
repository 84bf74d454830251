//! Says which later download may continue a partial file, without showing whose it is or of what.

use aws_lc_rs::digest::{Context, SHA256};
use url::Url;

pub type Digest = [u8; 32];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity(pub(super) Digest);

impl Identity {
    /// There is a `key` only for a call that matches by key.
    pub fn of(scope: &[u8], key: Option<&[u8]>, url: &Url) -> Self {
        Self(match key {
            Some(key) => digest_of(&[b"key", scope, key]),
            None => digest_of(&[b"url", scope, url.as_str().as_bytes()]),
        })
    }
}

/// Each part follows its length, so that two cannot run into each other.
pub fn digest_of(parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_le_bytes());
        context.update(part);
    }
    let mut digest = Digest::default();
    digest.copy_from_slice(context.finish().as_ref());
    digest
}
