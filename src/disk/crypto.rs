//! Keys, keyed digests and sealing. A folder with no key uses an empty one, so that there is one way to read and write.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{hkdf, hmac, rand};

use super::problem::Result;

/// What sealing adds: the authentication tag, then the nonce.
pub const SEAL_BYTES: usize = 16 + NONCE_LEN;

pub type Digest = [u8; 16];

/// Stands for a scope in every file and file name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeId(pub Digest);

pub struct Keys {
    host_key: Option<[u8; 32]>,
    digests: hmac::Key,
}

impl Keys {
    pub fn new(host_key: Option<[u8; 32]>) -> Self {
        Self { host_key, digests: hmac::Key::new(hmac::HMAC_SHA256, &derive(host_key.as_ref(), "digests", &[])) }
    }

    pub fn digest(&self, purpose: &str, fields: &[&[u8]]) -> Digest {
        let mut context = hmac::Context::with_key(&self.digests);
        for field in [purpose.as_bytes()].iter().chain(fields) {
            context.update(&(field.len() as u64).to_le_bytes());
            context.update(field);
        }
        let digest = context.sign();
        std::array::from_fn(|at| digest.as_ref()[at])
    }

    pub fn scope_id(&self, scope: &[u8]) -> ScopeId {
        ScopeId(self.digest("scope", &[scope]))
    }

    /// A cipher that needs both the host's key and `secret`.
    pub fn cipher(&self, purpose: &str, secret: &[u8]) -> Cipher {
        let key = UnboundKey::new(&AES_256_GCM, &derive(self.host_key.as_ref(), purpose, secret));
        Cipher(LessSafeKey::new(key.expect("AES-256 takes 32 bytes")))
    }
}

fn derive(host_key: Option<&[u8; 32]>, purpose: &str, secret: &[u8]) -> [u8; 32] {
    let material = [host_key.map_or(&[][..], |key| key), secret].concat();
    let mut key = [0; 32];
    hkdf::Salt::new(hkdf::HKDF_SHA256, b"arkme-cache 1")
        .extract(&material)
        .expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256)
        .and_then(|output| output.fill(&mut key))
        .expect("HKDF-SHA-256 gives 32 bytes");
    key
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes)?;
    Ok(bytes)
}

pub struct Cipher(LessSafeKey);

impl Cipher {
    /// The result opens only with the same `bound_to`.
    pub fn seal(&self, bound_to: &[u8], mut data: Vec<u8>) -> Result<Vec<u8>> {
        let nonce = random()?;
        self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(bound_to), &mut data)?;
        data.extend(nonce);
        Ok(data)
    }

    pub fn open(&self, bound_to: &[u8], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (data, nonce) = sealed.split_last_chunk_mut()?;
        let length = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(bound_to), data).ok()?.len();
        sealed.truncate(length);
        Some(sealed)
    }
}
