//! One entry as it is stored: a label that says what it depends on, and a payload. They are sealed apart, so that
//! upkeep can judge an entry without reading its body.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use super::crypto::{Cipher, Keys, SEAL_BYTES, ScopeId};
use super::fields::{Reader, Writer};
use super::problem::{Problem, Result};
use super::scopes::{Life, ScopeKey, Scopes};
use super::{Name, Part, Record};

/// The scope's id, then a digest of the whole name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId(pub [u8; 32]);

impl EntryId {
    pub fn new(keys: &Keys, name: &Name) -> Self {
        let halves = [keys.scope_id(&name.scope).0, keys.digest("entry", &[&name.scope, &name.key, &name.rest])];
        Self(std::array::from_fn(|at| halves.as_flattened()[at]))
    }

    pub fn scope(&self) -> ScopeId {
        ScopeId(std::array::from_fn(|at| self.0[at]))
    }
}

/// A key whose invalidation, or whose scope's erasure, ends the entry.
pub struct Source {
    pub life: Life,
    pub part: Part,
}

pub struct Label {
    /// The number of the last invalidation before the entry. Only later ones cover it.
    pub after: i64,
    /// The entry's own key, then its parts.
    pub sources: Vec<Source>,
}

impl Label {
    /// Bound to the entry's id, so it does not open under another name.
    pub fn seal(id: EntryId, after: i64, sources: &[Source], key: &ScopeKey) -> Result<Vec<u8>> {
        let mut fields = Writer::default();
        fields.number(after);
        for Source { life, part } in sources {
            life.write(&mut fields).bytes(&part.scope).bytes(&part.key);
        }
        key.cipher.seal(&id.0, fields.0)
    }

    pub fn open(id: EntryId, sealed: &[u8], key: &ScopeKey) -> Option<Self> {
        let contents = key.cipher.open(&id.0, sealed.to_vec())?;
        let mut fields = Reader(&contents);
        let mut label = Self { after: fields.number()?, sources: Vec::new() };
        while !fields.is_empty() {
            let life = Life::read(&mut fields)?;
            let part = Part { scope: fields.bytes()?.into(), key: fields.bytes()?.into() };
            label.sources.push(Source { life, part });
        }
        Some(label)
    }
}

pub fn parts(sources: &[Source]) -> Vec<Part> {
    sources.iter().skip(1).map(|source| source.part.clone()).collect()
}

/// The keys of all the scopes that an entry depends on. Its payload cannot be opened once any of them is erased.
pub struct EntryKeys {
    pub own: Rc<ScopeKey>,
    joint: Option<Cipher>,
}

impl EntryKeys {
    #[cfg(test)]
    pub fn of_one(own: Rc<ScopeKey>) -> Self {
        Self { own, joint: None }
    }

    /// `None` if a scope was erased since.
    pub fn gather(sources: &[Source], scopes: &mut Scopes, keys: &Keys) -> Result<Option<Self>> {
        let mut found: Vec<Rc<ScopeKey>> = Vec::new();
        for source in sources {
            if found.iter().all(|key| key.life != source.life) {
                let Some(key) = scopes.key_of(source.life)? else { return Ok(None) };
                found.push(key);
            }
        }
        let secrets = || found.iter().flat_map(|key| key.secret).collect::<Vec<_>>();
        let joint = (found.len() > 1).then(|| keys.cipher("entries", &secrets()));
        Ok(found.into_iter().next().map(|own| Self { own, joint }))
    }

    /// Bound to the sealed label, so an older payload of the same name does not open.
    pub fn seal_payload(&self, label: &[u8], meta: &[u8], body: &[u8]) -> Result<Vec<u8>> {
        // The body comes first, so that a read can hand it over without moving it.
        let mut payload = Vec::with_capacity(body.len() + meta.len() + size_of::<u64>() + SEAL_BYTES);
        payload.extend_from_slice(body);
        payload.extend_from_slice(meta);
        payload.extend((body.len() as u64).to_le_bytes());
        self.cipher().seal(label, payload)
    }

    pub fn open_payload(&self, label: &[u8], sealed: Vec<u8>, parts: Vec<Part>) -> Result<Record> {
        let mut body = self.cipher().open(label, sealed).ok_or(Problem::Damaged)?;
        let (both, body_bytes) = body.split_last_chunk().ok_or(Problem::Damaged)?;
        let body_bytes = u64::from_le_bytes(*body_bytes) as usize;
        let meta = both.get(body_bytes..).ok_or(Problem::Damaged)?.to_vec();
        body.truncate(body_bytes);
        Ok(Record { meta, body, parts })
    }

    fn cipher(&self) -> &Cipher {
        self.joint.as_ref().unwrap_or(&self.own.cipher)
    }
}

/// Microseconds since 1970.
pub fn now_us() -> i64 {
    expiry_us(Duration::ZERO)
}

pub fn expiry_us(keep_for: Duration) -> i64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.saturating_add(keep_for).as_micros().try_into().unwrap_or(i64::MAX)
}
